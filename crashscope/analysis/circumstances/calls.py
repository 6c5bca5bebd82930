"""How the crashed code was called: by whom, with what, and through which binding."""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import block_at
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import LEAF_ROUTINES, Crash, find_frame
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import label
from crashscope.analysis.ownership import (
    is_program_code,
    is_programs_call,
    python_author,
)
from crashscope.analysis.wording import size
from crashscope.symbols.expressions import Argument
from crashscope.tables.libraries import BAD_POINTER

# More would not fit on one line of the report.
_ARGUMENTS_SHOWN = 6


def _what_was_given(crash: Crash, diagnosis: Diagnosis) -> str | None:
    """A routine may as well fault on state of its own, so the pointer must be in an argument."""
    if crash.passed:
        return f"`{crash.passed}`"
    if crash.pointer_holder or find_frame(crash.library_frames[:1], LEAF_ROUTINES):
        is_long = diagnosis.cause in ("wild-pointer", "write-to-readonly")
        return "a bad pointer" + " or length" * is_long
    # With the GIL held, the interpreter's own state is sound.
    is_python = crash.library_frames[0].owner == "interpreter" and crash.thread.gil
    return "most likely NULL" if is_python and diagnosis.cause == "null-dereference" else None


def library_routine(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Says that a routine such as `memcpy` faulted only on what its caller gave it."""
    top = crash.library_frames
    if not (crash.data_fault and top and top[0].module) or crash.python_api_without_gil:
        return None
    if diagnosis.cause not in (*BAD_POINTER, "truncated-pointer"):
        return None
    # Within two real calls of an extension, the interpreter is still working on its arguments. Any
    # deeper, the bad pointer need not be one that the extension passed.
    from_extension = (
        crash.program_frame and crash.program_frame.module and len({f.address for f in top}) <= 2
    )
    if top[0].owner != "runtime" and not from_extension:
        return Clue(None, casts_doubt=True)
    called = [frame for frame in top if frame.module == top[0].module][-1]
    if crash.program_frame and called.module == crash.program_frame.module:
        return None  # a template or inline function, which the stack shows in its place
    routine = f"`{label(called)}`" if called.function else f"a routine of {called.module}"
    given = _what_was_given(crash, diagnosis)
    return Clue(f"The fault is inside {routine}{f', which was given {given}' if given else ''}.")


def _value(crash: Crash, argument: Argument) -> str | None:
    value = crash.register(crash.cpu and crash.cpu.dwarf_registers[argument.register])
    if value is None or crash.cpu is None:
        return None
    if argument.kind == "pointer":
        return f"{value:#x}" if value else "NULL"
    bits = 8 * argument.width
    return str(crash.cpu.signed(value, bits) if argument.kind == "signed" else value % (1 << bits))


def arguments(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Lists the crashed function's arguments, unless the only one known is the bad pointer."""
    if not crash.frames or diagnosis.cause == "stack-smash" or crash.frames[0].owner != "program":
        return None
    frame = crash.frames[0]
    values = [(a.name, _value(crash, a)) for a in crash.variables.arguments(frame)]
    if all(name == crash.names.pointer for name, value in values if value):
        return None
    held = ", ".join([f"{name} = {value}" for name, value in values if value][:_ARGUMENTS_SHOWN])
    return Clue(f"Arguments of {label(frame)} still in registers: {held}.")


def failed_allocation(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """An allocation that has just failed explains a NULL pointer, an abort or `bad_alloc`."""
    record = crash.failed_allocation
    if record is None or diagnosis.cause not in ("null-dereference", "abort", "uncaught-exception"):
        return None
    wanted = record.size or 0
    amount = f"{crash.signed(wanted):,} bytes" if crash.signed(wanted) < 0 else size(wanted)
    if record.size is None:
        amount = "a size that looks like the program's data"
    where = say.site(crash.frames_of(record.stack))
    return Clue(
        f"Just before, `{record.operation}` of {amount} failed and returned NULL, {where}.",
        ("Check that size, and handle the failure of the allocation.",),
        "caller",
    )


def freed_in_register(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Mentions a register that points into a freed block.

    This is only a hint, because a register may well keep a pointer that is no longer in use.
    """
    if diagnosis.cause not in ("wild-pointer", "bad-call", "unknown") or crash.cpu is None:
        return None
    for name in crash.cpu.pointer_registers:
        value = crash.register(name)
        if value and (block := block_at(crash.blocks, value)) and block.freed:
            if not is_programs_call(crash.frames_of(block.freed.stack)):
                continue
            freed = say.event(crash, "freed", block.freed)
            return Clue(f"Perhaps related: {name} is {say.position(value, block)}. {freed}")
    return None


def without_gil(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A call of Python's C API without the GIL can end in almost any kind of crash."""
    entry = crash.python_api_without_gil
    if entry is None:
        return None
    called = f"`{label(entry)}`" if entry.function else "Python's C API"
    advice = "Put the call between `PyGILState_Ensure` and `PyGILState_Release`."
    if crash.binding == "ctypes":
        advice = (
            "Call Python's C API through `ctypes.PyDLL` or `ctypes.pythonapi`: `CDLL` releases the "
            "GIL."
        )
    return Clue(
        f"This thread does not hold the GIL, and {called} needs it.",
        (advice,),
        "caller" if crash.binding else "code",
        f"Python was called without the GIL: {diagnosis.summary}",
    )


def freed_callback(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """ctypes and cffi free a callback once Python drops its last reference."""
    if diagnosis.cause not in (*BAD_POINTER, "illegal-instruction") or not crash.in_callback:
        return None
    return Clue(
        "C code was calling back into Python, through a callback that may have been freed.",
        (
            f"Keep a reference to each {crash.binding} callback for as long as C code may call it.",
            say.check_the_heap(crash, "see where it was freed"),
        ),
        "caller",
    )


def foreign_call(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """ctypes and cffi check no types. A package's own declarations are not the user's to check."""
    caller = next((f for f in crash.frames if f.language == "python" and is_program_code(f)), None)
    if crash.binding is None or diagnosis.cause not in BAD_POINTER:
        return None
    if caller and python_author(caller) == "other":
        return None
    declared = ", `argtypes` and `restype`" if crash.binding == "ctypes" else " and `cdef`"
    advice = f"{crash.binding} checks nothing: check this call's arguments{declared}."
    if crash.program_frame is caller and diagnosis.cause != "use-after-free":
        return Clue(None, (advice,), "caller")
    return Clue(None, (advice,), casts_doubt=True)


def generated_code(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not crash.in_generated_code or crash.in_callback or diagnosis.cause == "illegal-instruction":
        return None
    return Clue(
        "The crash is in code that was compiled at run time, as by a JIT.", casts_doubt=True
    )
