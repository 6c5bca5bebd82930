"""Recognises code that crashed on damage which other code had done before."""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import block_at
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis, Frames
from crashscope.analysis.names import basename, describe, short_module
from crashscope.analysis.ownership import first_program_frame, is_interpreter_core, library_frames
from crashscope.tables.libraries import BAD_POINTER, DAMAGED_HEAP

# Functions of CPython's garbage collector, across the supported versions.
COLLECTOR = (
    r"_?PyGC_Collect|_Py_RunGC|gc_collect|collect(?:_with_callback|_generations)?$|deduce_unreachable"
    r"|visit_(?:decref|reachable)|subtract_refs|move_unreachable|update_refs|delete_garbage"
)
_DEALLOCATING = r"_Py_Dealloc$|\w+dealloc$"
_MOST_SUSPECTS = 6
_FIND_THE_OWNER = (
    "Look for native code that keeps a pointer to the object but no reference, or releases one too "
    "many. Until then, keep the object in a variable of your own."
)


def _library_frames(crash: Crash) -> Frames:
    """After a call of an address that holds no code, the caller is what crashed."""
    is_stray = crash.fault and crash.fault.access == "execute" and not crash.in_callback
    return library_frames(crash.frames[1:]) if is_stray else crash.library_frames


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


def borrowed_memory(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A library that was lent memory cannot know that its owner has since let it go."""
    address = crash.fault and crash.fault.number
    block = block_at(crash.blocks, address) if address else None
    if diagnosis.cause != "use-after-free" or not (block and block.freed):
        return None
    user, freer = crash.program_frame, first_program_frame(crash.frames_of(block.freed.stack))
    if not (user and user.module and crash.dump.python) or (freer and freer.module):
        return None
    return Clue(
        f"{short_module(user.module)} only borrowed this memory, and Python code has released it.",
        (
            "Keep the object that owns the memory open, and in a variable, for as long as any view "
            "of it is in use.",
        ),
        "caller",
    )


def garbage_collection(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """The collector visits every container, and so is often the first to meet a damaged one."""
    python = tuple(frame for frame in crash.frames if frame.owner == "interpreter")
    if not find_frame(python, COLLECTOR) or diagnosis.cause == "heap-corruption":
        return None
    if not find_frame(_library_frames(crash), COLLECTOR):
        return Clue("The garbage collector called this code, to visit or destroy an object.")
    why = f"{say.victim(crash, 'the garbage collector')} Its callers only set off the collection."
    return Clue(why, (say.check_the_heap(crash),), "earlier")


def inside_interpreter(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Unless it was just given a bad argument, the interpreter has met a damaged object."""
    top = _library_frames(crash)
    if diagnosis.cause not in BAD_POINTER or find_frame(top, COLLECTOR):
        return None
    # Eight frames are enough to see whether other code led here. If the crash is in the loop that
    # runs Python code, the Python frames come first, and its native frame must be looked for.
    inside = list(top[:8]) or [frame for frame in crash.frames if frame.found_by == "context"]
    # `Py_DECREF` and its like are compiled into their caller.
    inside = [frame for frame in inside if not frame.inlined]
    if not inside or not all(is_interpreter_core(frame.module) for frame in inside):
        return None
    why = "An extension may have freed or overwritten an object in use, or Python has a bug."
    if (caller := crash.program_frame) and caller.language == "native":
        if not find_frame(top, _DEALLOCATING):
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
    is_unsure = diagnosis.cause in DAMAGED_HEAP and diagnosis.certainty != "certain"
    is_victim = is_unsure or diagnosis.cause == "heap-corruption"
    return Clue(None, diagnosis.advice, "earlier") if is_victim else None


def suspects(crash: Crash) -> str | None:
    """Lists the code that could have done the damage, as long as that narrows the search."""
    loaded = crash.dump.extensions
    if loaded is None or len(loaded) > _MOST_SUSPECTS:
        return None
    if not is_interpreter_core(program := basename(crash.dump.process.program)):
        loaded += (program,)
    if "_ctypes" in map(short_module, crash.module_names):
        loaded += ("calls through ctypes",)
    if not loaded:
        return "No extension is loaded but Python's own, so this is most likely a bug in Python."
    return f"Besides Python itself, the native code that could have done it: {', '.join(loaded)}."
