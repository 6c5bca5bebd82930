"""Recognises poison: fixed patterns that are written over memory which must not be used.

The native library has a list of the same patterns, which it lets into a dump although they are no
addresses. A pattern that is missing there is withheld, and never arrives here.
"""

from typing import NamedTuple

from crashscope.dump.model import Word


class Poison(NamedTuple):
    meaning: str
    marks_freed: bool = False


_PATTERNS = {
    0xDDDDDDDD: Poison("what Python's debug allocator writes over freed memory", True),
    0xFEEEFEEE: Poison("what Windows writes over freed memory", True),
    0x5A5A5A5A: Poison("what jemalloc writes over freed memory", True),
    0xE5E5E5E5: Poison("what mozjemalloc writes over freed memory", True),
    0xDFDFDFDF: Poison("what mimalloc writes over freed memory", True),
    0xCDCDCDCD: Poison("what debug allocators put in new memory, so the pointer was never set"),
    0xA5A5A5A5: Poison("what debug allocators put in new memory, so the pointer was never set"),
    0xBAADF00D: Poison("what Windows puts in new memory, so the pointer was never set"),
    0xCCCCCCCC: Poison("what debug builds put in new variables, so the pointer was never set"),
    0xAAAAAAAA: Poison("what clang puts in new variables, so the pointer was never set"),
    0xFEFEFEFE: Poison("what gcc puts in new variables, so the pointer was never set"),
    0xFDFDFDFD: Poison("what debug allocators put around a block, so it was read from outside one"),
    **dict.fromkeys(
        (0xDEADBEEF, 0xDEADC0DE, 0xDEADDEAD, 0xBADDCAFE),
        Poison("a marker that programs write over pointers that must not be used"),
    ),
}


def poison(value: Word | None) -> Poison | None:
    if not isinstance(value, int):
        return None
    upper, lower = divmod(value, 1 << 32)
    # A 32-bit pattern in a 64-bit register is zero-extended, repeated or sign-extended.
    if upper in (0, lower, 0xFFFFFFFF) and lower in _PATTERNS:
        return _PATTERNS[lower]
    if upper == lower and lower % 0x01010101 == 0 and lower not in (0, 0xFFFFFFFF):
        return Poison(
            "one byte repeated, so `memset` or an allocator has filled the pointer's place"
        )
    return None
