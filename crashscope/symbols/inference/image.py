"""An x86-64 ELF library as it would lie in memory: bytes, pointers and imports."""

import re
from collections.abc import Iterator
from functools import cached_property
from mmap import mmap

from crashscope.symbols.elf.headers import PT_LOAD, ElfHeaders
from crashscope.symbols.formats.sections import whole_rows

R_X86_64_RELATIVE = 8
LARGEST_SECTION = 32 << 20
LONGEST_STRING = 512
# Bytes that may be `lea target(%rip), %register`. What they refer to decides whether they are.
LOAD_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.DOTALL)
DIRECT_CALL = re.compile(rb"\xe8(?=(....))", re.DOTALL)
# The first instruction of a PLT entry, with or without endbr64 and bnd: jmp *slot(%rip).
PLT_JUMP = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)


def signed(four_bytes: bytes) -> int:
    return int.from_bytes(four_bytes, "little", signed=True)


class Image:
    """Reading an address that the file does not hold gives no bytes, and raises nothing."""

    def __init__(self, headers: ElfHeaders, content: mmap) -> None:
        self._sections, self._content = headers.sections, content
        self.segments = headers.segments
        self._loaded = [segment for segment in headers.segments if segment.type == PT_LOAD]

    def read(self, address: int, size: int) -> bytes:
        for segment in self._loaded:
            if 0 <= (inside := address - segment.address) < segment.size:
                start = segment.offset + inside
                return self._content[start : start + min(size, segment.size - inside)]
        return b""

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def string(self, address: int | None) -> str:
        text, end, _ = (
            self.read(address, LONGEST_STRING).partition(b"\0") if address else (b"",) * 3
        )
        return text.decode(errors="replace") if end else ""

    def section(self, name: bytes) -> bytes:
        place = self.section_range(name)
        return self.read(place.start, len(place))

    def section_range(self, name: bytes) -> range:
        found = self._sections.get(name)
        if not found or found.size > LARGEST_SECTION:
            return range(0)
        return range(found.address, found.address + found.size)

    def references(self, pattern: re.Pattern[bytes], code: range) -> Iterator[tuple[int, int]]:
        """Yields the address of each instruction that matches, and the address that it refers to.

        The pattern matches the opcode, and captures the 32-bit displacement after it in a
        lookahead.
        """
        for match in pattern.finditer(self.read(code.start, len(code))):
            yield code.start + match.start(), code.start + match.end() + 4 + signed(match[1])

    @cached_property
    def loads(self) -> dict[int, list[int]]:
        """The instructions that load each address. This reads all the code."""
        found: dict[int, list[int]] = {}
        for load, target in self.references(LOAD_ADDRESS, self.section_range(b".text")):
            found.setdefault(target, []).append(load)
        return found

    def _relocations(self, name: bytes) -> Iterator[tuple[int, ...]]:
        return whole_rows("<QIIq", self.section(name))

    @cached_property
    def pointers(self) -> dict[int, int]:
        """Where the data holds the address of something in this file, and that address."""
        rows = self._relocations(b".rela.dyn")
        found = {at: target for at, kind, _, target in rows if kind == R_X86_64_RELATIVE}
        return found | {at: self.word(at) for at in self._packed_relocations()}

    def _packed_relocations(self) -> Iterator[int]:
        """In `.relr.dyn` an even word is a place, and an odd one a bitmap of the next 63."""
        table, place = self.section(b".relr.dyn")[: 1 << 18], 0
        for (word,) in whole_rows("<Q", table):
            if word & 1:
                yield from (place + 8 * bit for bit in range(63) if word >> bit & 2)
                place += 8 * 63
            else:
                yield word
                place = word + 8

    @cached_property
    def imports(self) -> dict[int, bytes]:
        """The symbol whose address the loader writes at each place."""
        symbols, names = self.section(b".dynsym"), self.section(b".dynstr")
        found = {}
        for table in (b".rela.dyn", b".rela.plt"):
            for at, _, symbol, _ in self._relocations(table):
                if symbol:
                    name = signed(symbols[symbol * 24 : symbol * 24 + 4])
                    found[at] = names[name : name + 64].partition(b"\0")[0]
        return found

    def import_at(self, target: int) -> bytes | None:
        """The imported function that a call of this address reaches."""
        stub = PLT_JUMP.match(self.read(target, 11))
        return self.imports.get(target + stub.end() + signed(stub[1])) if stub else None
