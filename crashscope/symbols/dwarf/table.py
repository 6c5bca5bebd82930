"""What one unit says about its addresses, in flat arrays that load quickly from the cache."""

from array import array
from binascii import a2b_base64, b2a_base64
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

from crashscope.symbols.model import Frames, SourceFrame

ARRAY_TYPES = "QiQii"
ROW_SIZE, SCOPE_SIZE = 3, 5


class Table(NamedTuple):
    """Both lists of addresses are sorted, and what goes with an address holds up to the next."""

    files: dict[int, str]
    names: list[str | None]
    row_addresses: "array[int]"
    rows: "array[int]"  # for each address: file, line, column
    scope_addresses: "array[int]"
    innermost: "array[int]"  # for each address: the index of a scope, or -1
    scopes: "array[int]"  # for each scope: its name, its caller or -1, and the call's place

    @classmethod
    def empty(cls) -> "Table":
        return cls({}, [], *[array(code) for code in ARRAY_TYPES])

    def to_json(self) -> Any:
        packed = [b2a_base64(numbers, newline=False).decode() for numbers in self[2:]]
        return [list(self.files.items()), self.names, *packed]

    @classmethod
    def from_json(cls, stored: Any) -> "Table":
        files, names, *packed = stored
        return cls(dict(files), names, *map(array, ARRAY_TYPES, map(a2b_base64, packed)))

    def frames(self, addresses: Iterable[int]) -> dict[int, Frames]:
        """The frames at each address of which something is known, innermost first."""
        file_named, row_addresses, rows = self.files.get, self.row_addresses, self.rows
        scope_addresses, innermost = self.scope_addresses, self.innermost
        make: Any = tuple.__new__  # at half the cost of calling SourceFrame
        stacks: dict[int, tuple[str | None, Frames]] = {-1: (None, ())}
        found: dict[int, Frames] = {}
        for address in addresses:
            index = bisect_right(scope_addresses, address)
            scope = innermost[index - 1] if index else -1
            name, callers = stacks.get(scope) or self._stack(scope, stacks)
            row = bisect_right(row_addresses, address) * ROW_SIZE
            if row and (file := file_named(rows[row - 3])):
                line, column = rows[row - 2] or None, rows[row - 1] or None
            elif scope < 0:
                continue
            else:
                file = line = column = None
            fields = (name, file, line, line and column, callers != (), name and "dwarf")
            found[address] = (make(SourceFrame, fields), *callers)
        return found

    def _stack(
        self, scope: int, stacks: dict[int, tuple[str | None, Frames]]
    ) -> tuple[str | None, Frames]:
        """A scope's name and the frames of its callers, which it adds to `stacks`."""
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
                place = self.files.get(file), line or None, (line and column) or None
                fields = (outer, *place, callers != (), outer and "dwarf")
                callers = (make(SourceFrame, fields), *callers)
            stacks[unknown.pop()] = self.names[name], callers
        return stacks[scope]
