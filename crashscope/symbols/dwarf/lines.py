"""Runs a unit's line program."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

from crashscope.symbols.dwarf.encoding import BEYOND_ALL_ADDRESSES, finish_leb, signed
from crashscope.symbols.dwarf.line_header import LineHeader
from crashscope.symbols.dwarf.table import NO_FILE

SourcePosition = tuple[int, int, int]  # file, line and column
Rows = dict[int, SourcePosition]  # each holds from its address up to the next
NOWHERE: SourcePosition = (NO_FILE, 0, 0)

# Standard opcodes, then extended ones.
EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STMT = range(7)
CONST_ADD_PC, FIXED_ADVANCE_PC = 8, 9
END_SEQUENCE, SET_ADDRESS, SET_DISCRIMINATOR = 1, 2, 4


def read_rows(header: LineHeader, code: range, wanted: Sequence[int] | None) -> Rows:
    """The rows of a whole unit, or one for each of the `wanted` addresses, which are sorted.

    Where sequences overlap, because the linker merged functions, the first one counts.
    """
    rows: Rows = {}
    starts: list[int] = []
    ends: list[int] = []
    remaining = None if wanted is None else list(wanted)
    program = iter(header.program)
    while remaining != [] and (found := _next_sequence(header, program, code, remaining)):
        sequence, end = found
        start = next(iter(sequence), end)
        index = bisect_left(starts, end)
        if start not in code or start >= end or (index and ends[index - 1] > start):
            continue
        starts.insert(index, start)
        ends.insert(index, end)
        if remaining is None:
            sequence.pop(end, None)
            rows.update(sequence)
            rows.setdefault(end, NOWHERE)
        elif (first := bisect_left(remaining, start)) < (last := bisect_left(remaining, end)):
            starts_of_rows = sorted(sequence)
            for address in remaining[first:last]:
                rows[address] = sequence[starts_of_rows[bisect_right(starts_of_rows, address) - 1]]
            del remaining[first:last]
    if remaining:
        rows.update(dict.fromkeys(remaining, NOWHERE))
    return rows


def _next_sequence(  # noqa: C901
    header: LineHeader, program: Iterator[int], code: range, wanted: Sequence[int] | None
) -> tuple[Rows, int] | None:
    """A sequence's rows and its end; it ends early once it has passed all that is wanted.

    This loop is most of a lookup's time, so opcodes come by frequency and make no calls.
    """
    opcode_base, advances = header.opcode_base, header.advances
    rows: Rows = {}
    address, file, line, column = 0, 1, 1, 0
    # Addresses only rise in a sequence. If one starts before all that is wanted, it can stop after.
    stop = BEYOND_ALL_ADDRESSES
    for opcode in program:
        if opcode >= opcode_base:
            address_step, line_step = advances[opcode]
            address += address_step
            line += line_step
            if address > stop:
                return rows, address
            rows[address] = (file, line, column)
        elif opcode == SET_COLUMN:
            if (column := next(program)) > 0x7F:
                column = finish_leb(column, program)[0]
        elif opcode == NEGATE_STMT:
            pass
        elif opcode == ADVANCE_LINE:
            if (step := next(program)) < 0x80:
                line += step if step < 0x40 else step - 0x80
            elif (high := next(program)) < 0x80:
                line += step - 0x80 + (high << 7 if high < 0x40 else high - 0x80 << 7)
            else:
                rest, length = finish_leb(high, program)
                line += step - 0x80 + (signed(rest, length) << 7)
        elif opcode == COPY:
            rows[address] = (file, line, column)
        elif opcode == SET_FILE:
            if (file := next(program)) > 0x7F:
                file = finish_leb(file, program)[0]
        elif opcode == EXTENDED:
            if (length := next(program)) > 0x7F:
                length = finish_leb(length, program)[0]
            extended = next(program) if length else 0
            if extended == SET_DISCRIMINATOR and length == 2:
                next(program)
            elif extended == END_SEQUENCE:
                return rows, address
            elif length:
                operand = bytes(islice(program, length - 1))
                if extended == SET_ADDRESS:
                    address = int.from_bytes(operand[:8], "little")
                    if wanted and not rows and code.start <= address <= wanted[0]:
                        stop = wanted[-1]
        elif opcode == CONST_ADD_PC:
            address += advances[255][0]
        elif opcode == ADVANCE_PC:
            address += _uleb(program) * header.instruction_size
        elif opcode == FIXED_ADVANCE_PC:
            address += next(program) + (next(program) << 8)
        else:
            for _ in range(header.operand_counts[opcode]):
                _uleb(program)
    return None


def _uleb(program: Iterator[int]) -> int:
    first = next(program)
    return first if first < 0x80 else finish_leb(first, program)[0]
