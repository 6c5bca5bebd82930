"""`Crash`: all that a rule may look at, and the facts that several rules derive from it."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crashscope.analysis import allocations
from crashscope.analysis.allocators import Allocator, allocator_of
from crashscope.analysis.fault import Fault, find_fault
from crashscope.analysis.frame import native_top
from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.instruction.model import Decoded, TraceTarget
from crashscope.analysis.model import Diagnosis, Frame, Frames, FramesOf, Thread
from crashscope.analysis.names import basename, label
from crashscope.analysis.ownership import (
    first_program_frame,
    is_interpreter_core,
    is_libffi,
    is_program_code,
    library_frames,
)
from crashscope.analysis.platforms import platform_of
from crashscope.analysis.reason import TextsAt, find_reason
from crashscope.dump.model import AllocationRecord, Dump, MemoryMapping, Module
from crashscope.symbols.expressions import Argument, Load, Names, Sum, Value

# A failed allocation is related to the crash only if the thread has done little since.
_RECENT_RECORDS = 8
# A runtime that is stripped or inlined may pass for the program's own code, so searches go this
# many frames beyond the library frames.
_UNRECOGNISED_RUNTIME_FRAMES = 3
_BINDINGS = {"_ctypes": "ctypes", "_cffi_backend": "cffi"}
# C library routines that use their pointer arguments in the registers in which they arrived.
LEAF_ROUTINES = r"w?mem|str[nlcrsp]|stp|wcs|bcopy|bzero|pthread_mutex_"
# The parts of Python's C API that may be called without the GIL.
_NEEDS_NO_GIL = (
    r"PyGILState_|PyEval_(?:Restore|Acquire)Thread|PyMem_Raw|PyThread_|_?Py_FatalError|PyOS_"
    r"|Py_(?:Initialize|PreInitialize|BytesMain|Main|RunMain|Finalize|Exit)|PyConfig_|main$|_start$"
)


class Variables(NamedTuple):
    """Looks into the machine code and its DWARF. That is slow, so rules ask only what they need."""

    # How a register came by its value, at a native frame of the crashed thread.
    trace: Callable[[Frame, str], Value | None]
    # What the source calls a register or a memory operand there.
    names: Callable[[Frame, TraceTarget], Names] = lambda frame, wanted: Names()
    arguments: Callable[[Frame], Sequence[Argument]] = lambda frame: ()
    texts: TextsAt = lambda frame: ((), False)
    # Whether the file of a frame's module has this text in it.
    holds: Callable[[Frame, str], bool] = lambda frame, text: False


class Crash:
    """A dump of a crash or a hang, with its stacks resolved.

    `threads` starts with the thread that the report is about.
    """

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
        # The innermost frames, up to the first that is Python or the program's own native code.
        self.library_frames: Frames = library_frames(self.frames)
        self.innermost = self.frames[: len(self.library_frames) + _UNRECOGNISED_RUNTIME_FRAMES]
        # The innermost frame of the program's own code, native or Python.
        self.program_frame = first_program_frame(self.frames)
        self.native = native_top(self.frames)
        # The caller of the function that crashed. Inlined calls do not count.
        self.caller = next((frame for frame in self.frames if frame.found_by != "context"), None)
        self.sp = self.register(self.cpu and self.cpu.sp)
        self.thread_records = [r for r in dump.allocations if r.thread == self.thread.id]

    @functools.cached_property
    def allocator(self) -> Allocator:
        return allocator_of(self.dump)

    @functools.cached_property
    def blocks(self) -> list[allocations.Block]:
        return allocations.blocks(self.dump.allocations, self.platform.page_size)

    @functools.cached_property
    def module_names(self) -> list[str]:
        """The file names of the loaded modules. One may occur under its link's name too."""
        loaded = (basename(module.path) for module in self.dump.modules if not module.unloaded)
        return list(dict.fromkeys([*loaded, *self.dump.other_modules]))

    @functools.cached_property
    def reason(self) -> str:
        """The constant text of what the code printed as it ended the program, if it is known."""
        return find_reason(self.frames, self.variables.texts) if self.ended_itself else ""

    @property
    def ended_itself(self) -> bool:
        return self.signal in ("SIGABRT", "SIGILL", "SIGTRAP")

    @property
    def was_ended_by_python(self) -> bool:
        """Whether the thread aborted because Python, which is shutting down, made it exit.

        `pthread_exit` unwinds the stack as an exception does, but one that has no type. If it has
        run some destructors on its way, it is no longer on the stack itself.
        """
        python = self.dump.python
        if self.signal != "SIGABRT" or not (python and python.finalizing):
            return False
        if self.thread.id == self.dump.process.pid or self.dump.exception:
            return False
        leaving = r"_*pthread_exit|PyThread_exit_thread|_Unwind_ForcedUnwind|std::terminate"
        return bool(find_frame(self.native, leaving) or "not rethrown" in self.message)

    @property
    def data_fault(self) -> Fault | None:
        """The fault, if it is a read or a write and something is known of its address."""
        fault = self.fault
        return fault if fault and fault.access != "execute" and fault.address is not None else None

    @property
    def in_generated_code(self) -> bool:
        """Whether the thread was running executable memory that no file backs, as a JIT makes."""
        code = self.mapping("code")
        anonymous = code and not code.path and "x" in code.access
        return bool(anonymous and self.frames and self.frames[0].module is None)

    @property
    def in_longjmp(self) -> bool:
        """Whether `longjmp` crashed.

        In a stripped C library it has no name, and is recognised as a jump that comes after the
        stack pointer was replaced with garbage.
        """
        if not self.library_frames or self.library_frames[0].owner != "runtime":
            return False
        jumps = self.instruction and self.instruction.kind == "jump"
        return bool(
            find_frame(self.library_frames[:1], r"_*longjmp") or (jumps and self.sp is None)
        )

    def message_has(self, pattern: str) -> bool:
        """Searches the abort message. Most crashes have none, and compile no pattern."""
        return bool(self.message and re.search(pattern, self.message))

    def mapping(self, role: str) -> MemoryMapping | None:
        """The mapping with this role. docs/dump-format.md lists the roles."""
        return next((mapping for mapping in self.dump.mappings if mapping.role == role), None)

    def module_at(self, address: int) -> Module | None:
        """A loaded module is preferred to an unloaded one whose addresses it took over."""
        holding = [module for module in self.dump.modules if module.holds(address)]
        return min(holding, key=lambda module: module.unloaded, default=None)

    def register(self, name: str | None) -> int | None:
        """None if the dump lacks the register, or withholds its value."""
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
        # A runtime's variables mean nothing to its caller, and the interpreter's mean nothing to
        # the author of an extension. They are named only when no native code of the program is
        # involved.
        from_native = self.program_frame and self.program_frame.module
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
    def pointer_holder(self) -> tuple[Frame, str] | None:
        """The frame and the register in which the program's own code held the bad pointer.

        That is the crashed frame itself, or the direct caller of a routine such as `strlen`.
        """
        register = self.fault and self.fault.register
        if not (self.cpu and self.program_frame and register):
            return None
        if self.program_frame.address == self.frames[0].address:
            return self.frames[0], register
        if not self.library_frames or register not in self.cpu.arguments[:2]:
            return None
        # Only leaf routines are sure to have left their arguments in place. A stripped C library
        # does not name the variants that it picks for the CPU, so a nameless routine counts as one.
        routine = self.library_frames[0]
        if routine.owner != "runtime" or (
            routine.function and not find_frame((routine,), LEAF_ROUTINES)
        ):
            return None
        if any(
            frame.address not in (routine.address, self.program_frame.address)
            for frame in self.library_frames
        ):
            return None
        return self.program_frame, register

    @functools.cached_property
    def pointer_origin(self) -> Sum | Load | None:
        """The addition or the load that produced the bad pointer, ignoring plain copies."""
        value = self.pointer_holder and self.variables.trace(*self.pointer_holder)
        while value and isinstance(value.origin, Sum) and value.origin == Sum(value.origin.base):
            value = value.origin.base
        return value.origin if value and isinstance(value.origin, Sum | Load) else None

    @functools.cached_property
    def passed(self) -> str | None:
        """What the caller calls a bad pointer that it gave to a routine such as `strlen`."""
        if self.pointer_holder is None or self.pointer_holder[0] is self.frames[0]:
            return None
        names = self.variables.names(*self.pointer_holder)
        # After a tail call the register belongs to another function. A name that starts with `__`
        # is that of a parameter in a system header.
        return None if names.callee or (names.whole or "").startswith("__") else names.whole

    @functools.cached_property
    def failed_allocation(self) -> AllocationRecord | None:
        """A recent allocation of this thread that returned NULL. One of zero bytes may do so
        freely.
        """
        made = (
            r
            for r in self.thread_records[:_RECENT_RECORDS]
            if r.operation not in allocations.RELEASE_OPERATIONS
        )
        return next((record for record in made if not record.address and record.size != 0), None)

    @functools.cached_property
    def binding(self) -> str | None:
        """`ctypes` or `cffi`, if the native code that crashed was reached through one."""
        modules = ((frame.module or "").partition(".")[0] for frame in self.native)
        return next((_BINDINGS[module] for module in modules if module in _BINDINGS), None)

    @property
    def in_callback(self) -> bool:
        """Whether C code called a ctypes or cffi callback, and it crashed before any Python ran.

        Such a callback is a libffi closure: a stub of generated code that leads into libffi.
        """
        for frame, caller in itertools.pairwise(self.native if self.binding else ()):
            if is_program_code(frame):
                break
            if caller.owner != "interpreter" and (is_libffi(frame) or frame.module is None):
                return frame.address != 0
        return False

    @functools.cached_property
    def python_api_without_gil(self) -> Frame | None:
        """The function of Python's C API that other code called without holding the GIL."""
        python = self.dump.python
        if not python or python.free_threaded or not python.frames_known or self.thread.gil:
            return None
        # During shutdown threads lose their Python state, and then nothing can be told.
        if self.thread.gil is None and python.finalizing:
            return None
        callers = itertools.dropwhile(lambda frame: frame.owner == "runtime", self.native)
        inside = list(itertools.takewhile(lambda f: is_interpreter_core(f.module), callers))
        if not inside or (self.fault and self.frames[0].owner == "runtime"):
            return None  # the interpreter releases the GIL around its own calls of the C library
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
