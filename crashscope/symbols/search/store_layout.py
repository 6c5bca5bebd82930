"""Where a folder in the standard `.build-id` layout keeps a build. docs/symbols.md describes it.

Users' stores outlive releases, so these paths never change.
"""

from pathlib import Path
from typing import NamedTuple

from crashscope.symbols.files.user_folders import data_folder
from crashscope.symbols.identity import Identity


class StorePaths(NamedTuple):
    debug: Path  # a separate debug file, or a binary that has DWARF
    binary: Path  # a binary that has no DWARF
    name: Path  # the file name that the build had, as text


def default_store() -> Path:
    return data_folder() / "symbols"


def store_paths(root: Path, identity: Identity) -> StorePaths:
    if identity.kind == "build-id":
        stem = f"{root}/.build-id/{identity.value[:2]}/{identity.value[2:]}"
    else:
        stem = f"{root}/.code-hash/{identity.value}"
    return StorePaths(Path(f"{stem}.debug"), Path(stem), Path(f"{stem}.name"))
