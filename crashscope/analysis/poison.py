"""Recognises poison: fixed patterns that are written over memory which must not be used.

The native library reads the same table, and lets its patterns into a dump.
"""

import functools
from typing import NamedTuple

from crashscope.dump.model import Word
from crashscope.tables import rows


class Poison(NamedTuple):
    meaning: str
    marks_freed: bool = False


_MARKER = Poison("a marker that programs write over pointers that must not be used")


@functools.cache
def _patterns() -> dict[int, Poison]:
    return {
        **{
            pattern: Poison(f"what {writer} writes over freed memory", marks_freed=True)
            for pattern, writer in rows("poison", "FREED")
        },
        **{pattern: Poison(meaning) for pattern, meaning in rows("poison", "FILLER")},
        **{pattern: _MARKER for (pattern,) in rows("poison", "MARKER")},
    }


def poison(value: Word | None) -> Poison | None:
    if not isinstance(value, int):
        return None
    upper, lower = divmod(value, 1 << 32)
    # A 32-bit pattern in a 64-bit register is zero-extended, repeated or sign-extended.
    if upper in (0, lower, 0xFFFFFFFF) and lower in _patterns():
        return _patterns()[lower]
    if upper == lower and lower % 0x01010101 == 0 and lower not in (0, 0xFFFFFFFF):
        return Poison(
            "one byte repeated, so `memset` or an allocator has filled the pointer's place"
        )
    return None
