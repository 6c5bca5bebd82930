"""Facts that bear on a crash whatever its cause, such as a missing GIL or a shutdown.

After a rule has named the cause, each function in `CIRCUMSTANCES` may add evidence or advice. None
of them changes the cause, so the signature does not depend on them.
"""

import re
from collections.abc import Callable

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import block_at
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Cause, Diagnosis
from crashscope.analysis.names import basename, label
from crashscope.analysis.ownership import is_interpreter_core
from crashscope.analysis.rules.hang.activity import JOINS_AT_EXIT, passes_through
from crashscope.analysis.wording import size
from crashscope.symbols.expressions import Argument

# Functions of CPython's garbage collector, across the supported versions.
_COLLECTOR = (
    r"_?PyGC_Collect|_Py_RunGC|gc_collect|collect(?:_with_callback|_generations)?$|deduce_unreachable"
    r"|visit_(?:decref|reachable)|subtract_refs|move_unreachable|update_refs|delete_garbage"
)
# Functions that run the constructors of globals, and those that run exit handlers.
_INITIALISING = r"_GLOBAL__sub_I_|__static_initialization_and|__cxx_global_var_init|call_init$"
_EXITING = r"exit$|__run_exit_handlers|_dl_fini|__cxa_finalize"
# Libraries with process-wide state, which two loaded copies would not share.
_RUNTIMES = {
    "OpenMP": r"lib(?:gomp|iomp5|omp)(?:[-.]|md)",
    "the C++ library": r"libstdc\+\+[-.]",
    "Python": r"libpython3\.\d",
}
_BAD_POINTER: tuple[Cause, ...] = (
    "null-dereference",
    "wild-pointer",
    "bad-call",
    "write-to-readonly",
    "use-after-free",
)
# More would not fit on one line of the report.
_ARGUMENTS_SHOWN = 6


def _add(diagnosis: Diagnosis, evidence: str | None, *advice: str | None) -> Diagnosis:
    return diagnosis._replace(
        evidence=say.sentences(*diagnosis.evidence, evidence),
        advice=tuple(dict.fromkeys(say.sentences(*diagnosis.advice, *advice))),
    )


def _replace_advice(diagnosis: Diagnosis, evidence: str, *advice: str | None) -> Diagnosis:
    """Adds a fact that explains the crash so well that the rule's advice no longer applies."""
    return _add(diagnosis._replace(advice=()), evidence, *advice)


def library_routine(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """Says that a routine such as `memcpy` faulted only on what its caller gave it."""
    top = crash.library_frames
    if not (crash.data_fault and top and top[0].module) or crash.python_api_without_gil:
        return diagnosis
    if diagnosis.cause not in (*_BAD_POINTER, "truncated-pointer"):
        return diagnosis
    # Within two real calls of an extension, the interpreter is still working on its arguments. Any
    # deeper, the bad pointer need not be one that the extension passed.
    from_extension = (
        crash.program_frame and crash.program_frame.module and len({f.address for f in top}) <= 2
    )
    if top[0].owner != "runtime" and not from_extension:
        return diagnosis
    called = [frame for frame in top if frame.module == top[0].module][-1]
    if crash.program_frame and called.module == crash.program_frame.module:
        return diagnosis  # a template or inline function, which the stack shows in its place
    routine = f"`{label(called)}`" if called.function else f"a routine of {called.module}"
    given = f"`{crash.passed}`" if crash.passed else "a bad pointer"
    if not crash.passed and diagnosis.cause in ("wild-pointer", "write-to-readonly"):
        given += " or length"
    return _add(diagnosis, f"The fault is inside {routine}, which was given {given}.")


def _value(crash: Crash, argument: Argument) -> str | None:
    value = crash.register(crash.cpu and crash.cpu.dwarf_registers[argument.register])
    if value is None or crash.cpu is None:
        return None
    if argument.kind == "pointer":
        return f"{value:#x}" if value else "NULL"
    bits = 8 * argument.width
    return str(crash.cpu.signed(value, bits) if argument.kind == "signed" else value % (1 << bits))


def arguments(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """Lists the crashed function's arguments, unless the only one known is the bad pointer."""
    if not crash.frames or diagnosis.cause in ("hang", "sent-signal", "stack-smash"):
        return diagnosis
    frame = crash.frames[0]
    if frame.owner != "program":
        return diagnosis
    values = [(a.name, _value(crash, a)) for a in crash.variables.arguments(frame)]
    if all(name == crash.names.pointer for name, value in values if value):
        return diagnosis
    held = ", ".join([f"{name} = {value}" for name, value in values if value][:_ARGUMENTS_SHOWN])
    return _add(diagnosis, held and f"Arguments of {label(frame)} still in registers: {held}.")


def failed_allocation(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """An allocation that has just failed explains a NULL pointer, an abort or `bad_alloc`."""
    record = crash.failed_allocation
    if record is None or diagnosis.cause not in ("null-dereference", "abort", "uncaught-exception"):
        return diagnosis
    wanted = record.size or 0
    amount = f"{crash.signed(wanted):,} bytes" if crash.signed(wanted) < 0 else size(wanted)
    if record.size is None:
        amount = "a size that looks like the program's data"
    where = say.site(crash.frames_of(record.stack))
    return _replace_advice(
        diagnosis,
        f"Just before, `{record.operation}` of {amount} failed and returned NULL, {where}.",
        "Check that size, and handle the failure of the allocation.",
    )


def freed_in_register(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """Mentions a register that points into a freed block.

    This is only a hint, because a register may well keep a pointer that is no longer in use.
    """
    if diagnosis.cause not in ("wild-pointer", "bad-call", "unknown") or crash.cpu is None:
        return diagnosis
    for name in crash.cpu.pointer_registers:
        value = crash.register(name)
        if value and (block := block_at(crash.blocks, value)) and block.freed:
            if all(frame.owner == "runtime" for frame in crash.frames_of(block.freed.stack)[:1]):
                continue  # a runtime freed it for itself, so the program never had it
            freed = say.event(crash, "freed", block.freed)
            return _add(
                diagnosis, f"Perhaps related: {name} is {say.position(value, block)}. {freed}"
            )
    return diagnosis


def without_gil(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """A call of Python's C API without the GIL can end in almost any kind of crash."""
    entry = crash.python_api_without_gil
    if entry is None or diagnosis.cause in ("hang", "sent-signal", "stack-overflow"):
        return diagnosis
    called = f"`{label(entry)}`" if entry.function else "Python's C API"
    return _replace_advice(
        diagnosis._replace(summary=f"Python was called without the GIL: {diagnosis.summary}"),
        f"This thread does not hold the GIL, and {called} needs it.",
        "Call Python's C API through `ctypes.PyDLL` or `ctypes.pythonapi`: `CDLL` releases the GIL."
        if crash.binding == "ctypes"
        else "Put the call between `PyGILState_Ensure` and `PyGILState_Release`.",
    )


def foreign_call(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """ctypes and cffi check no types, and free a callback once Python drops its last reference."""
    binding, bad_pointer = crash.binding, diagnosis.cause in _BAD_POINTER
    if binding is None or crash.python_api_without_gil:
        return diagnosis
    if (bad_pointer or diagnosis.cause == "illegal-instruction") and crash.in_callback:
        why = "C code was calling back into Python, through a callback that may have been freed."
        advice = f"Keep a reference to each {binding} callback for as long as C code may call it."
        return _replace_advice(
            diagnosis, why, advice, say.check_the_heap(crash, "see where it was freed")
        )
    if not bad_pointer:
        return diagnosis
    declared = ", `argtypes` and `restype`" if binding == "ctypes" else " and `cdef`"
    advice = f"{binding} checks nothing: check this call's arguments{declared}."
    if (
        crash.program_frame
        and crash.program_frame.language == "python"
        and diagnosis.cause != "use-after-free"
    ):
        return diagnosis._replace(advice=(advice,))
    return _add(diagnosis, None, advice)


def generated_code(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    if not crash.in_generated_code or crash.in_callback or diagnosis.cause == "illegal-instruction":
        return diagnosis
    return _add(diagnosis, "The crash is in code that was compiled at run time, as by a JIT.")


def garbage_collection(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """The collector visits every container, and so is often the first to meet a damaged one."""
    python = (frame for frame in crash.frames if frame.owner == "interpreter")
    collector = find_frame(tuple(python), _COLLECTOR)
    if collector is None or diagnosis.cause in ("hang", "sent-signal", "heap-corruption"):
        return diagnosis
    if not find_frame(crash.library_frames, _COLLECTOR):
        return _add(
            diagnosis, "The garbage collector called this code, to visit or destroy an object."
        )
    return _replace_advice(
        diagnosis, say.victim(crash, "the garbage collector"), say.check_the_heap(crash)
    )


def inside_interpreter(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """With no native caller to blame, the interpreter has most likely met a damaged object."""
    if (
        diagnosis.cause not in _BAD_POINTER
        or not crash.frames
        or find_frame(crash.library_frames, _COLLECTOR)
    ):
        return diagnosis
    # Eight frames are enough to see whether other code led here. If the crash is in the loop that
    # runs Python code, the Python frames come first, and its native frame must be looked for.
    inside = crash.library_frames[:8] or [
        frame for frame in crash.frames if frame.found_by == "context"
    ]
    alone = inside and all(is_interpreter_core(frame.module) for frame in inside)
    if (
        not alone
        or (crash.program_frame and crash.program_frame.language == "native")
        or crash.binding
    ):
        return diagnosis
    why = "An extension may have freed or overwritten an object in use, or Python has a bug."
    diagnosis = _replace_advice(
        diagnosis, say.victim(crash, "the interpreter"), say.check_the_heap(crash)
    )
    return _add(diagnosis, why)


def signal_handler(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    interrupted = next((n for n, f in enumerate(crash.frames) if f.found_by == "signal"), None)
    if interrupted is None or diagnosis.cause == "sent-signal":
        return diagnosis
    where = say.site(crash.frames[interrupted:])
    return _add(diagnosis, f"This is in a signal handler, which interrupted the thread {where}.")


def start_up(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    if not find_frame(crash.native, _INITIALISING):
        return diagnosis
    why = "This ran while globals were being constructed, so some may not be ready yet."
    return _add(diagnosis, why)


def shutdown(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    if crash.dump.kind == "hang" and any(
        passes_through(t.frames, JOINS_AT_EXIT) for t in crash.threads
    ):
        return diagnosis  # nothing has been torn down yet, and the rule for hangs tells of this
    python = crash.dump.python
    ending = next(
        (t for t in crash.threads if find_frame(t.frames, f"Py_Finalize|{_EXITING}")), None
    )
    if ending and ending is not crash.thread:
        return _add(
            diagnosis,
            f"Thread {ending.id} was shutting the program down while this one still ran.",
            "Stop and join threads before the program ends.",
        )
    if python and python.finalizing:
        return _add(
            diagnosis, "Python was shutting down, so modules and objects may be gone already."
        )
    if ending:
        return _add(
            diagnosis, "The program was shutting down, running exit handlers and destructors."
        )
    return diagnosis


def duplicate_runtime(crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    loaded = [module.path for module in crash.dump.modules if not module.unloaded]
    names = [*map(basename, dict.fromkeys(loaded)), *crash.dump.other_modules]
    for runtime, pattern in _RUNTIMES.items():
        copies = [name for name in names if re.match(pattern, name)]
        if len(copies) < 2:
            continue
        fact = f"{len(copies)} copies of {runtime} are loaded ({', '.join(copies)})"
        if any(frame.module in copies for frame in crash.frames):
            advice = f"Install these packages from one source, so that they share {runtime}."
            diagnosis = _add(diagnosis, f"{fact}, and this thread is inside one.", advice)
        else:
            diagnosis = _add(
                diagnosis, f"{fact}. That can cause crashes, though this one is outside them."
            )
    return diagnosis


CIRCUMSTANCES: tuple[Callable[[Crash, Diagnosis], Diagnosis], ...] = (
    library_routine,
    arguments,
    failed_allocation,
    freed_in_register,
    inside_interpreter,
    garbage_collection,
    foreign_call,
    generated_code,
    without_gil,
    signal_handler,
    start_up,
    shutdown,
    duplicate_runtime,
)
