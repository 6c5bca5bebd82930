"""The bounds of functions, from `.eh_frame`, which stripping leaves alone."""

import re
from bisect import bisect_right
from functools import cache, cached_property

from crashscope.symbols.formats.sections import whole_rows
from crashscope.symbols.inference.image import Image, signed

PT_GNU_EH_FRAME = 0x6474E550
# Version 1, with the encodings that every linker uses: 32-bit offsets, a sorted table.
TABLE_HEADER = b"\x01\x1b\x03\x3b"
# A larger size is taken for damage.
LARGEST_FUNCTION = 8 << 20
JUMP = re.compile(rb"(?:\xe9|\x0f[\x80-\x8f])(?=(....))", re.DOTALL)
CALL = re.compile(rb"(?:[\xe8\xe9]|\xff[\x15\x25])(?=(....))", re.DOTALL)
# The most padding that lies between one function and the next.
WIDEST_ALIGNMENT = 128
# The helpers that are recognised by their imports are small, so larger functions are not read.
LARGEST_HELPER = 4096
DEFINES_FRAME = (b"\x0c", b"\x0d", b"\x0e", b"\x0f")  # DW_CFA_def_cfa and its three variants
AT_ENTRY = b"\x0c\x07\x08\x90\x01"  # the rules when only the return address is on the stack


class Functions:
    """An FDE is the record in `.eh_frame` for one function, and a CIE holds what FDEs share."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._entries: dict[int, int] = {}  # each function's start, and the address of its FDE
        for segment in image.segments:
            if segment.type == PT_GNU_EH_FRAME and image.read(segment.address, 4) == TABLE_HEADER:
                count = image.word(segment.address + 8) & 0xFFFFFFFF
                rows = whole_rows("<ii", image.read(segment.address + 12, count * 8))
                self._entries = {segment.address + a: segment.address + b for a, b in rows}
        self._sorted = sorted(self._entries)
        self.starts = self._entries.keys()
        self.imports_of = cache(self._imports_of)

    def around(self, address: int) -> range | None:
        """The function, or the part of one, that holds an address."""
        index = bisect_right(self._sorted, address)
        part = self._described_by(self._entries[self._sorted[index - 1]]) if index else None
        return part if part and address in part else None

    def whole(self, part: range) -> list[range]:
        """The main part of a function, then the cold part if the compiler split one off.

        The FDE of a cold part follows that of its function.
        """
        index = bisect_right(self._in_file_order, self._entries[part.start]) - 1
        for first in (max(index - 1, 0), index):
            entries = self._in_file_order[first : first + 2]
            parts = list(filter(None, map(self._described_by, entries)))
            if len(parts) == 2 and part in parts and self._is_cold_part(*parts):
                return parts
        return [part]

    def _imports_of(self, start: int) -> set[bytes | None]:
        """What the small function that starts here calls in other files, which tells what it is."""
        helper = self.around(start)
        if not helper or helper.start != start or len(helper) > LARGEST_HELPER:
            return set()
        targets = (target for _, target in self._image.references(CALL, helper))
        return {self._image.imports.get(at) or self._image.import_at(at) for at in targets}

    @cached_property
    def _in_file_order(self) -> list[int]:
        return sorted(self._entries.values())

    def _described_by(self, entry: int) -> range | None:
        fields = self._image.read(entry + 8, 8)
        start, size = entry + 8 + signed(fields[:4]), signed(fields[4:])
        is_sound = self._entries.get(start) == entry and size <= LARGEST_FUNCTION
        return range(start, start + size) if is_sound else None

    def _is_cold_part(self, main: range, other: range) -> bool:
        """Whether `other` was split off from `main`, which then jumps into it.

        A tail call is a jump too, but it goes to the very start of code that has no stack frame
        yet.
        """
        targets = {target for _, target in self._image.references(JUMP, main) if target in other}
        # Bytes that only look like a jump tend to point a short way ahead, into the next function.
        is_next = 0 <= other.start - main.stop < WIDEST_ALIGNMENT
        enters_inside = bool(targets - {other.start}) and not is_next
        return enters_inside or (bool(targets) and self._starts_with_frame(other))

    def _starts_with_frame(self, part: range) -> bool:
        """Whether a stack frame exists at the first instruction, which is never so for a function.

        The assembler puts the first unwind rules in the FDE, or in a CIE that such parts share.
        """
        entry = self._entries[part.start]
        common = self._record(entry + 4 - signed(self._image.read(entry + 4, 4)))
        augmented = self._record(entry)[12:]
        rules = augmented[1 + augmented[0] :] if augmented else b""
        return rules.startswith(DEFINES_FRAME) or not common.rstrip(b"\0").endswith(AT_ENTRY)

    def _record(self, at: int) -> bytes:
        return self._image.read(at + 4, min(max(signed(self._image.read(at, 4)), 0), 128))
