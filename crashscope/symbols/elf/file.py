"""An ELF file, mapped into memory so that only the parts read cost anything."""

import io
import struct
from pathlib import Path
from typing import BinaryIO

from crashscope.symbols.elf import compression
from crashscope.symbols.elf.headers import SHT_NOBITS, ElfHeaders
from crashscope.symbols.elf.symbols import SymbolTable
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.formats.sections import DamageError, Section, mapped
from crashscope.symbols.model import NameOrigin

ET_REL = 1
SHF_EXECINSTR, SHF_COMPRESSED = 0x4, 0x800


class ElfFile:
    def __init__(self, stream: BinaryIO, data: memoryview) -> None:
        self._headers, self._data = ElfHeaders(stream), data
        self.address_size = 8 if data[4] == 2 else 4
        self.entry_point = int.from_bytes(data[24 : 24 + self.address_size], "little")
        if data[5] != 1:
            raise DamageError("big-endian files are not supported")
        if self._headers.type == ET_REL and self.code:
            raise DamageError("object files have no addresses until they are linked")

    @classmethod
    def open(cls, path: Path) -> "ElfFile":
        with open_regular(path) as stream:
            return cls(stream, memoryview(mapped(stream)))

    @property
    def code(self) -> list[range]:
        """The addresses of each section of code. A separate debug file knows them too."""
        sections = self._headers.sections.values()
        return [
            range(section.address, section.address + section.size)
            for section in sections
            if section.flags & SHF_EXECINSTR and section.size
        ]

    def section(self, name: str) -> Section:
        """A section by the name that it has uncompressed. An absent one is empty."""
        if data := self._stored(name):
            if not self._headers.sections[name.encode()].flags & SHF_COMPRESSED:
                return Section(data)
            header = struct.Struct("<I4xQ8x" if self.address_size == 8 else "<II4x")
            method, size = header.unpack_from(data)
            return compression.inflating(method, data[header.size :], size)
        if (data := self._stored(f".z{name[1:]}"))[:4].tobytes() == b"ZLIB":
            size = int.from_bytes(data[4:12], "big")
            return compression.inflating(compression.ZLIB, data[12:], size)
        return Section()

    def symbol_table(self, origin: NameOrigin) -> SymbolTable | None:
        """The full table, or MiniDebugInfo in its place, for "symtab"; exports for "dynsym"."""
        table, strings = (".symtab", ".strtab") if origin == "symtab" else (".dynsym", ".dynstr")
        file = self
        if origin == "symtab" and not self._stored(table):
            file = self._mini_debug_info() or self
        if not (entries := file.section(table).whole()):
            return None
        return SymbolTable(entries, file.section(strings), file.address_size, self.code)

    def _mini_debug_info(self) -> "ElfFile | None":
        if not (packed := self._stored(".gnu_debugdata")):
            return None
        data = compression.unpack_xz(packed)
        return ElfFile(io.BytesIO(data), memoryview(data))

    def _stored(self, name: str) -> memoryview:
        section = self._headers.sections.get(name.encode())
        if section is None or section.type == SHT_NOBITS:
            return self._data[:0]
        return self._data[section.offset : section.offset + section.size]
