"""The bytes of a section, mapped from its file or inflated only as far as they are read."""

import mmap
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

STRING = re.compile(b"[^\0]*\0")


class DamageError(ValueError):
    """A file breaks its format, or uses a part of it that is not supported."""


# For speed, the readers' inner loops check no bounds and no types. Python does, so a damaged file
# raises one of these.
DAMAGE_ERRORS = (ValueError, LookupError, TypeError, ArithmeticError, StopIteration, struct.error)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, DamageError) else "it is cut short or malformed"


def mapped(stream: BinaryIO) -> mmap.mmap:
    return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def whole_rows(layout: str, table: bytes | memoryview) -> Iterator[tuple[int, ...]]:
    """Unpacks a table of structs, ignoring a last row that is cut short."""
    return struct.iter_unpack(layout, table[: len(table) - len(table) % struct.calcsize(layout)])


class Section:
    def __init__(self, data: bytes | memoryview | mmap.mmap = b"") -> None:
        self._data = memoryview(data)
        self.size = len(data)

    def upto(self, end: int) -> memoryview:
        """The section from its start to at least `end`, or all of it if it is shorter."""
        return self._data

    def whole(self) -> memoryview:
        return self.upto(self.size)

    def read(self, start: int, size: int) -> bytes:
        """A copy of a range, or of as much as the section holds of it."""
        return self.upto(start + size)[start : start + size].tobytes()

    def match(self, pattern: re.Pattern[bytes], start: int) -> bytes:
        """The bytes that match at `start`.

        More of a compressed section is inflated until they do.
        """
        if not 0 <= start < self.size:
            raise DamageError("an offset points outside its section")
        end = start + 1
        while True:
            data = self.upto(end)
            if found := pattern.match(data, start):
                return bytes(found[0])
            if len(data) == self.size:
                raise DamageError("a section ends in the middle of a record")
            end = 2 * len(data) - start

    def string(self, start: int) -> str:
        return self.match(STRING, start)[:-1].decode(errors="replace")


class CompressedSection(Section):
    def __init__(self, pieces: Iterator[bytes], size: int) -> None:
        # An anonymous mapping never moves, and costs memory only where it has been filled.
        super().__init__(mmap.mmap(-1, size))
        self._pieces = pieces
        self._filled = self._data[:0]

    def upto(self, end: int) -> memoryview:
        while (filled := len(self._filled)) < end and filled < self.size:
            piece = next(self._pieces, None)
            if piece is None:
                raise DamageError("a compressed section is cut short")
            piece = piece[: self.size - filled]
            self._data[filled : filled + len(piece)] = piece
            self._filled = self._data[: filled + len(piece)]
        return self._filled
