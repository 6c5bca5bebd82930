"""Everything that a rule may look at."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crashscope.analysis import allocations
from crashscope.analysis.fault import Fault, find_fault
from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.instruction.model import Decoded, Wanted
from crashscope.analysis.model import Diagnosis, Frame, Frames, FramesOf, Thread
from crashscope.analysis.names import label
from crashscope.analysis.ownership import above_program, first_program_frame
from crashscope.dump.model import Dump, MemoryMapping, Module
from crashscope.symbols.expressions import Argument, Names


class Variables(NamedTuple):
    """Questions for the debug information. They are slow, so rules ask only what they will say."""

    # Of a register or operand at a native frame of the crashed thread.
    names: Callable[[Frame, Wanted], Names] = lambda frame, wanted: Names()
    arguments: Callable[[Frame], Sequence[Argument]] = lambda frame: ()


class Crash:
    def __init__(
        self,
        dump: Dump,
        threads: Sequence[Thread],
        frames_of: FramesOf,
        instruction: Decoded | None,
        variables: Variables,
    ) -> None:
        self.dump = dump
        self.threads = threads
        self.thread = threads[0] if threads else Thread(0, "", False, ())
        self.frames = self.thread.frames
        self.frames_of = frames_of
        self.instruction = instruction
        self.variables = variables
        self.signal = dump.signal.name if dump.signal else None
        self.message = (dump.abort_message or "").strip() if self.signal == "SIGABRT" else ""
        self.cpu = cpu_of(dump.process.arch)
        self.fault: Fault | None = find_fault(dump, instruction, self.cpu)
        self.top: Frames = above_program(self.frames)
        self.culprit = first_program_frame(self.frames)

    @functools.cached_property
    def blocks(self) -> list[allocations.Block]:
        return allocations.blocks(self.dump.allocations)

    def mapping(self, role: str) -> MemoryMapping | None:
        return next((mapping for mapping in self.dump.mappings if mapping.role == role), None)

    def module_at(self, address: int) -> Module | None:
        """A loaded module before an unloaded one whose place it took."""
        holding = [module for module in self.dump.modules if module.start <= address < module.end]
        return min(holding, key=lambda module: module.unloaded, default=None)

    def register(self, name: str | None) -> int | None:
        value = self.dump.registers.get(name or "")
        return value if isinstance(value, int) else None

    def signed(self, value: int) -> int:
        return self.cpu.signed(value) if self.cpu else value

    @functools.cached_property
    def names(self) -> Names:
        """What the source calls the memory that could not be accessed, and the pointer to it."""
        if not (self.fault and self.fault.operand and self.instruction and self.frames):
            return Names()
        return self.variables.names(
            self.frames[0], self.instruction.operands.index(self.fault.operand)
        )


Rule = Callable[[Crash], Diagnosis | None]


def find_frame(frames: Frames, pattern: str) -> Frame | None:
    """The innermost native frame whose name, without arguments, starts with a match."""
    native = (frame for frame in frames if frame.language == "native" and frame.function)
    return next((frame for frame in native if re.match(pattern, label(frame))), None)
