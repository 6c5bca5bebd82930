"""Names for what registers and memory hold at one instruction, from DWARF locations and types."""

from crashscope.symbols.dwarf.variables.naming import VariableNamer
from crashscope.symbols.dwarf.variables.scope import VisibleVariables

__all__ = ["VariableNamer", "VisibleVariables"]
