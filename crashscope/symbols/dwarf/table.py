"""What one unit says about its addresses, in flat arrays that load quickly from the cache."""

from array import array
from binascii import a2b_base64, b2a_base64
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

from crashscope.symbols.dwarf.encoding import BEYOND_ALL_ADDRESSES
from crashscope.symbols.model import SourceFrame, SourceFrames

InlineChain = tuple[str | None, SourceFrames]  # the name of a scope, and the frames of its callers

ARRAY_TYPES = "QiQii"
ROW_SIZE, SCOPE_SIZE = 3, 5


class UnitTable(NamedTuple):
    """Both lists of addresses are sorted, and what goes with an address holds up to the next."""

    files: dict[int, str]
    names: list[str | None]
    row_addresses: "array[int]"
    rows: "array[int]"  # for each address: file, line, column
    scope_addresses: "array[int]"
    innermost: "array[int]"  # for each address: the index of a scope, or -1
    scopes: "array[int]"  # for each scope: its name, its caller or -1, and the call's place

    @classmethod
    def empty(cls) -> "UnitTable":
        return cls({}, [], *[array(code) for code in ARRAY_TYPES])

    def to_json(self) -> Any:
        packed = [b2a_base64(numbers, newline=False).decode() for numbers in self[2:]]
        return [list(self.files.items()), self.names, *packed]

    @classmethod
    def from_json(cls, stored: Any) -> "UnitTable":
        files, names, *packed = stored
        return cls(dict(files), names, *map(array, ARRAY_TYPES, map(a2b_base64, packed)))

    def frames(self, addresses: Iterable[int]) -> dict[int, SourceFrames]:
        """The frames at each of these sorted addresses. Neighbours share one tuple if they can."""
        file_named, row_addresses, rows = self.files.get, self.row_addresses, self.rows
        make: Any = tuple.__new__  # at half the cost of calling SourceFrame
        stacks: dict[int, InlineChain] = {-1: (None, ())}
        found: dict[int, SourceFrames] = {}
        row = row_end = scope_end = 0
        for address in addresses:
            if address >= scope_end:
                index = bisect_right(self.scope_addresses, address)
                scope = self.innermost[index - 1] if index else -1
                scope_end = (
                    self.scope_addresses[index]
                    if index < len(self.innermost)
                    else BEYOND_ALL_ADDRESSES
                )
                name, callers = stacks.get(scope) or self._stack(scope, stacks)
                inlined, origin, row_end = callers != (), name and "dwarf", 0
            if address >= row_end:
                row = bisect_right(row_addresses, address, row)
                row_end = row_addresses[row] if row < len(row_addresses) else BEYOND_ALL_ADDRESSES
                at = row * ROW_SIZE
                file = file_named(rows[at - 3]) if row else None
                line = rows[at - 2] if file and rows[at - 2] > 0 else None
                fields = name, file, line, line and (rows[at - 1] or None), inlined, origin
                frames = (make(SourceFrame, fields), *callers) if file or scope >= 0 else ()
            found[address] = frames
        return found

    def _stack(self, scope: int, stacks: dict[int, InlineChain]) -> InlineChain:
        """Adds a scope to `stacks`, after those of its callers that are not there yet."""
        scopes, unknown = self.scopes, [scope]
        make: Any = tuple.__new__
        while unknown:
            start = unknown[-1] * SCOPE_SIZE
            name, caller, file, line, column = scopes[start : start + SCOPE_SIZE]
            if caller not in stacks:
                unknown.append(caller)
                continue
            outer, callers = stacks[caller]
            if caller >= 0:
                path = self.files.get(file)
                place = (
                    (path, line, max(column, 0) or None)
                    if path and line > 0
                    else (path, None, None)
                )
                fields = (outer, *place, callers != (), outer and "dwarf")
                callers = (make(SourceFrame, fields), *callers)
            stacks[unknown.pop()] = self.names[name], callers
        return stacks[scope]
