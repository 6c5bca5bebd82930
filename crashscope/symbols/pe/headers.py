"""Reads a PE file's headers, which is all that telling its identity takes."""

import struct
from typing import BinaryIO, NamedTuple

from crashscope.symbols.formats.contents import Contents, Headers, debug_link

EXPORTS, EXCEPTIONS, DEBUG = 0, 3, 6  # directories
SYMBOL_SIZE = 18
_AMD64, _EXECUTABLE, _CODE_VIEW = 0x8664, 0x20000000, 2
_FILE = struct.Struct("<4sHH4xIIH2x")
_OPTIONAL = struct.Struct("<16xI4xQ76xI")
_SECTION = struct.Struct("<8sIIII12xI")
_DEBUG_ENTRY = struct.Struct("<12xIII4x")


class SectionHeader(NamedTuple):
    name: str
    start: int  # from the image's base, as are all addresses in the headers
    size: int
    offset: int
    stored: int  # how many of its bytes the file has
    is_code: bool


class PeHeaders(Headers):
    """Raises ValueError unless the stream holds an image for x86-64."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        at = int.from_bytes(self.read(0x3C, 4), "little")
        data = self.read(at, _FILE.size + _OPTIONAL.size)
        if not data.startswith(b"PE\0\0"):
            raise ValueError("not an executable, a library or a debug file")
        _, machine, count, self.symbols, self.symbol_count, optional_size = _FILE.unpack_from(data)
        if machine != _AMD64:
            raise ValueError("a Windows file for another CPU than x86-64")
        self.entry_point, self.base, directories = _OPTIONAL.unpack_from(data, _FILE.size)
        table = self.read(at + len(data), 8 * min(directories, 16))
        self._directories = list(struct.iter_unpack("<II", table))
        self.strings = self.symbols + self.symbol_count * SYMBOL_SIZE
        table = self.read(at + _FILE.size + optional_size, count * _SECTION.size)
        self.sections = [
            SectionHeader(
                self._name(name), start, size, offset, min(size, raw), bool(flags & _EXECUTABLE)
            )
            for name, size, start, raw, offset, flags in _SECTION.iter_unpack(table)
        ]

    def offset_of(self, address: int) -> int | None:
        inside = (s for s in self.sections if 0 <= address - s.start < s.stored)
        return next((s.offset + address - s.start for s in inside), None)

    def read_at(self, address: int, size: int) -> bytes:
        offset = self.offset_of(address)
        return b"" if offset is None else self.read(offset, size)

    def code_before(self, address: int, most: int) -> bytes:
        end = address - self.base
        start = max([0, end - most, *(s.start for s in self.sections if s.start < end)])
        return self.read_at(start, end - start)

    def directory(self, index: int) -> range:
        start, size = self._directories[index] if index < len(self._directories) else (0, 0)
        return range(start, start + size)

    def section(self, name: str) -> SectionHeader | None:
        """The section with this name, if the file holds its bytes."""
        return next((s for s in self.sections if s.name == name and self._is_stored(s)), None)

    def contents(self) -> Contents:
        code = [section for section in self.sections if section.is_code and section.size]
        link = self.section(".gnu_debuglink")
        whole = all(map(self._is_stored, code))
        return Contents(
            build_id=self._build_id(),
            code=tuple((s.offset, s.stored) for s in code) if whole else (),
            is_linked=True,
            has_dwarf=self.section(".debug_info") is not None,
            has_symtab=self.symbol_count > 0,
            debug_link=debug_link(self.read(link.offset, link.stored)) if link else None,
        )

    def _is_stored(self, section: SectionHeader) -> bool:
        return 0 < section.stored <= self.file_size - section.offset

    def _name(self, field: bytes) -> str:
        """A name of more than eight bytes is `/` and an offset into the symbols' string table."""
        name = field.rstrip(b"\0")
        if name.startswith(b"/") and name[1:].isdigit():
            self._stream.seek(self.strings + int(name[1:]))
            name = self._stream.read(64).partition(b"\0")[0]
        return name.decode(errors="replace")

    def _build_id(self) -> str | None:
        """The CodeView record's GUID as it is usually printed, and its age unless that is 1."""
        directory = self.directory(DEBUG)
        count = min(len(directory) // _DEBUG_ENTRY.size, 32)
        entries = self.read_at(directory.start, count * _DEBUG_ENTRY.size)
        for kind, _, address in _DEBUG_ENTRY.iter_unpack(entries):
            record = self.read_at(address, 24) if kind == _CODE_VIEW else b""
            if record.startswith(b"RSDS"):
                *numbers, rest, age = struct.unpack("<4xIHH8sI", record)
                guid = struct.pack(">IHH8s", *numbers, rest).hex()
                return guid if age == 1 else f"{guid}{age:08x}"
        return None
