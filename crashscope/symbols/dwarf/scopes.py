"""Walks a unit's entries for the functions, real and inlined, that hold code."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.abbreviations import Abbreviation
from crashscope.symbols.dwarf.encoding import Values, uleb
from crashscope.symbols.dwarf.ranges import Range, ranges_of
from crashscope.symbols.dwarf.table import NO_SCOPE
from crashscope.symbols.dwarf.units import Unit
from crashscope.symbols.formats.sections import DamageError

UNWANTED = -2  # in place of the index of a scope, as NO_SCOPE is
# Only a damaged unit nests this deeply.
DEEPEST_NESTING = 4096
# Range lists can be shared, so damage could make their sum quadratic in the file's size.
RANGES_PER_BYTE = 16

# The tags whose children are searched for functions. The usual ones are tried first, since they
# skip most of a unit. Methods of local classes, nested functions and OpenMP regions need the rest.
USUAL_PARENTS = dw.NAMESPACE_TAGS | dw.BLOCK_TAGS
PARENTS_IN_C = USUAL_PARENTS | {dw.TAG_SUBPROGRAM, dw.TAG_INLINED_SUBROUTINE}
ALL_PARENTS = PARENTS_IN_C | dw.CLASS_TAGS


class Scope(NamedTuple):
    position: int
    abbreviation: Abbreviation
    values: Values
    ranges: list[Range]
    caller: int  # the index of the scope that it was inlined into, which comes earlier


def read_scopes(unit: Unit, code: range, wanted: Sequence[int] | None) -> list[Scope]:
    """All the scopes of a unit, or those that hold the `wanted` addresses, which are sorted."""
    if wanted is not None:
        remaining = list(wanted)
        scopes = _walk(unit, code, remaining, USUAL_PARENTS)
        if not remaining:
            return scopes
    parent_tags = PARENTS_IN_C if unit.has_plain_names else ALL_PARENTS
    return _walk(unit, code, None if wanted is None else list(wanted), parent_tags)


def innermost(scopes: Sequence[Scope]) -> tuple[list[int], list[int]]:
    """Sorted addresses, and the index of the innermost scope from each up to the next."""
    addresses = sorted({address for scope in scopes for ends in scope.ranges for address in ends})
    place = dict(zip(addresses, range(len(addresses)), strict=True))
    owners = [NO_SCOPE] * len(addresses)
    functions: list[int] = []
    for index, scope in enumerate(scopes):
        functions.append(index if scope.caller == NO_SCOPE else functions[scope.caller])
    # Later writes win. So an inlined call overrides its caller, and of functions that the linker
    # merged, the first is written last.
    for index in sorted(range(len(scopes)), key=functions.__getitem__, reverse=True):
        for start, end in scopes[index].ranges:
            first, last = place[start], place[end]
            owners[first:last] = [index] * (last - first)
    return addresses, owners


def _walk(
    unit: Unit, code: range, remaining: list[int] | None, parent_tags: frozenset[int]
) -> list[Scope]:
    """Removes from `remaining` the addresses that it finds, and stops when none is left."""
    data, abbreviations = unit.data, unit.abbreviations
    position, end = unit.first_child, len(data) if unit.root.has_children else 0
    scopes: list[Scope] = []
    current, outer = NO_SCOPE, [NO_SCOPE]  # the scope at this depth, and those at lesser depths
    wanted = None if remaining is None else remaining.copy()
    finished, budget = False, RANGES_PER_BYTE * len(data) + (1 << 20)
    while position < end:
        entry = position
        number = data[position]
        position += 1
        if not number:
            current = outer.pop()
            if not outer or (finished and current == NO_SCOPE):
                break
            continue
        if number > 0x7F:
            number, position = uleb(data, entry)
        abbreviation = abbreviations[number]
        start = position
        if abbreviation.has_code and (current >= 0 or abbreviation.tag == dw.TAG_SUBPROGRAM):
            values, position = abbreviation.read(data, position)
            ranges = ranges_of(unit, abbreviation, values)
            budget -= len(ranges)
            if budget < 0 or len(outer) > DEEPEST_NESTING:
                raise DamageError("a unit is impossibly complex")
            ranges = [(low, high) for low, high in ranges if low < high and low in code]
            if ranges and (wanted is None or _holds_any(ranges, wanted)):
                caller = NO_SCOPE if abbreviation.tag == dw.TAG_SUBPROGRAM else current
                inner = len(scopes)
                scopes.append(Scope(entry, abbreviation, values, ranges, caller))
                if remaining and caller == NO_SCOPE:
                    finished = _remove_all(ranges, remaining)
            else:
                inner = UNWANTED
            if not abbreviation.has_children:
                if finished and current == NO_SCOPE:
                    break
                continue
            enter = inner != UNWANTED or abbreviation.tag in parent_tags
        else:
            size = abbreviation.size
            position = position + size if size >= 0 else abbreviation.skip(data, position)
            if not abbreviation.has_children:
                continue
            inner, enter = current, abbreviation.tag in parent_tags
        if enter or not abbreviation.has_sibling:
            outer.append(current)
            current = inner
        else:
            position = unit.sibling(abbreviation, start, position)
    return scopes


def _holds_any(ranges: list[Range], addresses: list[int]) -> bool:
    for low, high in ranges:  # noqa: SIM110
        if bisect_left(addresses, low) != bisect_left(addresses, high):
            return True
    return False


def _remove_all(ranges: list[Range], addresses: list[int]) -> bool:
    """Removes the addresses within the ranges, and says whether those were the last."""
    for low, high in ranges:
        del addresses[bisect_left(addresses, low) : bisect_left(addresses, high)]
    return not addresses
