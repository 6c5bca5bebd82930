"""Asks DWARF about variables. The answers are cached, since pyelftools is slow."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from crashscope.dump.model import Module
from crashscope.symbols.expressions import FrameLayout, UnreadableError
from crashscope.symbols.symbolizer import Symbolizer

if TYPE_CHECKING:
    from crashscope.symbols.dwarf.variables import VisibleVariables


def ask_dwarf(
    symbolizer: Symbolizer,
    module: Module,
    address: int,
    layout: FrameLayout,
    question: str,
    find: "Callable[[VisibleVariables], Any]",
) -> Any:
    """What `find` says of the variables that are visible at an address; None if none can be read.

    `question` must hold all that the answer depends on, besides the address and the layout.
    """

    def compute() -> Any:
        from crashscope.symbols.dwarf.entries import reading_entries
        from crashscope.symbols.dwarf.variables import VisibleVariables

        with reading_entries():
            functions = symbolizer.entries(module, address)
            return find(VisibleVariables(functions, address, layout)) if functions else None

    try:
        return symbolizer.cached(module, "variables", f"{address} {layout} {question}", compute)
    except (UnreadableError, OSError):
        return None  # nothing is cached, so the next report tries again
