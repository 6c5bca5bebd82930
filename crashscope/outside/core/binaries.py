"""Finds the executables and libraries whose code and tables a core file leaves out.

A core may name any path, and whatever is read from there may end up in a dump. So a file is used
only if it is a binary, and is the very build that the process had loaded.
"""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashscope.dump.model import Module
from crashscope.outside.target import PAGE_SIZE
from crashscope.symbols.elf.headers import ET_DYN, ET_EXEC, PT_LOAD, ElfHeaders
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.search.locate import Locator


class Loaded(NamedTuple):
    """A binary, as the core file shows it."""

    path: str
    size: int  # of its mappings, from the first to the last
    first_page: bytes | None  # None if the core has lost it


def headers_in(page: bytes | None) -> ElfHeaders | None:
    with suppress(ValueError):
        headers = ElfHeaders(io.BytesIO(page or b""))
        return headers if headers.type in (ET_EXEC, ET_DYN) else None
    return None


class Binaries:
    def __init__(self, symbols: Sequence[Path], core_time: float) -> None:
        self._locator, self._core_time = Locator(symbols), core_time
        self._missing: list[str] = []
        self._changed: list[str] = []
        self._unchecked: list[str] = []

    def find(self, loaded: Loaded) -> Path | None:
        headers = headers_in(loaded.first_page)
        if build_id := headers and headers.contents().build_id:
            found = self._locator.binary(Module(loaded.path, 0, 0, 0, build_id))
        else:
            found = next((path for path in self._candidates(loaded) if _fits(path, loaded)), None)
        if not found:
            (self._changed if os.path.exists(loaded.path) else self._missing).append(loaded.path)
        elif not headers:
            self._unchecked.append(loaded.path)
        return found

    def _candidates(self, loaded: Loaded) -> Iterator[Path]:
        """Without a build ID, a small change to the source may change nothing that the core has of
        the binary. So one that is newer than the core is used only if the user names it."""
        with suppress(OSError):
            if os.stat(loaded.path).st_mtime <= self._core_time:
                yield Path(loaded.path)
        yield from self._locator.named(os.path.basename(loaded.path))

    def notes(self) -> list[str]:
        lack = (
            "A core file has no code, so without the build that ran, stacks may be cut or guessed, "
            "and lack their Python frames. Name it with --symbols."
        )
        groups = (
            (self._missing, "Not on this machine: {}. " + lack),
            (self._changed, "Rebuilt or replaced since the core was written: {}. " + lack),
            (
                self._unchecked,
                "The core does not tell which build ran; this machine's is used: {}.",
            ),
        )
        return [text.format(_names(paths)) for paths, text in groups if paths]


def _names(paths: Sequence[str]) -> str:
    most = 6
    rest = f" and {len(paths) - most} more" if len(paths) > most else ""
    return ", ".join(os.path.basename(path)[:80] for path in paths[:most]) + rest


def _fits(path: Path, loaded: Loaded) -> bool:
    try:
        with open_regular(path) as file:
            page = file.read(PAGE_SIZE)
    except OSError:
        return False
    if not (headers := headers_in(page)):
        return False
    if loaded.first_page:  # stripping a file changes its header
        return page[headers.header_size :] == loaded.first_page[headers.header_size : len(page)]
    spans = [(s.address, s.address + s.size) for s in headers.segments if s.type == PT_LOAD]
    return bool(spans) and 0 <= loaded.size - (spans[-1][1] - spans[0][0]) < 2 * PAGE_SIZE
