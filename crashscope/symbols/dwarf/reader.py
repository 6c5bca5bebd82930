"""Finds the unit that holds an address, and reads a unit into a table."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import chain, count, filterfalse

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.line_header import LineHeader
from crashscope.symbols.dwarf.lines import NOWHERE, Rows, read_rows
from crashscope.symbols.dwarf.names import FunctionNames, SymbolsAt
from crashscope.symbols.dwarf.ranges import listed_ranges, ranges_of
from crashscope.symbols.dwarf.scopes import Scope, innermost, read_scopes
from crashscope.symbols.dwarf.table import NO_FILE, NO_SCOPE, SCOPE_SIZE, UnitTable
from crashscope.symbols.dwarf.units import DebugInfo, Unit
from crashscope.symbols.formats.sections import DAMAGE_ERRORS
from crashscope.symbols.formats.spans import Span, Spans

# How much of .debug_info is searched first for units that .debug_aranges does not list.
FIRST_BATCH_BYTES = 1 << 20
# `_start` is no longer than this.
START_UP_STUB_SIZE = 64


class DwarfReader:
    """Damage is passed to `on_damage`, and reading goes on. Only the damaged part is lost."""

    def __init__(
        self,
        info: DebugInfo,
        code: range,
        entry_point: int,
        symbols_at: SymbolsAt,
        find_split: Callable[[Unit], Unit | None],
        on_damage: Callable[[Exception], None],
    ) -> None:
        """`code` spans the file's machine code.

        Entries outside it describe discarded functions, which linkers move to 0, 1, -1 or -2.
        """
        self.info, self._code, self._on_damage = info, code, on_damage
        self._entry_point, self._symbols_at = entry_point, symbols_at
        self._names, self._find_split = FunctionNames(symbols_at), cache(find_split)
        self._unlisted: list[Spans] = []
        self._unread = self._read_unlisted()

    def group(self, addresses: Sequence[int]) -> dict[int, list[int]]:
        """Sorted addresses, by the offset of the unit that holds them."""
        groups: dict[int, list[int]] = {}
        inside = addresses[
            bisect_left(addresses, self._code.start) : bisect_left(addresses, self._code.stop)
        ]
        rest = _assign(inside, self._listed[0], groups)
        for batch in count():
            if batch == 1:
                rest = list(filterfalse(self._is_in_start_up_stub, rest))
            if not rest:
                break
            if batch == len(self._unlisted):
                if not (more := next(self._unread, None)):
                    break
                self._unlisted.append(more)
            rest = _assign(rest, self._unlisted[batch], groups)
        return groups

    def table(self, offset: int, wanted: Sequence[int] | None = None) -> UnitTable:
        """A whole unit, or a table that is right only for the sorted `wanted` addresses."""
        table = UnitTable.empty()
        with self._containing_damage():
            unit = self.info.unit_at(offset)
            with self._containing_damage():
                full = self._find_split(unit) or unit
                table = self._with_scopes(table, full, read_scopes(full, self._code, wanted))
            if dw.AT_STMT_LIST in unit.root_values:
                header = LineHeader(unit)
                with self._containing_damage():
                    table = _with_rows(table, read_rows(header, self._code, wanted))
                for file in {*table.files, *table.scopes[2::SCOPE_SIZE]}:
                    if path := header.path(file):
                        table.paths[file] = path
        return table

    def scopes_at(self, address: int) -> tuple[int, list[int]] | None:
        """The offset of a unit, and the positions of its scopes at an address, innermost first."""
        with self._containing_damage():
            for offset in self.group([address]):
                scopes = read_scopes(self.info.unit_at(offset), self._code, [address])
                return offset, [scope.position for scope in reversed(scopes)]
        return None

    def _with_scopes(self, table: UnitTable, unit: Unit, scopes: list[Scope]) -> UnitTable:
        names: dict[str | None, int] = {}
        numbers: list[int] = []
        for scope in scopes:
            try:
                name = self._names.of(unit, scope)
            except DAMAGE_ERRORS as error:
                name = None
                self._on_damage(error)
            value = scope.values.get
            numbers += (
                names.setdefault(name or None, len(names)),
                scope.caller,
                value(dw.AT_CALL_FILE, NO_FILE),
                value(dw.AT_CALL_LINE, 0),
                value(dw.AT_CALL_COLUMN, 0),
            )
        addresses, owners = innermost(scopes)
        return table._replace(
            names=list(names),
            scope_addresses=array("Q", addresses),
            innermost=array("i", [NO_SCOPE, *owners]),
            scopes=array("i", numbers),
        )

    @cached_property
    def _listed(self) -> tuple[Spans, set[int]]:
        """The code that .debug_aranges lists, and the units that it belongs to."""
        units: list[list[Span]] = []
        with self._containing_damage():
            aranges = self.info.section(".debug_aranges").whole()
            units.extend(filter(None, listed_ranges(aranges, self._code)))
        return Spans(chain.from_iterable(units)), {spans[0][2] for spans in units}

    def _read_unlisted(self) -> Iterator[Spans]:
        """The code of the other units, in batches that double. Clang lists none by default."""
        spans: list[Span] = []
        batch_end = FIRST_BATCH_BYTES
        with self._containing_damage():
            for offset in self.info.unit_offsets():
                if offset >= batch_end:
                    yield Spans(spans)
                    spans, batch_end = [], 2 * offset
                if offset in self._listed[1]:
                    continue
                with self._containing_damage():
                    unit = self.info.unit_at(offset)
                    ranges = ranges_of(unit, unit.root, unit.root_values)
                    spans += [(low, high, offset) for low, high in ranges if low in self._code]
        yield Spans(spans)

    def _is_in_start_up_stub(self, address: int) -> bool:
        """Whether the address is in `_start`, for which only the first units are searched.

        It is in nearly every dump and nearly never in DWARF, and proving that would touch every
        unit. If it has a unit at all, that was linked first.
        """
        is_near = 0 <= address - self._entry_point < START_UP_STUB_SIZE
        return is_near and "_start" in self._symbols_at(self._entry_point)

    @contextmanager
    def _containing_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE_ERRORS as error:
            self._on_damage(error)


def _with_rows(table: UnitTable, rows: Rows) -> UnitTable:
    addresses = sorted(rows)
    places = array("i", list(chain(NOWHERE, *map(rows.__getitem__, addresses))))
    return table._replace(
        row_addresses=array("Q", addresses),
        files=places[0::3],
        lines=places[1::3],
        columns=places[2::3],
    )


def _assign(addresses: Sequence[int], spans: Spans, groups: dict[int, list[int]]) -> list[int]:
    """Adds sorted addresses to the groups of their units, and returns those that have none."""
    rest: list[int] = []
    first = 0
    while first < len(addresses):
        address = addresses[first]
        covering = spans.covering(address)
        change = spans.start_after(address) or addresses[-1] + 1
        last = bisect_left(addresses, min([change, *(end for _, end, _ in covering)]), first)
        # Several units may describe a function of which the linker kept the first copy.
        group = groups.setdefault(min(unit for _, _, unit in covering), []) if covering else rest
        group += addresses[first:last]
        first = last
    return rest
