"""Quotes source lines, but only from a file that can be trusted to be the one that ran."""

import os
import re
import zlib
from collections.abc import Sequence
from itertools import chain, product
from pathlib import Path

from crashscope.dump.model import PythonFile
from crashscope.errors import CrashscopeError
from crashscope.symbols.files.python_environment import environment_folders
from crashscope.symbols.files.safe import local_path, open_regular, path_suffixes
from crashscope.symbols.model import ModuleFiles, SourceLine

# Cython's output and amalgamated sources reach about a third of this.
LARGEST_SOURCE = 32 << 20
LONGEST_LINE = 400
BRACKETED = r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}|\[[^][]*\]"


class Sources:
    def __init__(self, trees: Sequence[Path] = ()) -> None:
        for tree in trees:
            if not os.path.isdir(tree):
                raise CrashscopeError(f"--source {tree}: no such folder")
        self._trees = [Path(tree) for tree in trees]
        self._python_lines: dict[tuple[PythonFile, str], list[str]] = {}
        self._native_lines: dict[Path, list[bytes]] = {}
        self._edited: dict[str, None] = {}

    def notes(self) -> tuple[str, ...]:
        """Says why files that were asked for, and exist, were not quoted."""
        return tuple(
            f"{file} changed after it was compiled, so it is not quoted. "
            "Pass --source with a folder that holds the version that was built."
            for file in self._edited
        )

    def native(
        self,
        file: str,
        line: int,
        context: int = 2,
        *,
        built: ModuleFiles,
        function: str | None,
    ) -> tuple[SourceLine, ...]:
        """Quotes a `file` that the DWARF of `built` names, where `function` is at `line`.

        DWARF seldom has checksums of sources. A tree that the user named is trusted, and the
        recorded path only if the file is older than the build.
        """
        for suffix, tree in product(path_suffixes(file), self._trees):
            lines = self._lines(tree / suffix)
            # Many projects have a util.h or a src/lib.rs, so a short match proves little.
            if line <= len(lines) and (
                suffix.count("/") > 1 or _may_define(lines[:line], function, suffix.endswith(".rs"))
            ):
                return excerpt(lines, line, context)
        # A relative name was relative to a folder that the build chose not to record.
        if not os.path.isabs(file) or not (lines := self._lines(Path(file))):
            return ()
        if _is_newer(Path(file), built):
            self._edited[file] = None
            return ()
        return excerpt(lines, line, context)

    def python(
        self, file: PythonFile, line: int, context: int = 2, *, folder: str = ""
    ) -> tuple[SourceLine, ...]:
        """Quotes any copy with the recorded size and CRC. `folder` is the dump's working folder."""
        if (file, folder) not in self._python_lines:
            self._python_lines[file, folder] = self._find_python(file, folder)
        return excerpt(self._python_lines[file, folder], line, context)

    def _find_python(self, file: PythonFile, folder: str) -> list[str]:
        if file.size is None or file.crc32 is None:
            return []
        roots = [*self._trees, *map(Path, environment_folders())]
        copies = (root / suffix for suffix in path_suffixes(file.path) for root in roots)
        for path in chain([local_path(file.path, folder)], copies):
            content = _read(path, file.size)
            if content and zlib.crc32(content) == file.crc32:
                return _decode_python(content)
        return []

    def _lines(self, path: Path) -> list[bytes]:
        if path not in self._native_lines:
            self._native_lines[path] = _read(path).removeprefix(b"\xef\xbb\xbf").splitlines()
        return self._native_lines[path]


def _read(path: Path, expected_size: int | None = None) -> bytes:
    """The content of a regular file of a plausible or the expected size. Otherwise empty."""
    try:
        with open_regular(path) as stream:
            size = os.fstat(stream.fileno()).st_size
            fits = size <= LARGEST_SOURCE and expected_size in (None, size)
            return stream.read(size) if fits else b""
    except OSError:
        return b""


def _is_newer(source: Path, built: ModuleFiles) -> bool:
    """Whether the source changed after the build.

    Copying and stripping can only make a binary look newer, so the older of its files dates the
    build.
    """
    try:
        times = [path.stat().st_mtime_ns for path in (built.binary, built.debug) if path]
        return any(source.stat().st_mtime_ns > time for time in times)
    except OSError:  # a build or a checkout is replacing it right now
        return True


def _may_define(lines: list[bytes], function: str | None, is_rust: bool) -> bool:
    """Whether the function's own name, without scope, arguments or lambdas, is in these lines."""
    name, removed = re.sub(r"\boperator\b.*", "", function or ""), 1
    while removed:
        name, removed = re.subn(BRACKETED, "", name)
    words = re.findall(r"(?<![\w$.])(?!const\b|volatile\b)[^\W\d]\w*", name)
    if not words:
        return True
    wanted = (rb"\bfn\s+" if is_rust else rb"\b") + words[-1].encode() + rb"\b"
    return bool(re.search(wanted, b"\n".join(lines)))


def _decode_python(content: bytes) -> list[str]:
    from importlib.util import decode_source

    try:
        return decode_source(content).removesuffix("\n").split("\n")
    except (SyntaxError, LookupError, ValueError):  # the interpreter cannot have run this
        return []


def excerpt(lines: list[str] | list[bytes], line: int, context: int = 2) -> tuple[SourceLine, ...]:
    if not 1 <= line <= len(lines):
        return ()
    numbers = range(max(line - context, 1), min(line + context, len(lines)) + 1)
    return tuple(SourceLine(number, _shown(lines[number - 1])) for number in numbers)


def _shown(line: str | bytes) -> str:
    text = (line if isinstance(line, str) else line.decode(errors="replace")).rstrip()
    return text if len(text) <= LONGEST_LINE else text[:LONGEST_LINE] + "..."
