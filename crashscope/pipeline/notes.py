"""Writes the notes on missing symbols, for the modules whose frames a report shows."""

from collections.abc import Iterable

from crashscope.analysis.model import Frame
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import is_interpreter_core, module_owner
from crashscope.analysis.wording import count
from crashscope.dump.model import Module
from crashscope.symbols.symbolizer import Symbolizer

# How many modules a note names before it only counts the rest.
_NAMED = 6


def _listed(modules: list[Module]) -> str:
    names = ", ".join(basename(module.path) for module in modules[:_NAMED])
    return names + (
        f" and {count(len(modules) - _NAMED, 'other')}" if len(modules) > _NAMED else ""
    )


def symbol_notes(frames: Iterable[tuple[Frame, Module]], symbolizer: Symbolizer) -> list[str]:
    """Gives each piece of advice once, however many modules it applies to.

    Nearly every stack passes through a stripped system library, so one gets a note only if it is
    the interpreter or holds the innermost frame, and lacks a name there.
    """
    matters: dict[Module, bool] = {}
    for frame, module in frames:
        central = frame.found_by == "context" or is_interpreter_core(frame.module)
        matters[module] = matters.get(module, False) or (central and frame.function is None)
    notes: list[str] = []
    stripped: list[Module] = []
    system: list[Module] = []
    for module, lacks_names in matters.items():
        files = symbolizer.files(module)
        if module_owner(module.path) != "program" and files.notes:
            system += [module] * lacks_names
        elif files.binary and files.notes:
            notes += () if stripped else symbolizer.notes(module)
            stripped.append(module)
        else:
            notes += symbolizer.notes(module)
    if stripped[1:]:
        notes.append(f"Also without debug information: {_listed(stripped[1:])}.")
    if system:
        notes += symbolizer.notes(system[0])
    if system[1:]:
        notes.append(f"Some frames of {_listed(system[1:])} have no names for want of symbols too.")
    return notes
