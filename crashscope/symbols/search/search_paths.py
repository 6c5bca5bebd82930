"""Lists the binaries among the files, folders and wheels that the user names with `--symbols`."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from crashscope.errors import CrashscopeError
from crashscope.symbols.cache import file_cache, results
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.identity import Identity, examine, reason, try_examine

ZIP_MAGIC = b"PK\x03\x04"
# These make up most of a build tree and are never linked binaries, so they are not even opened.
SKIPPED_SUFFIXES = (".py", ".pyc", ".pyi", ".c", ".cc", ".cpp", ".h", ".hpp", ".rs", ".o", ".dwo")
SKIPPED_FOLDERS = (".git", ".hg", "__pycache__")


def is_archive(path: Path) -> bool:
    try:
        with open_regular(path) as stream:
            return stream.read(len(ZIP_MAGIC)) == ZIP_MAGIC
    except OSError:
        return False


def check_usable(path: Path) -> None:
    """Refuses a path that the user named if it can hold no symbols."""
    try:
        if os.path.isdir(path):
            os.scandir(path).close()
        elif not is_archive(path):
            examine(path)
    except OSError as error:
        raise CrashscopeError(f"{path}: {reason(error)}") from error
    except ValueError as error:
        raise CrashscopeError(f"{path}: {error}; give one of those, a folder or a wheel") from error


def walk(path: Path) -> Iterator[tuple[Path, bool]]:
    """Each file that may be or hold a binary, and whether it is an archive."""
    if not path.is_dir():
        yield path, is_archive(path)
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name not in SKIPPED_FOLDERS)
        for name in sorted(names):
            if not name.endswith(SKIPPED_SUFFIXES):
                file = Path(folder, name)
                yield file, name.endswith((".whl", ".zip")) and is_archive(file)


class FoundBinary(NamedTuple):
    """A binary that is a file, or a member of an archive."""

    path: Path
    member: str | None
    identity: Identity | None

    @property
    def name(self) -> str:
        return posixpath.basename(self.member) if self.member else self.path.name

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)


class SearchPaths:
    """The `--symbols` paths. They are searched once, when a module first needs them."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = [Path(path).absolute() for path in paths]
        self.problems: list[str] = []
        for path in paths:
            check_usable(Path(path))

    @cached_property
    def entries(self) -> list[FoundBinary]:
        entries: list[FoundBinary] = []
        for path, archive in (found for root in self.paths for found in walk(root)):
            if archive:
                entries += self._members(path)
            elif candidate := try_examine(path):
                entries.append(FoundBinary(path, None, candidate.identity))
        return entries

    def matching(self, wanted: Identity) -> Iterator[Path]:
        for entry in self.entries:
            if entry.identity == wanted:
                yield from self._fetch(entry)

    def named(self, name: str) -> Iterator[Path]:
        for entry in self.entries:
            if entry.name == name:
                yield from self._fetch(entry)

    def _members(self, wheel: Path) -> list[FoundBinary]:
        """The binaries in a wheel.

        The list is cached, since making it means unpacking each of them.
        """
        key = results.file_key(wheel)
        index = results.load("wheel", key)
        if index is None:
            try:
                index = _index(wheel)
            except CrashscopeError as error:
                self.problems.append(f"{error}.")
                return []
            results.store("wheel", key, index)
        return [FoundBinary(wheel, member, known and Identity(*known)) for member, known in index]

    def _fetch(self, entry: FoundBinary) -> Iterator[Path]:
        if entry.member is None:
            yield entry.path
            return
        origin = crc32(f"{results.file_key(entry.path)}:{entry.member}".encode(errors="replace"))
        path = file_cache.writable_path_of(f"{origin:08x}.member")
        known = try_examine(path)
        if not known or known.identity != entry.identity:
            from crashscope.symbols.search import wheels

            try:
                with file_cache.adding(path) as partial:
                    wheels.unpack(entry.path, entry.member, partial)
            except (CrashscopeError, OSError) as error:
                self.problems.append(f"{error}.")
                return
        yield path


def _index(wheel: Path) -> list[tuple[str, Identity | None]]:
    import tempfile

    from crashscope.symbols.search import wheels

    index = []
    with tempfile.TemporaryDirectory(prefix="crashscope-") as folder:
        for member, copy in wheels.unpack_binaries(wheel, Path(folder)):
            if candidate := try_examine(copy):
                index.append((member, candidate.identity))
            copy.unlink()
    return index
