"""What the headers of an ELF file say about its identity and contents.

This runs for every candidate file of every report, cached or not, and importing pyelftools takes
longer than a whole cached report. So the few tables needed are read here, for any ELF class,
byte order and machine.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from crashscope.symbols.formats.contents import Contents, Headers, Link, debug_link

MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN, ET_CORE = 2, 3, 4
PT_LOAD, PT_NOTE, PF_X = 1, 4, 1
SHT_NOTE, SHT_NOBITS = 7, 8
NT_GNU_BUILD_ID = 3
MOST_CODE_SEGMENTS = 64  # each may cost a megabyte of hashing


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    size: int  # in the file
    memory_size: int
    alignment: int


class SectionHeader(NamedTuple):
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    alignment: int


class ElfHeaders(Headers):
    """Raises ValueError if the file header is damaged. A table that is cut off counts as empty."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        header = self.read(0, 64)
        if not header.startswith(MAGIC) or header[4] not in (1, 2) or header[5] not in (1, 2):
            raise ValueError("not a whole executable, library or debug file")
        self._wide, self._order = header[4] == 2, "<" if header[5] == 1 else ">"
        layout = struct.Struct(self._order + ("16xHH12xQQ4x6H" if self._wide else "16xHH8xII4x6H"))
        self.type, self.machine, segments_at, sections_at, *rest = layout.unpack_from(header)
        _, _, segment_count, _, section_count, names_index = rest
        self.header_size = layout.size
        self.segments = self._read_segments(segments_at, segment_count)
        self.sections = self._read_sections(sections_at, section_count, names_index)

    def _table(self, layout: str, offset: int, count: int) -> list[tuple[int, ...]]:
        entry = struct.Struct(self._order + layout)
        return list(entry.iter_unpack(self.read(offset, count * entry.size)))

    def _read_segments(self, offset: int, count: int) -> list[Segment]:
        if self._wide:
            return [Segment(*row) for row in self._table("IIQQ8xQQQ", offset, count)]
        rows = self._table("III4xIIII", offset, count)
        return [Segment._make((kind, flags, *place, align)) for kind, *place, flags, align in rows]

    def _read_sections(
        self, offset: int, count: int, names_index: int
    ) -> dict[bytes, SectionHeader]:
        rows = self._table("IIQQQQI4xQ8x" if self._wide else "7I4xI4x", offset, count)
        if names_index >= len(rows):
            return {}
        names = self.read(*rows[names_index][4:6])
        return {
            names[row[0] : row[0] + 64].partition(b"\0")[0]: SectionHeader._make(row[1:])
            for row in rows
        }

    def code_before(self, address: int, most: int) -> bytes:
        for segment in self.segments:
            inside = address - segment.address
            if segment.type == PT_LOAD and 0 < inside <= segment.size:
                return self.read(segment.offset + max(inside - most, 0), min(inside, most))
        return b""

    def contents(self) -> Contents:
        if self.type == ET_CORE:
            raise ValueError("a core file, not an executable, a library or a debug file")
        code = [s for s in self.segments if s.type == PT_LOAD and s.flags & PF_X]
        # A separate debug file keeps the headers of the code, but not its bytes.
        lacks_bytes = b".text" in self.sections and self.sections[b".text"].type == SHT_NOBITS
        whole = len(code) <= MOST_CODE_SEGMENTS and all(
            0 < s.size <= self.file_size - s.offset for s in code
        )
        pieces = [(max(s.offset, self.header_size), s.offset + s.size) for s in code]
        return Contents(
            build_id=self._build_id(),
            code=tuple((a, b - a) for a, b in pieces if a < b) if whole and not lacks_bytes else (),
            is_linked=self.type in (ET_EXEC, ET_DYN),
            has_dwarf=self._holds(b".debug_info") or self._holds(b".zdebug_info"),
            has_symtab=self._holds(b".symtab"),
            debug_link=debug_link(self._section(b".gnu_debuglink"), self._order == ">"),
            supplement=self._supplement(),
        )

    def _holds(self, name: bytes) -> bool:
        section = self.sections.get(name)
        if section is None or section.type == SHT_NOBITS:
            return False
        return 0 < section.size <= self.file_size - section.offset

    def _section(self, name: bytes) -> bytes:
        if not self._holds(name):
            return b""
        return self.read(self.sections[name].offset, self.sections[name].size)

    def _supplement(self) -> Link | None:
        name, _, build_id = self._section(b".gnu_debugaltlink").partition(b"\0")
        return Link(name.decode(errors="surrogateescape"), build_id.hex()) if build_id else None

    def _build_id(self) -> str | None:
        # Sections first: in a separate debug file the segments' offsets are stale.
        areas: list[SectionHeader | Segment] = [
            s for s in self.sections.values() if s.type == SHT_NOTE
        ]
        areas += [s for s in self.segments if s.type == PT_NOTE]
        for area in areas[:32]:
            data = self.read(area.offset, min(area.size, 1 << 16))
            for owner, kind, value in self._notes(data, 8 if area.alignment == 8 else 4):
                if (owner, kind) == (b"GNU\0", NT_GNU_BUILD_ID) and value:
                    return value.hex()
        return None

    def _notes(self, data: bytes, alignment: int) -> Iterator[tuple[bytes, int, bytes]]:
        at = 0
        while at + 12 <= len(data):
            owner_size, size, kind = struct.unpack_from(self._order + "III", data, at)
            value_at = (at + 12 + owner_size + alignment - 1) & -alignment
            yield data[at + 12 : at + 12 + owner_size], kind, data[value_at : value_at + size]
            at = (value_at + size + alignment - 1) & -alignment
