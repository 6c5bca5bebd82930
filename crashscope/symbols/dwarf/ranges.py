"""The addresses that an entry or a unit covers."""

import struct
from collections.abc import Iterator

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.encoding import (
    STRUCT_CODES,
    Layout,
    Values,
    initial_length,
    uleb,
    unsigned,
)
from crashscope.symbols.dwarf.units import Unit
from crashscope.symbols.formats.sections import DamageError
from crashscope.symbols.formats.spans import Span

Range = tuple[int, int]
PAIRS = {size: struct.Struct("<" + 2 * STRUCT_CODES[size]) for size in (4, 8)}
BASE_ADDRESSX, STARTX_ENDX, STARTX_LENGTH, OFFSET_PAIR, BASE_ADDRESS, START_END, START_LENGTH = (
    range(1, 8)
)


def ranges_of(unit: Unit, layout: Layout, values: Values) -> list[Range]:
    """An entry's ranges as stored, with empty ones and those of code that the linker dropped."""
    if dw.AT_RANGES in values:
        position = values[dw.AT_RANGES]
        if unit.sizes.version < 5:
            return _pairs(unit, position)
        if layout.forms[dw.AT_RANGES] == dw.FORM_RNGLISTX:
            base = unit.root_values[dw.AT_RNGLISTS_BASE]
            position = base + unit.indexed_offset(".debug_rnglists", base, position)
        return _range_list(unit, position)
    if dw.AT_HIGH_PC not in values or dw.AT_LOW_PC not in values:
        return []
    low, form = unit.address(layout, values, dw.AT_LOW_PC), layout.forms[dw.AT_HIGH_PC]
    if form == dw.FORM_ADDR or form in dw.ADDRESS_INDEX_FORMS:
        return [(low, unit.address(layout, values, dw.AT_HIGH_PC))]
    return [(low, low + values[dw.AT_HIGH_PC])]


def listed_ranges(aranges: memoryview, code: range) -> Iterator[list[Span]]:
    """Each unit's code according to .debug_aranges. A span's number is its unit's offset."""
    first, last = code.start, code.stop
    while aranges:
        size, offset_size, position = initial_length(aranges)
        record, aranges = aranges[:size], aranges[size:]
        unit = unsigned(record, position + 2, offset_size)
        pair = PAIRS[record[position + 2 + offset_size]]
        position = (position + 4 + offset_size + pair.size - 1) & -pair.size
        yield [
            (start, start + length, unit)
            for start, length in pair.iter_unpack(record[position : size & -pair.size])
            if first <= start < last
        ]


def _pairs(unit: Unit, position: int) -> list[Range]:
    data, pair = unit.info.section(".debug_ranges").whole(), PAIRS[unit.sizes.address]
    base, new_base = unit.base_address, (1 << 8 * unit.sizes.address) - 1
    ranges: list[Range] = []
    while True:
        start, end = pair.unpack_from(data, position)
        position += pair.size
        if start == new_base:
            base = end
        elif start or end:
            ranges.append((base + start, base + end))
        else:
            return ranges


def _range_list(unit: Unit, position: int) -> list[Range]:
    data, size = unit.info.section(".debug_rnglists").whole(), unit.sizes.address
    base = unit.base_address
    ranges = []
    while kind := data[position]:
        if kind > START_LENGTH:
            raise DamageError(f"range list entry {kind:#x} is not supported")
        if kind <= OFFSET_PAIR:
            start, position = uleb(data, position + 1)
            start = base + start if kind == OFFSET_PAIR else unit.indexed_address(start)
        else:
            start, position = unsigned(data, position + 1, size), position + 1 + size
        if kind in (BASE_ADDRESS, BASE_ADDRESSX):
            base = start
            continue
        if kind == START_END:
            end, position = unsigned(data, position, size), position + size
        else:
            end, position = uleb(data, position)
            if kind == STARTX_ENDX:
                end = unit.indexed_address(end)
            else:
                end += base if kind == OFFSET_PAIR else start
        ranges.append((start, end))
    return ranges
