"""The variables that are visible at an instruction, and where each one is kept."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.locationlists import BaseAddressEntry, LocationEntry

from crashscope.symbols.dwarf.variables import types
from crashscope.symbols.dwarf.variables.types import Entry
from crashscope.symbols.expressions import Argument, FrameLayout

_LISTS = ("DW_FORM_sec_offset", "DW_FORM_loclistx", "DW_FORM_data4", "DW_FORM_data8")
# To find a global, pyelftools must read the unit from its start, which is slow. In a larger unit
# than this the search gives up after that many entries.
_LARGEST_UNIT_READ, _MOST_ENTRIES_READ = 256 << 10, 8000
# What a method calls its object. Python's inline functions use `op` and `ob`.
_THE_OBJECT = ("this", "self", "op", "ob")
_RUST = 0x1C  # DW_LANG_Rust
_CFA = -1  # stands for a register that holds the canonical frame address


class Location(NamedTuple):
    """A variable equals register + offset (`value`), or is stored at that address (`memory`)."""

    kind: Literal["value", "memory"]
    register: int | None
    offset: int


class Variable(NamedTuple):
    entry: Entry
    name: str
    inlined: bool  # belongs to a function that is inlined here
    in_scope: bool  # its block is known to hold the instruction

    @property
    def is_internal(self) -> bool:
        """Whether the caller's name for the same value would mean more to the reader."""
        return self.name.startswith("__") or (self.inlined and self.name in _THE_OBJECT)

    @property
    def is_untyped(self) -> bool:
        """Whether this is a `void *`, which says less than the local that it is cast to."""
        kind = types.type_of(self.entry)
        return types.is_pointer(kind) and types.type_of(kind) is None


class VisibleVariables:
    def __init__(self, functions: Sequence[Entry], pc: int, layout: FrameLayout) -> None:
        """`functions` are those at `pc`, innermost first."""
        self._functions, self._pc, self._layout = functions, pc, layout
        self._unit = functions[-1].cu
        self._parser: Any = DWARFExprParser(self._unit.structs)
        self._lists: dict[int, list[tuple[int, int, Any]]] = {}
        self.is_rust = types.constant(self._unit.get_top_DIE(), "DW_AT_language") == _RUST

    @functools.cached_property
    def _locals(self) -> list[Variable]:
        found = [
            variable
            for function in self._functions
            for variable in self._declared(
                function.iter_children(), function is not self._functions[-1], True
            )
        ]
        return sorted(found, key=lambda variable: (variable.is_internal, variable.is_untyped))

    def _declared(
        self, entries: Iterable[Entry], inlined: bool, in_scope: bool
    ) -> Iterator[Variable]:
        for child in entries:
            if child.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter"):
                if "DW_AT_location" in child.attributes and (name := types.name_of(child)):
                    yield Variable(child, name.removeprefix("__pyx_v_"), inlined, in_scope)
            elif child.tag in ("DW_TAG_lexical_block", "DW_TAG_namespace"):
                low, length = (types.constant(child, f"DW_AT_{e}_pc") for e in ("low", "high"))
                if low is None or length is None:
                    yield from self._declared(child.iter_children(), inlined, False)
                elif low <= self._pc < low + length:
                    yield from self._declared(child.iter_children(), inlined, in_scope)

    @functools.cached_property
    def _top_level(self) -> list[Entry]:
        entries = self._unit.get_top_DIE().iter_children()
        if self._unit.size > _LARGEST_UNIT_READ:
            # Only an entry that says where its sibling is can be stepped over without reading it.
            entries = itertools.takewhile(
                lambda entry: not entry.has_children or "DW_AT_sibling" in entry.attributes,
                itertools.islice(entries, _MOST_ENTRIES_READ),
            )
            entries = (entry for entry in entries if entry.tag == "DW_TAG_variable")
        return list(entries)

    @functools.cached_property
    def _globals(self) -> list[Variable]:
        return list(self._declared(self._top_level, False, True))

    def global_named(self, symbol: str) -> Entry:
        """A global's definition in this unit, or its declaration if another unit defines it."""
        variables = (entry for entry in self._top_level if entry.tag == "DW_TAG_variable")
        return next((entry for entry in variables if types.name_of(entry) == symbol), None)

    def _ranges(self, entry: Entry, attribute: Any) -> list[tuple[int, int, Any]]:
        if attribute.offset not in self._lists:
            base = types.constant(self._unit.get_top_DIE(), "DW_AT_low_pc") or 0
            ranges = self._lists[attribute.offset] = []
            lists = entry.dwarfinfo.location_lists()
            for item in lists.get_location_list_at_offset(attribute.value, entry):
                if isinstance(item, BaseAddressEntry):
                    base = item.base_address
                elif isinstance(item, LocationEntry):
                    shift = 0 if item.is_absolute else base
                    ranges.append(
                        (item.begin_offset + shift, item.end_offset + shift, item.loc_expr)
                    )
        return self._lists[attribute.offset]

    def _location(self, entry: Entry, name: str, pc: int) -> Location | None:
        attribute = entry.attributes.get(name)
        if attribute is None:
            return None
        code = attribute.value
        if attribute.form in _LISTS:
            code = next(
                (c for low, high, c in self._ranges(entry, attribute) if low <= pc < high), []
            )
        try:
            operations = self._parser.parse_expr(code)
        except KeyError:  # pyelftools does not know the operation, which costs only this variable
            return None
        computed = len(operations) == 2 and operations[1].op_name == "DW_OP_stack_value"
        if len(operations) != 1 + computed:
            return None
        found = self._operation(
            operations[0].op_name.removeprefix("DW_OP_"), operations[0].args, pc
        )
        return found._replace(kind="value") if found and computed else found

    def _operation(self, name: str, arguments: list[int], pc: int) -> Location | None:
        if name.removeprefix("reg").isdigit():
            return Location("value", int(name[3:]), 0)
        if name.removeprefix("breg").isdigit():
            return Location("memory", int(name[4:]), arguments[0])
        if name == "addr":
            return Location("memory", None, arguments[0])
        if name == "addrx":
            return Location("memory", None, self._unit.dwarfinfo.get_addr(self._unit, arguments[0]))
        if name == "call_frame_cfa":
            return Location("memory", _CFA, 0)
        if name == "fbreg" and (
            base := self._location(self._functions[-1], "DW_AT_frame_base", pc)
        ):
            return Location("memory", base.register, base.offset + arguments[0])
        return None

    def in_register(self, register: int, pc: int) -> Iterator[tuple[Variable, int]]:
        """Each variable whose value is the register plus some offset, the best name first."""
        for variable in self._locals:
            # A location that is not a list holds only inside the variable's own block.
            listed = variable.entry.attributes["DW_AT_location"].form in _LISTS
            if listed or (variable.in_scope and (pc == self._pc or not variable.inlined)):
                found = self._location(variable.entry, "DW_AT_location", pc)
                if found and found[:2] == ("value", register):
                    yield variable, found.offset

    def in_memory(self, register: int | None, offset: int, pc: int) -> tuple[Variable, int] | None:
        """The variable at a register (if any) plus an offset, and how far into it that is."""
        candidates = sorted(self._locals, key=lambda variable: not variable.in_scope)
        for variable in candidates + (self._globals if register is None else []):
            found = self._location(variable.entry, "DW_AT_location", pc)
            if (
                found
                and found.register == _CFA
                and register is not None
                and register in self._layout
            ):
                found = Location(found.kind, register, found.offset + self._layout[register])
            if not found or found[:2] != ("memory", register) or offset < found.offset:
                continue
            if offset - found.offset < max(types.size_of(types.type_of(variable.entry)), 1):
                return variable, offset - found.offset
        return None

    def arguments(self) -> list[Argument]:
        """The innermost function's parameters that a register still holds, in their order."""
        found = []
        for entry in self._functions[0].iter_children():
            if entry.tag != "DW_TAG_formal_parameter":
                continue
            place, kind = self._location(entry, "DW_AT_location", self._pc), types.type_of(entry)
            name, scalar = types.name_of(entry), types.scalar_kind(kind)
            if (
                name
                and scalar
                and place
                and place.register not in (None, _CFA)
                and place[::2] == ("value", 0)
            ):
                name = name.removeprefix("__pyx_v_")
                found.append(Argument(name, place.register or 0, scalar, types.size_of(kind)))
        return found
