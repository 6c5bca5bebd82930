"""Everything that a rule may look at."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crashscope.analysis import allocations
from crashscope.analysis.allocators import Allocator, allocator_of
from crashscope.analysis.fault import Fault, find_fault
from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.instruction.model import Decoded, Wanted
from crashscope.analysis.model import Diagnosis, Frame, Frames, FramesOf, Thread
from crashscope.analysis.names import label
from crashscope.analysis.ownership import (
    above_program,
    first_program_frame,
    is_interpreter_core,
    is_libffi,
    is_program_code,
)
from crashscope.analysis.platforms import platform_of
from crashscope.dump.model import AllocationRecord, Dump, MemoryMapping, Module
from crashscope.symbols.expressions import Argument, Load, Names, Sum, Value

_RECENT = 8  # records of the crashed thread
_BINDINGS = {"_ctypes": "ctypes", "_cffi_backend": "cffi"}
_LEAVES = r"w?mem|str[nlcrsp]|stp|wcs|bcopy|bzero|pthread_mutex_"
_NEEDS_NO_GIL = (
    r"PyGILState_|PyEval_(?:Restore|Acquire)Thread|PyMem_Raw|PyThread_|_?Py_FatalError|PyOS_"
    r"|Py_(?:Initialize|PreInitialize|BytesMain|Main|RunMain|Finalize|Exit)|PyConfig_|main$|_start$"
)


class Variables(NamedTuple):
    """Questions for the code and its DWARF. They are slow, so rules ask only what they need."""

    trace: Callable[[Frame, str], Value | None]  # how a register came by its value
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
        self.exception = dump.signal.exception if dump.signal else None  # on Windows
        self.message = (dump.abort_message or "").strip() if self.signal == "SIGABRT" else ""
        self.cpu = cpu_of(dump.process)
        self.platform = platform_of(dump.process)
        self.fault: Fault | None = find_fault(dump, instruction, self.cpu)
        self.top: Frames = above_program(self.frames)
        self.culprit = first_program_frame(self.frames)
        # The frames above the innermost Python frame, and the one that called the crashed function.
        self.native = tuple(itertools.takewhile(lambda f: f.language == "native", self.frames))
        self.caller = next((frame for frame in self.frames if frame.found_by != "context"), None)
        self.sp = self.register(self.cpu and self.cpu.sp)
        self.own_records = [r for r in dump.allocations if r.thread == self.thread.id]

    @functools.cached_property
    def allocator(self) -> Allocator:
        return allocator_of(self.dump)

    @functools.cached_property
    def blocks(self) -> list[allocations.Block]:
        return allocations.blocks(self.dump.allocations, self.platform.page_size)

    @property
    def data_fault(self) -> Fault | None:
        """The fault, if it is a read or write of which something is known."""
        fault = self.fault
        return fault if fault and fault.access != "execute" and fault.address is not None else None

    @property
    def in_generated_code(self) -> bool:
        code = self.mapping("code")
        anonymous = code and not code.path and "x" in code.access
        return bool(anonymous and self.frames and self.frames[0].module is None)

    @property
    def in_longjmp(self) -> bool:
        """A stripped C library shows it by a jump with the stack pointer already replaced."""
        if not self.top or self.top[0].owner != "runtime":
            return False
        jumps = self.instruction and self.instruction.kind == "jump"
        return bool(find_frame(self.top[:1], r"_*longjmp") or (jumps and self.sp is None))

    def message_has(self, pattern: str) -> bool:
        """Searches the abort message. Most crashes have none, and compile no pattern."""
        return bool(self.message and re.search(pattern, self.message))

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
        operand = self.fault and self.fault.operand
        if not (operand and self.instruction and self.frames):
            return Names()
        here = (frame for frame in self.frames if frame.address == self.frames[0].address)
        # A library's variables mean nothing to its caller, nor Python's to an extension's author.
        from_native = self.culprit and self.culprit.module
        if all(f.owner == "runtime" or (f.owner != "program" and from_native) for f in here):
            return Names()
        return self.variables.names(self.frames[0], self.instruction.operands.index(operand))

    @property
    def register_is_pointer(self) -> bool:
        """Whether the register holds `names.pointer` itself, with no offset or index added."""
        if not (self.names.pointer and self.fault and self.fault.register):
            return False
        if self.fault.pointer == 0:
            return True
        return self.variables.names(self.frames[0], self.fault.register).whole == self.names.pointer

    @functools.cached_property
    def pointer_place(self) -> tuple[Frame, str] | None:
        """Where the program held the bad pointer: the crashed frame, or a routine's caller."""
        register = self.fault and self.fault.register
        if not (self.cpu and self.culprit and register):
            return None
        if self.culprit.address == self.frames[0].address:
            return self.frames[0], register
        if not self.top or register not in self.cpu.arguments[:2]:
            return None
        # Only these are sure to have left their arguments in place. A stripped library names none.
        routine = self.top[0]
        if routine.owner != "runtime" or (routine.function and not find_frame((routine,), _LEAVES)):
            return None
        if any(frame.address not in (routine.address, self.culprit.address) for frame in self.top):
            return None
        return self.culprit, register

    @functools.cached_property
    def pointer_origin(self) -> Sum | Load | None:
        """The sum or the read that made the bad pointer, seen through copies."""
        value = self.pointer_place and self.variables.trace(*self.pointer_place)
        while value and isinstance(value.origin, Sum) and value.origin == Sum(value.origin.base):
            value = value.origin.base
        return value.origin if value and isinstance(value.origin, Sum | Load) else None

    @functools.cached_property
    def passed(self) -> str | None:
        """What the caller calls a bad pointer that it gave to a routine such as `strlen`."""
        if self.pointer_place is None or self.pointer_place[0] is self.frames[0]:
            return None
        names = self.variables.names(*self.pointer_place)
        # A reserved name is that of a parameter in a system header.
        return None if names.callee or (names.whole or "").startswith("__") else names.whole

    @functools.cached_property
    def failed_allocation(self) -> AllocationRecord | None:
        made = (r for r in self.own_records[:_RECENT] if r.operation not in allocations.RELEASES)
        return next((record for record in made if not record.address and record.size != 0), None)

    @functools.cached_property
    def binding(self) -> str | None:
        """`ctypes` or `cffi`, if the native code that crashed was reached through one."""
        modules = ((frame.module or "").partition(".")[0] for frame in self.native)
        return next((_BINDINGS[module] for module in modules if module in _BINDINGS), None)

    @property
    def in_callback(self) -> bool:
        """C code called a closure of libffi, and the crash came before any Python code ran."""
        for frame, caller in itertools.pairwise(self.native if self.binding else ()):
            if is_program_code(frame):
                break
            if caller.owner != "interpreter" and (is_libffi(frame) or frame.module is None):
                return frame.address != 0
        return False

    @functools.cached_property
    def api_without_gil(self) -> Frame | None:
        """The interpreter's function that other code called without holding the GIL."""
        python = self.dump.python
        if not python or python.free_threaded or not python.frames_known or self.thread.gil:
            return None
        if self.thread.gil is None and python.finalizing:
            return None
        callers = itertools.dropwhile(lambda frame: frame.owner == "runtime", self.native)
        inside = list(itertools.takewhile(lambda f: is_interpreter_core(f.module), callers))
        if not inside or (self.fault and self.frames[0].owner == "runtime"):
            return None  # the interpreter lets go of the GIL around its own calls to the C library
        entry = inside[-1]
        caller = self.frames[self.frames.index(entry) + 1 :][:1]
        if not caller or caller[0].language == "python" or caller[0].owner == "runtime":
            return None
        return None if find_frame((entry,), _NEEDS_NO_GIL) else entry


Rule = Callable[[Crash], Diagnosis | None]


def find_frame(frames: Frames, pattern: str) -> Frame | None:
    """The innermost native frame whose name, without arguments, starts with a match."""
    native = (frame for frame in frames if frame.language == "native" and frame.function)
    return next((frame for frame in native if re.match(pattern, label(frame))), None)
