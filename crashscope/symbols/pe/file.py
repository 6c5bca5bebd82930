"""A PE file, mapped into memory. Its addresses include the base that it was linked for."""

import struct
from collections.abc import Iterator
from functools import cached_property, partial
from typing import BinaryIO

from crashscope.symbols.formats.sections import Section, mapped, whole_rows
from crashscope.symbols.model import NameOrigin
from crashscope.symbols.pe import headers
from crashscope.symbols.pe.symbols import Symbol, SymbolTable

# The storage classes and the type that mark a COFF symbol as a function.
_EXTERNAL, _STATIC, _FUNCTION_TYPE = 2, 3, 0x20
# The flag of unwind information that continues another entry, and a limit in case those loop.
_CHAINED, _LONGEST_CHAIN = 0x20, 32
# A function without unwind information is a leaf that uses no stack, and those are short.
_LONGEST_LEAF = 256


class PeFile:
    def __init__(self, stream: BinaryIO) -> None:
        self._headers = headers.PeHeaders(stream)
        self._data = memoryview(mapped(stream))
        self._base = self._headers.base
        self.entry_point = self._base + self._headers.entry_point

    @property
    def code(self) -> list[range]:
        return [
            range(self._base + section.start, self._base + section.start + section.size)
            for section in self._headers.sections
            if section.is_code and section.size
        ]

    def section(self, name: str) -> Section:
        found = self._headers.section(name)
        return Section(self._data[found.offset : found.offset + found.stored] if found else b"")

    def symbol_table(self, origin: NameOrigin) -> SymbolTable | None:
        """The COFF symbols for "symtab", and the exports for "dynsym"."""
        symbols = list(self._coff_symbols(in_code=True) if origin == "symtab" else self._exports())
        if not symbols:
            return None
        leaf_size = None if origin == "symtab" else self._leaf_size
        data = partial(self._coff_symbols, in_code=False) if origin == "symtab" else tuple
        return SymbolTable(symbols, self._unwind_entries, self.code, leaf_size, data)

    def _from(self, address: int) -> memoryview:
        """The rest of the file, from an address that is counted from the base."""
        offset = self._headers.offset_of(address)
        return self._data[:0] if offset is None else self._data[offset:]

    def _coff_symbols(self, in_code: bool) -> Iterator[Symbol]:
        table, sections = self._headers.symbols, self._headers.sections
        strings = Section(self._data[self._headers.strings :])
        rows = struct.iter_unpack("<8sIhHBB", self._data[table : self._headers.strings])
        skipped = 0
        for name, value, number, kind, storage, extra_rows in rows:
            if skipped:
                skipped -= 1
                continue
            skipped = extra_rows
            if not (0 < number <= len(sections) and sections[number - 1].is_code == in_code):
                continue
            if storage == _EXTERNAL or (
                storage == _STATIC and (kind == _FUNCTION_TYPE or not in_code)
            ):
                if name.startswith(b"\0\0\0\0"):
                    text = strings.string(int.from_bytes(name[4:], "little"))
                else:
                    text = name.rstrip(b"\0").decode(errors="replace")
                yield Symbol(self._base + sections[number - 1].start + value, text)

    def _exports(self) -> Iterator[Symbol]:
        directory = self._headers.directory(headers.EXPORTS)
        if not directory or not (table := self._from(directory.start)):
            return
        count, functions, names, ordinals = struct.unpack_from("<24x4I", table)
        addresses = self._from(functions)
        for name, ordinal in zip(
            struct.unpack_from(f"<{count}I", self._from(names)),
            struct.unpack_from(f"<{count}H", self._from(ordinals)),
            strict=True,
        ):
            (address,) = struct.unpack_from("<I", addresses, 4 * ordinal)
            if address not in directory:  # there it would be the name of another library's function
                yield Symbol(self._base + address, Section(self._from(name)).string(0))

    @cached_property
    def _unwind_entries(self) -> list[tuple[int, int, int]]:
        """The start and end of each entry of the unwind table, and its function's start."""
        directory = self._headers.directory(headers.EXCEPTIONS)
        table = self._from(directory.start)[: len(directory)]
        return [
            (
                self._base + start,
                self._base + end,
                self._base + self._function_start(start, information),
            )
            for start, end, information in whole_rows("<3I", table)
        ]

    def _function_start(self, start: int, information: int) -> int:
        """Microsoft's compiler splits functions, and chains each part's entry to the one before."""
        for _ in range(_LONGEST_CHAIN):
            data = self._from(information)
            if not data or not data[0] & _CHAINED:
                break
            start, _, information = struct.unpack_from("<3I", data, 4 + 4 * ((data[2] + 1) // 2))
        return start

    def _leaf_size(self, address: int) -> int:
        """A function without unwind information ends at the latest where `int3` padding begins."""
        code = self._from(address - self._base)[:_LONGEST_LEAF].tobytes()
        return min(len(code.partition(padding)[0]) + 1 for padding in (b"\xc3\xcc", b"\xcc\xcc"))
