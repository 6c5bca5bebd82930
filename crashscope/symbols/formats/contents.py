"""What an executable, library or debug file holds, whatever its format."""

import io
from abc import ABC, abstractmethod
from typing import BinaryIO, NamedTuple

# No real table of headers is this large, so a damaged size cannot cause a huge read.
LARGEST_TABLE = 8 << 20


class Link(NamedTuple):
    """A reference from one file to another."""

    name: str
    check: str  # the CRC or build ID that the other file must have, in hexadecimal


class Contents(NamedTuple):
    build_id: str | None
    code: tuple[tuple[int, int], ...]  # offset and size of the machine code; none in a debug file
    is_linked: bool  # an executable or library, or its debug file; not an object file
    has_dwarf: bool
    has_symtab: bool
    debug_link: Link | None = None  # to a separate debug file, by the CRC-32 of all of it
    supplement: Link | None = None  # to the DWARF that dwz moved out, by its build ID


class Headers(ABC):
    """The tables at the front of a file. Every size is checked against the file before a read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.file_size = stream, stream.seek(0, io.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        """The whole range, or nothing if the file does not hold it or it is absurdly large."""
        if size > LARGEST_TABLE or offset + size > self.file_size:
            return b""
        self._stream.seek(offset)
        return self._stream.read(size)

    @abstractmethod
    def contents(self) -> Contents: ...

    @abstractmethod
    def code_before(self, address: int, most: int) -> bytes:
        """The bytes that lead up to a file address, as far back as they are in one piece."""


def debug_link(section: bytes, is_big_endian: bool = False) -> Link | None:
    """What a `.gnu_debuglink` section says."""
    name, _, rest = section.partition(b"\0")
    if not name or len(rest) < 4:
        return None
    crc = int.from_bytes(rest[-4:], "big" if is_big_endian else "little")
    return Link(name.decode(errors="surrogateescape"), f"{crc:08x}")
