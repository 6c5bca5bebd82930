"""What one unit says about its addresses, in flat arrays that load quickly from the cache."""

import io
import json
from array import array
from bisect import bisect_right
from itertools import compress
from typing import NamedTuple

from crashscope.symbols.dwarf.encoding import BEYOND_ALL_ADDRESSES
from crashscope.symbols.model import FrameColumns, InlineChain, SourceFrame, SourceFrames

NO_SCOPE, NO_FILE = -1, -1
SCOPE_SIZE = 5
_ARRAY_TYPES = "QiiiQii"
# One bisection costs about as much as walking past this many addresses.
_STEPS_PER_BISECTION = 10


class UnitTable(NamedTuple):
    """Both lists of addresses are sorted, and what goes with an address holds up to the next.

    The arrays that go with them begin with one more item, for all that lies before the first. So
    the number of addresses up to a given one is its index into them.
    """

    paths: dict[int, str]
    names: list[str | None]
    row_addresses: "array[int]"
    files: "array[int]"  # keys of `paths`
    lines: "array[int]"
    columns: "array[int]"
    scope_addresses: "array[int]"
    innermost: "array[int]"  # the index of a scope, or NO_SCOPE
    scopes: "array[int]"  # for each: its name, its caller, and the call's file, line and column

    @classmethod
    def empty(cls) -> "UnitTable":
        numbers = (), (NO_FILE,), (0,), (0,), (), (NO_SCOPE,), ()
        return cls({}, [], *map(array, _ARRAY_TYPES, numbers))

    def to_bytes(self) -> bytes:
        """A line of JSON, and then the arrays as they lie in memory."""
        arrays = [numbers.tobytes() for numbers in self[2:]]
        head = json.dumps([list(self.paths.items()), self.names, list(map(len, arrays))])
        return b"".join([head.encode(), b"\n", *arrays])

    @classmethod
    def from_bytes(cls, stored: bytes) -> "UnitTable":
        stream = io.BytesIO(stored)
        paths, names, sizes = json.loads(stream.readline())
        return cls(dict(paths), names, *map(array, _ARRAY_TYPES, map(stream.read, sizes)))

    def columns_at(self, addresses: list[int], only_named: bool = False) -> FrameColumns:
        """`only_named` leaves out the addresses whose outermost function has no name."""
        scopes = _items(self.innermost, _positions(self.scope_addresses, addresses))
        chains = self._chains(set(scopes))
        if only_named:
            outermost = {
                scope: callers[-1].function if callers else name
                for scope, (name, callers) in chains.items()
            }
            names = list(map(outermost.__getitem__, scopes))
            addresses, scopes = list(compress(addresses, names)), list(compress(scopes, names))
        rows = _positions(self.row_addresses, addresses)
        files = list(map(self.paths.get, _items(self.files, rows)))
        lines, columns = _items(self.lines, rows), _items(self.columns, rows)
        if None in files or min(lines, default=1) <= 0:
            lines = [max(line, 0) if file else 0 for file, line in zip(files, lines, strict=True)]
        return FrameColumns(addresses, scopes, files, lines, columns, chains)

    def frames_at(self, addresses: list[int]) -> dict[int, SourceFrames]:
        *fields, chains = self.columns_at(addresses)
        found: dict[int, SourceFrames] = dict.fromkeys(addresses, ())
        for address, scope, file, line, column in zip(*fields, strict=True):
            if file or scope != NO_SCOPE:
                found[address] = _with_frame(chains[scope], file, line, column)
        return found

    def _chains(self, wanted: set[int]) -> dict[int, InlineChain]:
        """Those of the wanted scopes, and of all that they were inlined into."""
        scopes, names, path_of = self.scopes, self.names, self.paths.get
        needed = {NO_SCOPE}
        while wanted := wanted - needed:
            needed |= wanted
            wanted = {scopes[scope * SCOPE_SIZE + 1] for scope in wanted}
        chains: dict[int, InlineChain] = {NO_SCOPE: (None, ())}
        for scope in sorted(needed)[1:]:  # a caller comes before its callees
            start = scope * SCOPE_SIZE
            name, caller, file, line, column = scopes[start : start + SCOPE_SIZE]
            if caller == NO_SCOPE:
                chains[scope] = names[name], ()
            else:
                chains[scope] = (
                    names[name],
                    _with_frame(chains[caller], path_of(file), line, column),
                )
        return chains


def _with_frame(chain: InlineChain, file: str | None, line: int, column: int) -> SourceFrames:
    """The frames at a place in the chain's function."""
    name, callers = chain
    is_known = file and line > 0
    fields = (
        name,
        file,
        line if is_known else None,
        column if is_known and column > 0 else None,
        bool(callers),
        name and "dwarf",
    )
    return (tuple.__new__(SourceFrame, fields), *callers)  # half the cost of calling SourceFrame


def _positions(starts: "array[int]", addresses: list[int]) -> list[int]:
    """For each of the sorted addresses, how many of the starts lie at or before it."""
    if len(addresses) * _STEPS_PER_BISECTION < len(starts):
        return [bisect_right(starts, address) for address in addresses]
    positions, position, ends = [], 0, [*starts, BEYOND_ALL_ADDRESSES]
    for address in addresses:
        while ends[position] <= address:
            position += 1
        positions.append(position)
    return positions


def _items(numbers: "array[int]", indexes: list[int]) -> list[int]:
    return [numbers[index] for index in indexes]
