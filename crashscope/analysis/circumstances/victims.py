"""Recognises code that crashed on damage which other code had done before."""

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import is_interpreter_core
from crashscope.tables.libraries import BAD_POINTER

# Functions of CPython's garbage collector, across the supported versions.
COLLECTOR = (
    r"_?PyGC_Collect|_Py_RunGC|gc_collect|collect(?:_with_callback|_generations)?$|deduce_unreachable"
    r"|visit_(?:decref|reachable)|subtract_refs|move_unreachable|update_refs|delete_garbage"
)
_DEALLOCATING = r"_Py_Dealloc$|\w+dealloc$"
_FIND_THE_OWNER = (
    "Look for native code that keeps a pointer to the object but no reference, or releases one too "
    "many. Until then, keep the object in a variable of your own."
)


def _registers_in_use(crash: Crash) -> set[str | None]:
    """The registers that lead to the bad pointer. Any other may hold a leftover."""
    operand = crash.fault and crash.fault.operand
    return {operand.base, operand.base_loaded_through} - {None} if operand else set()


def freed_object(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    in_use = _registers_in_use(crash)
    freed = [
        each for each in crash.dump.freed_objects if each.is_referenced or each.register in in_use
    ]
    if diagnosis.cause not in BAD_POINTER:
        return None
    if freed:
        what = f"a Python `{freed[0].type}`" if freed[0].type else "a Python object"
        why = f"Python's allocator has the block at {freed[0].address:#x} on its free list."
        return Clue(why, (_FIND_THE_OWNER,), "earlier", f"{what} was used after it had been freed")
    # A live object always has a type, so this is told by the place that the bad pointer came from.
    if (crash.names.pointer or "").endswith("->ob_type") and crash.fault:
        why = "The object's header has no valid type, so it has been freed or overwritten."
        if types := [each.type for each in crash.dump.freed_objects if each.type]:
            why += f" A register also points at a freed `{types[0]}`."
        summary = f"a freed or damaged Python object was used: {diagnosis.summary}"
        return Clue(why, (_FIND_THE_OWNER, say.check_the_heap(crash)), "earlier", summary)
    return None


def garbage_collection(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """The collector visits every container, and so is often the first to meet a damaged one."""
    python = tuple(frame for frame in crash.frames if frame.owner == "interpreter")
    if not find_frame(python, COLLECTOR) or diagnosis.cause == "heap-corruption":
        return None
    if not find_frame(crash.library_frames, COLLECTOR):
        return Clue("The garbage collector called this code, to visit or destroy an object.")
    why = f"{say.victim(crash, 'the garbage collector')} Its callers only set off the collection."
    return Clue(why, (say.check_the_heap(crash),), "earlier")


def inside_interpreter(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Unless it was just given a bad argument, the interpreter has met a damaged object."""
    if diagnosis.cause not in BAD_POINTER or find_frame(crash.library_frames, COLLECTOR):
        return None
    # Eight frames are enough to see whether other code led here. If the crash is in the loop that
    # runs Python code, the Python frames come first, and its native frame must be looked for.
    inside = crash.library_frames[:8] or [f for f in crash.frames if f.found_by == "context"]
    # `Py_DECREF` and its like are compiled into their caller.
    inside = [frame for frame in inside if not frame.inlined]
    if not inside or not all(is_interpreter_core(frame.module) for frame in inside):
        return None
    why = "An extension may have freed or overwritten an object in use, or Python has a bug."
    if (caller := crash.program_frame) and caller.language == "native":
        if not find_frame(crash.library_frames, _DEALLOCATING):
            return None
        why = (
            f"{describe(caller)} dropped the last reference to an object that was damaged by then."
        )
    elif crash.binding:
        return None
    evidence = f"{say.victim(crash, 'the interpreter')} {why}"
    return Clue(evidence, (say.check_the_heap(crash),), "earlier")


def damaged_heap(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """The rule has said why the code that called the allocator need not be at fault."""
    return Clue(None, diagnosis.advice, "earlier") if diagnosis.cause == "heap-corruption" else None
