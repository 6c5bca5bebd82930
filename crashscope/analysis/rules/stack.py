"""A stack that ran out, or was written over."""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.fault import PAGE
from crashscope.analysis.model import Diagnosis, Frames
from crashscope.analysis.names import describe, label, short_module
from crashscope.analysis.stacks import depth, recursion
from crashscope.analysis.wording import count, size

_FARTHEST_PROBE = 16 * PAGE  # code may touch this far below the stack pointer before moving it
_LOCALS = 128  # a function's first access to its frame is this near to the stack pointer
_LARGEST_FRAME = 1 << 30
_USUAL_STACK = 8 << 20
_CYCLE_NAMED = 6
_BUFFER_ADVICE = "Check the length of what is copied into its local arrays, by it or its callees."


def _ran_out(crash: Crash) -> bool:
    if crash.exception:
        return crash.exception == "EXCEPTION_STACK_OVERFLOW"
    fault, stack = crash.fault, crash.mapping("stack")
    sp = crash.register(crash.cpu and crash.cpu.sp)
    if crash.signal != "SIGSEGV" or not fault or fault.number is None or sp is None:
        return False
    if fault.access == "execute" or (crash.instruction and crash.instruction.kind == "return"):
        return False
    below_sp = sp - fault.number
    if stack and sp < stack.start:
        return stack.start - sp < _LARGEST_FRAME and below_sp <= PAGE and fault.number < stack.start
    if stack and "w" in stack.access:
        return fault.number < stack.start and below_sp <= _FARTHEST_PROBE
    # A huge frame has leapt the guard page, or the dump was cut short.
    return fault.access != "read" and -_LOCALS <= below_sp <= PAGE


def _cycle_text(cycle: Frames) -> str:
    telling = [f for f in cycle if f.owner == "program" or f.language == "python"] or cycle
    names = list(dict.fromkeys(label(frame) for frame in reversed(telling)))
    if not any(frame.function for frame in telling):
        return f"recursion in {short_module(telling[0].module or 'generated code')}"
    if len(names) == 1:
        return f"{names[0]} calls itself"
    shown = names if len(names) <= _CYCLE_NAMED else [*names[:_CYCLE_NAMED], "..."]
    return f"recursion through {' -> '.join(shown)}"


def stack_overflow(crash: Crash) -> Diagnosis | None:
    if not _ran_out(crash):
        return None
    stack, cycle = crash.mapping("stack"), recursion(crash.frames)
    room = f" of {size(stack.end - stack.start)}" if stack and "w" in stack.access else ""
    frames = ("" if crash.thread.end == "root" else "at least ") + count(
        depth(crash.frames), "frame"
    )
    main = crash.thread.id == crash.dump.process.pid
    thread_option = "threading.stack_size()" if crash.dump.python else "pthread_attr_setstacksize"
    enlarge = f"enlarge the stack with `{'ulimit -s' if main else thread_option}`"
    if crash.dump.process.os == "windows":
        option = "a thread after `threading.stack_size()`" if crash.dump.python else "`-Wl,--stack`"
        enlarge = f"get a larger stack with {option}"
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
    in_python = any(frame.language == "python" for frame in cycle)
    return Diagnosis(
        "stack-overflow",
        f"stack overflow: {_cycle_text(cycle)}",
        (f"The thread's stack{room} ran out at a depth of {frames}.",),
        "certain",
        say.sentences(
            "Look for data that contains itself, or a missing end to the recursion.",
            f"If the depth is intended, {enlarge}.",
            "A lower `sys.setrecursionlimit` turns this into a RecursionError."
            if in_python
            else None,
        ),
    )


def stack_protector(crash: Crash) -> Diagnosis | None:
    if "stack smashing detected" not in crash.message and not find_frame(
        crash.top, "__stack_chk_f"
    ):
        return None
    owner = describe(crash.culprit) if crash.culprit else "a function"
    return Diagnosis(
        "stack-smash",
        f"a local buffer of {label(crash.culprit) if crash.culprit else owner} was overrun",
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
    if stack := crash.mapping("stack"):
        return 0 <= address - stack.end < PAGE
    sp = crash.register(crash.cpu and crash.cpu.sp)
    return sp is not None and address % PAGE == 0 and 0 < address - sp < _USUAL_STACK


def _smash_evidence(crash: Crash) -> str | None:
    fault = crash.fault
    if crash.instruction and crash.instruction.kind == "authenticate":
        return f"`{crash.instruction.text}` found that a signed return address has been changed."
    if fault is None:
        return None
    if crash.instruction and crash.instruction.kind == "return":
        return "The `ret` instruction found no valid address to return to."
    # After a call the return address is where the call left it. After a return, none is.
    caller = next((frame for frame in crash.frames if frame.found_by != "context"), None)
    if fault.access == "execute" and not fault.worked_out and crash.dump.complete:
        lost = not caller or caller.address is None or caller.found_by in ("scan", "frame-pointer")
        return "The CPU went where there is no code, and no call took it there." if lost else None
    if fault.access == "write" and fault.number is not None and _above_stack(crash, fault.number):
        return "The write ran over every frame, and off the top of the stack."
    native = [frame for frame in crash.frames if frame.language == "native" and not frame.inlined]
    if fault.address in ("text", "data") and any(frame.address is None for frame in native[1:3]):
        return "The pointer is garbage, and so is a return address beside it on the stack."
    return None


def smashed_return(crash: Crash) -> Diagnosis | None:
    why = _smash_evidence(crash)
    if why is None:
        return None
    known = crash.culprit and crash.culprit.found_by != "scan"
    return Diagnosis(
        "stack-smash",
        "the stack has been overwritten, probably by the overrun of a local buffer",
        (why,),
        "likely",
        say.sentences(
            f"Start at {describe(crash.culprit)}. {_BUFFER_ADVICE}"
            if crash.culprit and known
            else None,
            "A build with `-fstack-protector-strong` stops at the function that owns the buffer.",
        ),
    )
