"""Looks addresses up among ranges that seldom overlap: symbols, or the code of DWARF units."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from operator import itemgetter

Span = tuple[int, int, int]  # start, end, and a number that means something to the owner


class Spans:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = sorted(spans, key=itemgetter(0))
        self._starts = list(map(itemgetter(0), self._spans))
        # The highest end so far, which tells a backward search when no earlier span can match.
        self._reach = list(accumulate(map(itemgetter(1), self._spans), max))

    def covering(self, address: int) -> list[Span]:
        """The spans that hold an address, from the latest start to the earliest."""
        found = []
        index = bisect_right(self._starts, address) - 1
        while index >= 0 and self._reach[index] > address:
            if self._spans[index][1] > address:
                found.append(self._spans[index])
            index -= 1
        return found

    def start_before(self, address: int) -> int | None:
        """The latest start at or before an address."""
        index = bisect_right(self._starts, address)
        return self._starts[index - 1] if index else None

    def start_after(self, address: int) -> int | None:
        index = bisect_right(self._starts, address)
        return self._starts[index] if index < len(self._starts) else None
