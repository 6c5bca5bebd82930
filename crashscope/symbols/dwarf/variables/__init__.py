"""Names for what registers and memory hold at one instruction, from DWARF locations and types."""

from crashscope.symbols.dwarf.variables.naming import Namer
from crashscope.symbols.dwarf.variables.scope import Scope

__all__ = ["Namer", "Scope"]
