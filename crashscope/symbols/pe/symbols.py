"""The symbols of a PE file. They have no sizes, but its unwind table knows most functions' ends."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from crashscope.symbols.formats.spans import Span, Spans


class Symbol(NamedTuple):
    address: int
    name: str


class SymbolTable:
    """`leaf_size` bounds a function that is not in the unwind table.

    It is needed for exports, since the next export is not always the next function.
    """

    def __init__(
        self,
        symbols: Sequence[Symbol],
        unwind_entries: Sequence[Span],
        code: Sequence[range],
        leaf_size: Callable[[int], int] | None,
        read_data_symbols: Callable[[], Iterable[Symbol]],
    ) -> None:
        self._read_data_symbols = read_data_symbols
        self._unwind_entries, self._code, self._leaf_size = Spans(unwind_entries), code, leaf_size
        self._names: dict[int, list[str]] = {}
        for address, name in symbols:
            self._names.setdefault(address, []).append(name)
        self._starts = sorted(self._names)

    def names_at(self, address: int) -> list[str]:
        """The names of the function that starts at an address, the most public first."""
        names = self._names.get(address, ())
        return sorted(names, key=lambda name: (len(name) - len(name.lstrip("_")), len(name), name))

    def name_covering(self, address: int) -> str | None:
        covering = self._unwind_entries.covering(address)
        start = covering[0][2] if covering else self._leaf_start(address)
        return self.names_at(start)[0] if start in self._names else None

    def variable_covering(self, address: int) -> str | None:
        """A variable lasts until the next symbol, provided that static ones have not been
        stripped. Those include one such as `.bss` where each object file's variables start."""
        symbols = sorted(
            self._read_data_symbols(), key=lambda each: (each.address, each.name > "/")
        )
        below = [symbol.name for symbol in symbols if symbol.address <= address]
        is_complete = any(symbol.name.startswith(".") for symbol in symbols)
        return below[-1] if is_complete and below and not below[-1].startswith(".") else None

    def _leaf_start(self, address: int) -> int:
        index = bisect_right(self._starts, address)
        start = self._starts[index - 1] if index else -1
        in_one_section = any(start in part and address in part for part in self._code)
        if not in_one_section or (self._unwind_entries.start_before(address) or -1) >= start:
            return -1
        return -1 if self._leaf_size and address - start >= self._leaf_size(start) else start
