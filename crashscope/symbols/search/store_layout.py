"""Where a folder in the standard `.build-id` layout keeps a build. docs/symbols.md describes it.

Users' stores outlive releases, so these paths never change.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crashscope.symbols.files.user_folders import user_folder
from crashscope.symbols.identity import Identity


class StorePaths(NamedTuple):
    debug: Path  # a separate debug file, or a binary that has DWARF
    binary: Path  # a binary that has no DWARF
    name: Path  # the file name that the build had, as text


def default_store() -> Path:
    return user_folder("data") / "symbols"


def store_paths(root: Path, identity: Identity) -> StorePaths:
    return StorePaths(*map(Path, _file_names(root, identity)))


def stored_files(root: Path, identity: Identity) -> Iterator[Path]:
    """The debug file and the binary of a build, as far as the store has them."""
    # Every report asks every store for every module, and making a Path costs more than a stat.
    return map(Path, filter(os.path.isfile, _file_names(root, identity)[:2]))


def _file_names(root: Path, identity: Identity) -> tuple[str, str, str]:
    if identity.kind == "build-id":
        stem = f"{root}/.build-id/{identity.value[:2]}/{identity.value[2:]}"
    else:
        stem = f"{root}/.code-hash/{identity.value}"
    return f"{stem}.debug", stem, f"{stem}.name"
