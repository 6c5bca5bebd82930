"""Tells which build a file belongs to: by its build ID, else by a hash of its code."""

import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from crashscope.dump.model import Module
from crashscope.errors import CrashscopeError
from crashscope.symbols import pe
from crashscope.symbols.elf import headers as elf_headers
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.formats.contents import Contents, Headers


def _read_pe_headers(stream: BinaryIO) -> Headers:
    """Most reports meet no Windows file, and so need not import its reader."""
    from crashscope.symbols.pe.headers import PeHeaders

    return PeHeaders(stream)


# Each format's first bytes, and its reader, which raises ValueError for a damaged file.
FORMATS: dict[bytes, Callable[[BinaryIO], Headers]] = {
    elf_headers.MAGIC: elf_headers.ElfHeaders,
    pe.MAGIC: _read_pe_headers,
}
MAGIC_SIZE = max(map(len, FORMATS))

# A segment longer than 1 MiB is hashed in 256 pieces, so that a crashing process need not read all
# of it. docs/dump-format.md defines the hash, and the native library must agree.
HASHED_WHOLE, PIECE_SIZE, PIECE_COUNT = 1 << 20, 4096, 256


class Identity(NamedTuple):
    """Names one build. If `parse_identity` made it, its value is safe in a file name and a URL."""

    kind: Literal["build-id", "code-hash"]
    value: str

    def __str__(self) -> str:
        return f"{'build ID' if self.kind == 'build-id' else 'code hash'} {self.value}"


class Candidate(NamedTuple):
    """A local executable, library or debug file."""

    path: Path
    identity: Identity | None  # None for a debug file that has no build ID
    contents: Contents


def identity_of(module: Module) -> Identity | None:
    """The identity that a dump gives for a module, unless it is missing or malformed."""
    return parse_identity(module.build_id or module.code_hash or "")


def parse_identity(text: str) -> Identity | None:
    if re.fullmatch("(?:[0-9a-fA-F]{2}){2,64}", text):
        return Identity("build-id", text.lower())
    if re.fullmatch("[0-9a-fA-F]{1,16}-[0-9a-fA-F]{8}", text):
        return Identity("code-hash", text.lower())
    return None


def is_binary(start: bytes) -> bool:
    """Whether a file with these first MAGIC_SIZE bytes is in a format that can be examined."""
    return start.startswith(tuple(FORMATS))


def read_headers(stream: BinaryIO) -> Headers:
    start = stream.read(MAGIC_SIZE)
    for magic, headers in FORMATS.items():
        if start.startswith(magic):
            return headers(stream)
    raise ValueError("not an executable, a library or a debug file")


def examine(path: Path) -> Candidate:
    """Raises OSError if the file cannot be read, and ValueError if it is no binary."""
    with open_regular(path) as stream:
        contents = read_headers(stream).contents()
        return Candidate(path, _identify(stream, contents), contents)


def try_examine(path: Path) -> Candidate | None:
    try:
        return examine(path)
    except (OSError, ValueError):
        return None


def module_of(path: Path) -> Module:
    """A local file, described as a dump would describe it, with no bias."""
    try:
        identity = examine(path).identity
    except (OSError, ValueError) as error:
        raise CrashscopeError(f"{path}: {reason(error)}") from error
    if identity is None:
        raise CrashscopeError(
            f"{path} has neither a build ID nor linked code. If it is a separate debug file or an "
            "object file, name the executable or library instead."
        )
    kind, value = identity
    build_id, code_hash = (value, None) if kind == "build-id" else (None, value)
    return Module(str(path.absolute()), 0, 0, 0, build_id, code_hash)


def reason(error: Exception) -> str:
    """An error's text, without the number and file name that an OSError adds."""
    text = getattr(error, "strerror", None) or str(error)
    return text[:1].lower() + text[1:]


def whole_file_crc(path: Path) -> str:
    """The checksum by which `.gnu_debuglink` identifies a debug file."""
    crc = 0
    with open_regular(path) as stream:
        while block := stream.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def _identify(stream: BinaryIO, contents: Contents) -> Identity | None:
    if contents.build_id:
        return parse_identity(contents.build_id)
    if not contents.code:
        return None
    crc = 0
    for offset, size in _hashed_pieces(contents):
        stream.seek(offset)
        crc = zlib.crc32(stream.read(size), crc)
    return Identity("code-hash", f"{sum(size for _, size in contents.code):x}-{crc:08x}")


def _hashed_pieces(contents: Contents) -> Iterator[tuple[int, int]]:
    for offset, size in contents.code:
        if size <= HASHED_WHOLE:
            yield offset, size
        else:
            step = (size - PIECE_SIZE) // (PIECE_COUNT - 1)
            yield from ((offset + n * step, PIECE_SIZE) for n in range(PIECE_COUNT))
