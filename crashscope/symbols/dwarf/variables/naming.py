"""Turns the trace of a value into an expression of the source, such as `list->items[i].name`."""

import math
from collections.abc import Callable
from typing import NamedTuple

from crashscope.symbols.dwarf.variables import types
from crashscope.symbols.dwarf.variables.scope import VisibleVariables
from crashscope.symbols.dwarf.variables.types import Entry
from crashscope.symbols.expressions import Load, Names, Result, Sum, Value

# The C++ library's private members mean nothing to a reader, so they are left out of expressions.
# Those of smart pointers and of sequences are followed, as if the object itself were the pointer.
_LIBRARY_MEMBERS = ("_M_", "__", "_vptr")
_SMART_POINTERS = ("_M_ptr", "_M_head_impl", "_M_current", "__ptr_")
_SEQUENCES = ("_M_start", "_M_p", "__begin_")
_ACCESSORS = {"operator->": "{}", "get": "{}", "operator*": "*{}", "operator[]": "{}[...]"}
# The types of a damaged file may contain themselves.
_DEEPEST_TYPE = 24


class Term(NamedTuple):
    """An expression and its type."""

    text: str
    type: Entry = None
    # Inside a class of the C++ library, `text` stops at the object. This is the member that was
    # reached within it.
    hidden_member: str | None = None

    @property
    def is_opaque(self) -> bool:
        return self.hidden_member not in (None, *_SMART_POINTERS, *_SEQUENCES)


class Summand(NamedTuple):
    """One summand of an address."""

    value: Value
    term: Term | None
    scale: int


class Index(NamedTuple):
    text: str | None
    scale: int


def _operand(text: str) -> str:
    return f"({text})" if text.startswith("*") else text


def _subscript(index: Index | None, stride: int, constant: int) -> str:
    if index is None:
        return f"[{constant}]"
    if index.text is None or index.scale != stride:
        return "[...]"
    step = f" {constant:+}".replace("+", "+ ").replace("-", "- ") if constant else ""
    return f"[{index.text}{step}]"


class VariableNamer:
    def __init__(
        self,
        scope: VisibleVariables,
        function_at: Callable[[int], Entry],
        imported_at: Callable[[int], str | None],
    ) -> None:
        self._scope, self._function_at, self._imported_at = scope, function_at, imported_at

    def names(self, traced: Value | Load) -> Names:
        if isinstance(traced, Load):
            whole, pointer = self._place(traced)
            return Names(
                whole and whole.text, None if not pointer or pointer.is_opaque else pointer.text
            )
        if traced.register is None and isinstance(traced.origin, Result):
            function = self._function_at(traced.origin.function)
            return Names(callee=function and types.name_of(function))
        parts, offset = self._flatten(Sum(traced), 1)
        if len(parts) != 1 or parts[0].scale != 1 or parts[0].term is None:
            return Names()
        term = parts[0].term
        if offset == 0 and not types.is_pointer(term.type):
            return Names(term.text)
        inside = self._target(term, offset, None, 1)  # `user->name`, if that is an array
        if inside and inside.text.endswith("[0]") and inside.text != f"{term.text}[0]":
            return Names(inside.text.removesuffix("[0]"), term.text)
        return Names(term.text if offset == 0 else None, term.text)

    def _term(self, value: Value) -> tuple[Term, int] | None:
        """An expression, and what must be added to it to give the value."""
        held = [] if value.register is None else self._scope.in_register(value.register, value.pc)
        variable, offset = next(iter(held), (None, 0))
        named = variable and (Term(variable.name, types.type_of(variable.entry)), -offset)
        if variable and not variable.is_internal:
            return named
        if isinstance(value.origin, Load) and (place := self._place(value.origin)[0]):
            return place, 0
        if isinstance(value.origin, Result) and (
            function := self._function_at(value.origin.function)
        ):
            return self._result(function, value.origin.first_argument, value.pc) or named
        return named

    def _result(self, function: Entry, first: Value | None, pc: int) -> tuple[Term, int] | None:
        name, kind = types.name_of(function) or "", types.type_of(function)
        if name in _ACCESSORS and first:
            owner = self._place(Load(Sum(first), 1, pc))[0]
            if owner and owner.hidden_member:
                return Term(_ACCESSORS[name].format(owner.text), kind), 0
        return (Term(f"{name}()", kind), 0) if name.isidentifier() else None

    def _flatten(self, total: Sum, scale: int) -> tuple[list[Summand], int]:
        """Turns nested sums into summands and a constant. A value with a name is not split."""
        parts: list[Summand] = []
        offset = total.offset * scale
        for value, factor in ((total.base, scale), (total.scaled, scale * total.scale)):
            if value is None:
                continue
            if named := self._term(value):
                parts.append(Summand(value, named[0], factor))
                offset += named[1] * factor
            elif isinstance(value.origin, Sum):
                inner, more = self._flatten(value.origin, factor)
                parts, offset = parts + inner, offset + more
            else:
                parts.append(Summand(value, None, factor))
        return parts, offset

    def _place(self, load: Load) -> tuple[Term | None, Term | None]:
        """What is at an address, and the pointer that the address comes from."""
        parts, offset = self._flatten(load.address, 1)
        bases = [part for part in parts if part.scale == 1]
        pointers = [part for part in bases if part.term and types.is_pointer(part.term.type)]
        if not pointers and len(parts) == 1 and bases and bases[0].term:
            # An integer is used as a pointer, unless it is the index into a global array.
            pointers = [] if offset and self._scope.in_memory(None, offset, load.pc) else bases
        if len(pointers) == 1 and (pointer := pointers[0].term):
            index = _index([part for part in parts if part is not pointers[0]])
            return self._target(pointer, offset, index, load.width), pointer
        for table in bases:
            if whole := self._imported(table.value):
                index = _index([part for part in parts if part is not table])
                return self._within(whole, offset, index, load.width), None
        frames = [p for p in bases if not (p.term or p.value.origin or p.value.register is None)]
        # A local is found from a frame's register, and a global from nothing but its address.
        for base in [
            *frames,
            *([None] if offset > 0 and not any(part.term is None for part in bases) else []),
        ]:
            if found := self._scope.in_memory(base and base.value.register, offset, load.pc):
                variable, inside = found
                whole = Term(variable.name, types.type_of(variable.entry))
                index = _index([part for part in parts if part is not base])
                return self._within(whole, inside, index, load.width), None
        return None, None

    def _imported(self, value: Value) -> Term | None:
        """The global whose address a shared library has read from its global offset table."""
        if not isinstance(value.origin, Load) or any(value.origin.address[:2]):
            return None
        symbol = self._imported_at(value.origin.address.offset)
        entry = self._scope.global_named(symbol) if symbol else None
        return entry and Term(types.name_of(entry) or "", types.type_of(entry))

    def _target(self, pointer: Term, offset: int, index: Index | None, width: int) -> Term | None:
        """What lies at a pointer plus an offset and an index."""
        if pointer.is_opaque:
            return None
        kind = types.type_of(pointer.type) if types.is_pointer(pointer.type) else None
        size, text = types.size_of(kind), _operand(pointer.text)
        if types.is_reference(pointer.type):
            return self._within(Term(text, kind), offset, index, width)
        open_ended = any(not types.size_of(member.type) for member in types.members(kind))
        steps = index is not None and size and index.scale % size == 0 and not open_ended
        # An offset beyond a struct may be the next element of an array, or the rest of a larger
        # struct. It is taken for an element only with other types.
        beyond = not 0 <= offset < size and not types.is_record(kind)
        if steps or (size and not index and (beyond or pointer.hidden_member in _SEQUENCES)):
            element = Term(text + _subscript(index, size, offset // size), kind)
            return self._within(element, offset % size, None, width)
        found = self._within(Term("", kind), offset, index, width)
        if found and found.text.startswith("."):
            arrow = "." if self._scope.is_rust else "->"
            return found._replace(text=text + arrow + found.text[1:])
        if found and found.text:
            return found._replace(text=f"(*{text}){found.text}")
        return found and found._replace(text=f"*{pointer.text}")

    def _within(self, whole: Term, offset: int, index: Index | None, width: int) -> Term | None:
        """The member or element of `whole` that an access of this width begins at."""
        text, kind, hidden = whole
        for _ in range(_DEEPEST_TYPE):
            if types.is_array(kind):
                lengths, kind = types.dimensions(kind), types.type_of(kind)
                for level in range(len(lengths)):
                    stride = types.size_of(kind) * math.prod(lengths[level + 1 :])
                    if not stride:
                        return None
                    used = index if index and index.scale % stride == 0 else None
                    text += "" if hidden else _subscript(used, stride, offset // stride)
                    offset, index = offset % stride, None if used else index
                continue
            member = _member_at(kind, offset)
            if member is None or (
                not offset and width >= types.size_of(kind) > types.size_of(member.type) > 0
            ):
                break
            if member.name and (hidden or member.name.startswith(_LIBRARY_MEMBERS)):
                hidden = member.name
            text += f".{member.name}" if member.name and not hidden else ""
            kind, offset = member.type, offset - member.offset
        if index or not 0 <= offset < max(types.size_of(kind), 1):
            return None
        return Term(text, None if offset else kind, hidden)


def _member_at(kind: Entry, offset: int) -> types.Member | None:
    found = None
    for member in types.members(kind):
        size = types.size_of(member.type)
        fits = offset < member.offset + size or (not size and types.is_array(member.type))
        # An empty base class has the offset of the member after it.
        if (
            member.offset <= offset
            and fits
            and (found is None or size >= types.size_of(found.type))
        ):
            found = member
    return found


def _index(parts: list[Summand]) -> Index | None:
    """Joins the summands that are not the pointer into one index and its scale.

    Compilers multiply by adding, so that `i * 24` may arrive as `(i + i + i) * 8`.
    """
    if not parts:
        return None
    texts = {part.term and part.term.text for part in parts}
    if len(texts) == 1:
        return Index(texts.pop(), sum(part.scale for part in parts))
    return Index(None, math.gcd(*(part.scale for part in parts)))
