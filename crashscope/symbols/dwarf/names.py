"""The names of functions: demangled, qualified, and public where they have a public alias."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from crashscope.symbols.demangle import MANGLED, function_name
from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.nesting import Nesting
from crashscope.symbols.dwarf.scopes import Scope
from crashscope.symbols.dwarf.table import NO_SCOPE
from crashscope.symbols.dwarf.units import Unit

SymbolsAt = Callable[[int], Sequence[str]]  # the symbols that start at an address, the best first

# References between entries, and functions within functions, may loop in a damaged file.
LONGEST_CHAIN = 16
# glibc's internal names, for which a public alias may exist.
INTERNAL_PREFIXES = ("__", "_IO_")
HIDDEN_ALIAS_PREFIX = "__GI_"


class Declaration(NamedTuple):
    name: str | None
    demangled: str | None
    unit: Unit  # with `position`, the entry that stands in the function's class or namespace
    position: int


class FunctionNames:
    def __init__(self, symbols_at: SymbolsAt) -> None:
        self._symbols_at = symbols_at
        self._nesting = cache(Nesting)
        self._qualified = cache(self._read_qualified)

    def of(self, unit: Unit, scope: Scope) -> str | None:
        if scope.caller == NO_SCOPE:
            return self._of_function(unit, scope)
        # Many inlined calls share one origin, and so one name.
        origin = unit.reference(scope.abbreviation, scope.values, dw.AT_ABSTRACT_ORIGIN)
        return self._qualified(*(origin or (unit, scope.position)), 0)

    def _of_function(self, unit: Unit, scope: Scope) -> str | None:
        """A function that was not inlined has symbols too, which may know a better name."""
        name, demangled, declared_in, _ = _declaration(unit, scope.position)
        if demangled or not name:
            return demangled
        start = scope.ranges[0][0]
        if name.startswith(INTERNAL_PREFIXES) and (alias := self._public_alias(name, start)):
            return alias
        if not declared_in.has_plain_names:
            # gcc gives static functions no linkage name, and -gline-tables-only gives none at all.
            # A symbol must hold the name, for linkers merge functions that have the same code.
            for symbol in map(function_name, self._symbols_at(start)):
                if symbol == name or (name.partition("<")[0] in symbol and "(" in symbol):
                    return symbol
        return self._qualified(unit, scope.position, 0)

    def _public_alias(self, name: str, address: int) -> str | None:
        """glibc defines `malloc` as `__libc_malloc`, and `fclose` as `_IO_new_fclose`."""
        for symbol in map(function_name, self._symbols_at(address)):
            if symbol.lstrip("_") in name:
                return symbol
        return None

    def _read_qualified(self, unit: Unit, position: int, depth: int) -> str | None:
        name, demangled, unit, position = _declaration(unit, position)
        if demangled or not name:
            return demangled
        if unit.has_plain_names or depth > LONGEST_CHAIN:
            return name.removeprefix(HIDDEN_ALIAS_PREFIX)
        parts = [name]
        for ancestor in reversed(self._nesting(unit).ancestors(position)):
            abbreviation, values, _ = unit.entry(ancestor)
            own_name = unit.string(abbreviation, values, dw.AT_NAME)
            if own_name is None and dw.AT_NAME in values:  # it is in a file that is missing
                return name
            if abbreviation.tag in dw.NAMESPACE_TAGS:
                parts.append(own_name or "(anonymous namespace)")
            elif abbreviation.tag not in dw.BLOCK_TAGS:
                if outer := self._qualified(unit, ancestor, depth + 1):
                    parts.append(outer)
                    break
                parts.append("{lambda}" if parts[-1].startswith("operator()") else "{unnamed}")
        return "::".join(reversed(parts))


def _declaration(unit: Unit, position: int) -> Declaration:
    """Follows an entry to its abstract origin and its specification, gathering names."""
    name = None
    for _ in range(LONGEST_CHAIN):
        layout, values, _ = unit.entry(position)
        name = name or unit.string(layout, values, dw.AT_NAME)
        attribute = dw.AT_LINKAGE_NAME if dw.AT_LINKAGE_NAME in values else dw.AT_MIPS_LINKAGE_NAME
        linkage = unit.string(layout, values, attribute)
        # In C a linkage name is an assembler label such as `__GI_abort`, and the plain one better.
        readable = function_name(linkage) if linkage and linkage.startswith(MANGLED) else None
        if readable and not readable.startswith(MANGLED):
            return Declaration(name, readable, unit, position)
        attribute = (
            dw.AT_ABSTRACT_ORIGIN if dw.AT_ABSTRACT_ORIGIN in values else dw.AT_SPECIFICATION
        )
        if not (target := unit.reference(layout, values, attribute)):
            return Declaration(name or linkage, None, unit, position)
        unit, position = target
    return Declaration(name, None, unit, position)
