"""Names the native variables that hold memory, from symbol tables and DWARF."""

import re
from typing import TYPE_CHECKING

from crashscope.analysis.heap.holder_paths import Spelling
from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.model import Frame, Frames
from crashscope.analysis.names import bare_name, basename, short_module
from crashscope.analysis.ownership import is_program_code, module_owner
from crashscope.dump.holders import Holding, StackWord
from crashscope.dump.model import Dump, Module
from crashscope.pipeline.frames import StackResolver
from crashscope.pipeline.variables import ask_dwarf
from crashscope.symbols.expressions import FrameLayout, Load, Sum, Value
from crashscope.symbols.symbolizer import Symbolizer

if TYPE_CHECKING:
    from crashscope.symbols.dwarf.variables import VisibleVariables


def _without_indexes(expression: str) -> str:
    """Which element of an array it is depends on the program's data, and tells nothing."""
    return re.sub(r"\[\d+\]", "[...]", re.sub(r"(\[\d+\])+$", "", expression))


class NativeRoots:
    def __init__(self, dump: Dump, symbolizer: Symbolizer, resolver: StackResolver) -> None:
        self._dump, self._symbolizer, self._resolver = dump, symbolizer, resolver

    def name(self, holding: Holding, allocated: Frames) -> Spelling | None:
        if holding.on_stack:
            return self._local(holding.on_stack)
        module = next((each for each in self._dump.modules if each.holds(holding.variable)), None)
        if not module or module_owner(module.path) == "runtime":
            return None
        return self._global(module, holding.variable - module.bias, allocated)

    def _global(self, module: Module, address: int, allocated: Frames) -> Spelling:
        name = self._symbolizer.variable_at(module, address)
        if not name:
            place = short_module(basename(module.path))
            return Spelling(f"a global of {place}", f"A global of {place}")
        # Only DWARF knows a variable's members. The unit that fills it most likely defines it.
        own = (f for f in filter(is_program_code, allocated) if self._module_of(f) == module)
        if frame := next(own, None):
            whole = self._expression(module, frame, None, address, {}) or ""
            variable, members = re.findall(r"(\w*)(.*)", whole)[0]
            name += members * (variable == name.rpartition("::")[2])
        return Spelling(name, name)

    def _local(self, word: StackWord) -> Spelling | None:
        """A frame also has stale words and its callers' registers, so only a variable counts."""
        frames, cpu = self._resolver.frames_of(word.frame), cpu_of(self._dump.process)
        if not (frames and cpu and (module := self._module_of(frames[-1]))):
            return None
        below = {cpu.sp: word.stack_pointer, cpu.frame_pointer: word.frame_pointer}
        layout = {cpu.dwarf_registers.index(name): at for name, at in below.items() if at}
        for register, at in layout.items():
            if name := self._expression(module, frames[-1], register, at - word.word, layout):
                function = bare_name(frames[-1].function or "a function")
                return Spelling(f"{name}, a local of {function}()", name)
        return None

    def _module_of(self, frame: Frame) -> Module | None:
        return self._resolver.module_of(frame) if frame.name_origin == "dwarf" else None

    def _expression(
        self, module: Module, frame: Frame, register: int | None, offset: int, layout: FrameLayout
    ) -> str | None:
        """What a frame's code calls the word at an offset from a register, or else from 0."""
        pc = frame.offset or 0

        def find(scope: "VisibleVariables") -> str | None:
            from crashscope.symbols.dwarf.variables import VariableNamer

            base = None if register is None else Value(register, pc)
            namer = VariableNamer(scope, lambda _: None, lambda _: None)
            return namer.names(Load(Sum(base, offset=offset), 1, pc)).whole

        found = ask_dwarf(self._symbolizer, module, pc, layout, f"word {register} {offset}", find)
        return _without_indexes(found) if found else None
