"""Finds the entries around an entry, which DWARF tells only by their order."""

from bisect import bisect_right
from functools import cache

from crashscope.symbols.dwarf.encoding import uleb
from crashscope.symbols.dwarf.units import Unit


class Nesting:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._children = cache(self._read_children)

    def ancestors(self, position: int) -> list[int]:
        """The positions of the entries that enclose one, outermost first, without the unit's."""
        found: list[int] = []
        first = self._unit.first_child
        while True:
            starts, insides, ends = self._children(first)
            index = bisect_right(starts, position) - 1
            if index < 0 or not insides[index] <= position < ends[index]:
                return found
            found.append(starts[index])
            first = insides[index]

    def _read_children(self, position: int) -> tuple[list[int], list[int], list[int]]:
        """For the entries of one level that have children: where each starts, where its first
        child starts, and where its last child ends."""
        unit, data, abbreviations = self._unit, self._unit.data, self._unit.abbreviations
        starts: list[int] = []
        insides: list[int] = []
        ends: list[int] = []
        depth = 0
        while position < len(data) and depth >= 0:
            entry = position
            number = data[position]
            position += 1
            if not number:
                depth -= 1
                if depth == 0:
                    ends[-1] = position
                continue
            if number > 0x7F:
                number, position = uleb(data, entry)
            abbreviation, start = abbreviations[number], position
            size = abbreviation.size
            position = position + size if size >= 0 else abbreviation.skip(data, position)
            if not abbreviation.has_children:
                continue
            if depth == 0:
                starts.append(entry)
                insides.append(position)
                ends.append(len(data))
            if not abbreviation.has_sibling:
                depth += 1
                continue
            position = unit.sibling(abbreviation, start, position)
            if depth == 0:
                ends[-1] = position
        return starts, insides, ends
