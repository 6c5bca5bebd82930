"""Rules for a stack that ran out (an overflow) or was overwritten (a smash).

Stacks grow downwards. An overflow faults below the stack, and the overrun of a local buffer runs
upwards, over the return addresses.
"""

import itertools
import re

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import block_at
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.fault import NEARBY, Fault
from crashscope.analysis.model import Diagnosis, Frames
from crashscope.analysis.names import describe, label, short_module
from crashscope.analysis.stacks import depth, recursion
from crashscope.analysis.wording import count, size

# Code may touch this many bytes below the stack pointer before it moves that pointer.
_FARTHEST_PROBE = 64 << 10
# A function's first access to its new frame is at most this far above the stack pointer.
_FIRST_LOCALS = 128
# A stack pointer farther than this below the stack is more likely garbage than a huge frame.
_LARGEST_FRAME = 1 << 30
# The `si_code` of a fault at an address that is not mapped.
_SEGV_MAPERR = 1
# The default size of a stack under glibc, and so the farthest that an overrun can run within one.
_USUAL_STACK = 8 << 20
_LONGEST_CYCLE_TEXT = 100
_BUFFER_ADVICE = "Check the length of what is copied into its local arrays, by it or its callees."


def _callers_intact(crash: Crash) -> bool:
    """Whether the whole stack could be unwound.

    An overrun destroys return addresses, and a frame that is merely too large does not.
    """
    return crash.thread.end == "root" and all(frame.found_by != "scan" for frame in crash.frames)


def _frame_skipped_guard(crash: Crash, fault: Fault) -> bool:
    """Whether a huge frame has put the stack pointer beyond the guard page, in a gap or in other
    memory.
    """
    if not _callers_intact(crash):
        return False
    stack, sp, frame_top = crash.mapping("stack"), crash.sp, crash.register("cfa")
    if sp is None:  # withheld for being far from any mapping
        return bool(crash.dump.registers) and not fault.is_derived
    if fault.number is None:
        return False
    if frame_top and sp <= fault.number < frame_top:
        return True
    # A callee has filled the buffer up to the end of the mapping that it happened to start in.
    foreign = stack and stack.path != "[stack]" and crash.thread.id != crash.dump.process.pid
    return bool(foreign) and fault.access == "write" and _above_stack(crash, fault.number)


def _in_guard_region(crash: Crash) -> bool:
    """Whether the fault is in a guard page that lies inside the stack's own mapping.

    Since glibc 2.42 the stacks of several threads may share one writable mapping, with their guard
    pages inside it. Nothing else there faults as if it were unmapped.
    """
    stack, address = crash.mapping("stack"), crash.fault and crash.fault.number
    unmapped = crash.dump.signal and crash.dump.signal.code == _SEGV_MAPERR
    return bool(unmapped and stack and address and stack.start <= address < stack.end)


def _ran_out(crash: Crash) -> bool:
    """Whether the fault is a stack overflow.

    Windows says so itself. On Linux it shows as an access near the stack pointer that is not in the
    stack.
    """
    if crash.exception:
        return crash.exception == "EXCEPTION_STACK_OVERFLOW"
    fault, stack, sp = crash.fault, crash.mapping("stack"), crash.sp
    if crash.signal != "SIGSEGV" or not fault:
        return False
    if fault.access == "execute" or (crash.instruction and crash.instruction.kind == "return"):
        return False
    if _frame_skipped_guard(crash, fault):
        return True
    if fault.number is None or sp is None:
        return False
    below_sp = sp - fault.number
    block = block_at(crash.blocks, sp)
    if block and block.freed and len({frame.address for frame in crash.frames}) == 1:
        return False  # this is a coroutine's stack that was freed, and not one that is full
    if stack and sp < stack.start:
        near = stack.start - sp < _LARGEST_FRAME or _callers_intact(crash)
        return near and below_sp <= NEARBY and fault.number < stack.start
    if _in_guard_region(crash):
        page = crash.platform.page_size
        return -_FIRST_LOCALS <= below_sp <= _FARTHEST_PROBE or sp // page == fault.number // page
    if stack and "w" in stack.access:
        return fault.number < stack.start and below_sp <= _FARTHEST_PROBE
    # A huge frame has leapt the guard page, or the dump was cut short.
    return fault.access != "read" and -_FIRST_LOCALS <= below_sp <= NEARBY


def _cycle_text(cycle: Frames, frames: Frames) -> str:
    """Names the functions of the recursion in the order of their first calls, because where in the
    cycle the stack runs out is chance.
    """
    significant = [f for f in cycle if f.owner == "program" or f.language == "python"] or cycle
    if not any(frame.function for frame in significant):
        return f"recursion in {short_module(significant[0].module or 'generated code')}"
    members = set(map(label, significant))
    names = [name for name in dict.fromkeys(map(label, reversed(frames))) if name in members]
    if len(names) == 1:
        return f"{names[0]} calls itself"
    lengths = itertools.accumulate(len(f"{name} -> ") for name in names)
    fitting = max(1, sum(length <= _LONGEST_CYCLE_TEXT for length in lengths))
    return f"recursion through {' -> '.join(names[:fitting] + ['...'] * (fitting < len(names)))}"


def _how_to_enlarge(crash: Crash) -> str:
    platform, is_main = crash.platform, crash.thread.id == crash.dump.process.pid
    if crash.dump.python:
        return platform.larger_python_main_stack if is_main else platform.larger_python_thread_stack
    return platform.larger_main_stack if is_main else platform.larger_thread_stack


def stack_overflow(crash: Crash) -> Diagnosis | None:
    if not _ran_out(crash):
        return None
    stack, cycle = crash.mapping("stack"), recursion(crash.frames)
    room = ""
    # After a leap over the guard page, the nearest mapping need not be the stack.
    near = stack and abs(stack.start - (crash.sp or 0)) <= _FARTHEST_PROBE
    if stack and near and "w" in stack.access and not _in_guard_region(crash):
        room = f" of {size(stack.end - stack.start)}"
    frames = ("" if crash.thread.end == "root" else "at least ") + count(
        depth(crash.frames), "frame"
    )
    enlarge = _how_to_enlarge(crash)
    if not cycle and crash.thread.end != "root":
        why = f"The thread's stack{room} ran out. Too few of its frames are known to tell why."
        advice = f"Look for endless recursion or a large local array, or {enlarge}."
        return Diagnosis("stack-overflow", "stack overflow", (why,), "certain", (advice,))
    if not cycle:
        return Diagnosis(
            "stack-overflow",
            "stack overflow without recursion",
            (f"The stack ran out after only {frames}, so a local array or `alloca` is too large.",),
            "certain",
            (f"Move large buffers to the heap, or {enlarge}.",),
        )
    # The interpreter's own recursion counts against Python's limit too.
    in_python = any(frame.language == "python" or frame.owner == "interpreter" for frame in cycle)
    return Diagnosis(
        "stack-overflow",
        f"stack overflow: {_cycle_text(cycle, crash.frames)}",
        say.sentences(
            f"The thread's stack{room} ran out at a depth of {frames}.",
            "The innermost frame is in a hook of crashscope, which only needed the last few bytes."
            if re.match(r"(?:lib)?crashscope\.", crash.frames[0].module or "")
            else None,
        ),
        "certain",
        say.sentences(
            "Look for data that contains itself or is deeply nested, or a recursion with no end.",
            f"If the depth is intended, {enlarge}.",
            "If `sys.setrecursionlimit` was raised, lower it to get a RecursionError."
            if in_python
            else None,
        ),
    )


def stack_protector(crash: Crash) -> Diagnosis | None:
    if "stack smashing detected" not in crash.message and not find_frame(
        crash.library_frames, "__stack_chk_f"
    ):
        return None
    owner = describe(crash.program_frame) if crash.program_frame else "a function"
    name = label(crash.program_frame) if crash.program_frame else owner
    return Diagnosis(
        "stack-smash",
        f"a local buffer of {name} was overrun",
        say.sentences(
            f"As {owner} returned, the stack protector found its guard value overwritten.",
            "Its callers were overwritten too, so the stack below it is lost."
            if crash.thread.end == "lost"
            else None,
        ),
        "certain",
        (_BUFFER_ADVICE,),
    )


def _above_stack(crash: Crash, address: int) -> bool:
    """Whether a write ran upwards until it met the end of the stack."""
    stack, starts_page = crash.mapping("stack"), address % crash.platform.page_size == 0
    if stack and 0 <= address - stack.end < NEARBY:
        return True
    if _in_guard_region(crash) and starts_page and address > (crash.sp or address):
        return True  # the guard of the next stack
    # Other memory may adjoin a thread's stack, and then the write goes on to the end of that.
    if stack and (stack.path == "[stack]" or crash.thread.end != "lost" or not crash.program_frame):
        return False
    return crash.sp is not None and starts_page and 0 < address - crash.sp < _USUAL_STACK


def _lost_its_frame(crash: Crash, fault: Fault) -> bool:
    """Whether the frame pointer is garbage: the function faulted on its own frame, and the unwind
    tables could not find that frame either.
    """
    if not (crash.cpu and crash.program_frame and crash.program_frame.found_by == "context"):
        return False
    unwound = crash.register("cfa") or (crash.caller and crash.caller.found_by != "scan")
    if unwound or not crash.dump.complete:
        return False
    popped = crash.instruction and crash.instruction.text.startswith(("leave", "pop"))
    return bool(popped) or fault.register == crash.cpu.frame_pointer


def _smash_evidence(crash: Crash) -> str | None:
    """The sentence that shows an overwritten stack, in a program without the stack protector."""
    fault = crash.fault
    if crash.instruction and crash.instruction.kind == "authenticate":
        return f"`{crash.instruction.text}` found that a signed return address has been changed."
    if fault is None or crash.in_longjmp:
        return None
    if crash.instruction and crash.instruction.kind == "return":
        return "The `ret` instruction found no valid address to return to."
    # A call to a bad address leaves a return address on the stack. A return to one leaves none.
    caller = crash.caller
    if fault.access == "execute" and not fault.is_derived and crash.dump.complete:
        lost = not caller or caller.address is None or caller.found_by in ("scan", "frame-pointer")
        return "The CPU went where there is no code, and no call took it there." if lost else None
    if fault.access == "write" and fault.number is not None and _above_stack(crash, fault.number):
        return "The write ran over every frame, and off the top of the stack."
    if _lost_its_frame(crash, fault):
        return "The frame pointer that a callee saved and restored has been overwritten."
    native = [frame for frame in crash.frames if frame.language == "native" and not frame.inlined]
    if fault.address in ("text", "data") and any(frame.address is None for frame in native[1:3]):
        return "The pointer is garbage, and so is a return address beside it on the stack."
    return None


def smashed_return(crash: Crash) -> Diagnosis | None:
    why = _smash_evidence(crash)
    if why is None:
        return None
    known = crash.program_frame and crash.program_frame.found_by != "scan"
    return Diagnosis(
        "stack-smash",
        "the stack has been overwritten, probably by the overrun of a local buffer",
        (why,),
        "likely",
        say.sentences(
            f"Start at {describe(crash.program_frame)}. {_BUFFER_ADVICE}"
            if crash.program_frame and known
            else None,
            "A build with `-fstack-protector-strong` stops at the function that owns the buffer.",
        ),
    )
