"""What else was in the process: other threads in the same library, and second copies of one."""

import re

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.circumstances.victims import COLLECTOR
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Diagnosis, Frame, Frames, Thread
from crashscope.analysis.names import basename, label, library_name, short_module
from crashscope.analysis.ownership import first_python_frame, is_program_code
from crashscope.analysis.wording import count, first_few
from crashscope.tables.libraries import BAD_POINTER, LIBRARIES, Library, library_of

# A race between threads can end in any cause but these.
_NOT_FROM_RACES = ("truncated-mapping", "truncated-pointer", "unloaded-module")
_DESTROYING = r".*(?:::~|_dealloc$|Dealloc)"
_THREADS_NAMED = 3
_CONTAINER = (
    r"std::(?:__\w+::)?(?:(?:unordered_)?(?:multi)?(?:map|set)|vector|deque|list|queue|stack)::"
)
_FROM_DAMAGE = (*BAD_POINTER, "double-free", "invalid-free", "heap-corruption")
_NEAREST_CALLERS = 2


def _copies_of_unique(crash: Crash, library: Library) -> list[str]:
    """Its copies may differ in name, as Qt 5 and Qt 6 or the OpenMP of two compilers do."""
    paths = [
        path
        for path in crash.dump.library_copies
        if re.match(library.unique_module, basename(path))
    ]
    others = {library_name(m): m for m in crash.module_names if re.match(library.unique_module, m)}
    return paths + [others[name] for name in sorted(others.keys() - map(library_name, paths))]


def copies(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Wheels bring their own copies of libraries, and most of those do no harm. So a copy counts
    only if the crash is inside that library, and explains it only if the two had to be one.
    """
    inside = dict.fromkeys(frame.module for frame in crash.native if frame.module)
    clues = []
    for module in inside:
        library, name = library_of(module), library_name(module)
        paths = [path for path in crash.dump.library_copies if library_name(path) == name]
        is_in_both = sum(library_name(other) == name for other in inside) > 1
        if library and library.unique_module:
            name, paths = library.name, _copies_of_unique(crash, library)
        if len(paths) < 2:
            continue
        fact = f"{len(paths)} copies of {name} are loaded ({', '.join(paths)})"
        # Every exception passes through the C++ library, whatever its reason.
        is_harmful = library and library.unique_module and diagnosis.cause != "uncaught-exception"
        if not (is_in_both or is_harmful):
            clues.append(Clue(f"{fact}. That does harm only if objects pass between them."))
            continue
        advice = (
            f"Use packages that share one {name}: install them from one source, or take a build of "
            "one that does without it."
        )
        where = f"{fact}, and this thread is inside {'both' if is_in_both else 'one'}."
        clues.append(Clue(where, (advice,), "installed"))
    return min(clues, key=lambda clue: clue.culprit is None, default=None)


def _place(frame: Frame | None) -> tuple[str | None, str | None] | None:
    return frame and (frame.file, frame.function)


def _listed(threads: list[Thread]) -> str:
    ids = first_few((thread.id for thread in threads), _THREADS_NAMED)
    return f"{count(len(threads), 'other thread')} ({ids})"


def other_threads(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Only threads that came from Python count, since a library looks after its own pool."""
    own, caller = (
        next(filter(is_program_code, crash.native), None),
        first_python_frame(crash.frames),
    )
    if not (own and own.module and caller) or diagnosis.cause in _NOT_FROM_RACES:
        return None
    libraries = filter(None, (library_of(frame.module) for frame in crash.native))
    unsafe = next((library for library in libraries if not library.is_thread_safe), None)
    others = [thread for thread in crash.threads[1:] if first_python_frame(thread.frames)]
    modules = {frame.module for frame in crash.native if is_program_code(frame)}
    inside = [t for t in others if any(frame.module in modules for frame in native_top(t.frames))]
    alike = [t for t in others if _place(first_python_frame(t.frames)) == _place(caller)]
    name = unsafe.name if unsafe else f"this library ({short_module(own.module)})"
    fact = f"{_listed(inside)} had also called into {name}"
    if not inside:
        fact = f"{_listed(alike)} ran `{caller.function}` at the same time"
    if unsafe and (inside or alike):
        advice = f"Hold one lock around every use of {name}, or use processes instead of threads."
        summary = f"several threads used {name} at once: {diagnosis.summary}"
        return Clue(f"{fact}, and {name} is not thread-safe.", (advice,), "caller", summary)
    if not inside:
        return None
    advice = "If these threads share an object, give each its own, or hold a lock around its use."
    return Clue(f"{fact}, so this may be a race.", (advice,), casts_doubt=True)


def shared_container(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A race on a container damages it, and mostly crashes within the container's own code."""
    container = find_frame(crash.library_frames[::-1], _CONTAINER)
    if not (container and crash.program_frame) or diagnosis.cause not in _FROM_DAMAGE:
        return None
    nearest = set(_nearest_own_functions(crash.frames))
    busy = (thread for thread in crash.threads[1:] if thread.is_dying or not thread.is_waiting)
    others = [t for t in busy if nearest & set(_nearest_own_functions(t.frames))]
    if not others:
        return None
    name = label(container).rpartition("::")[0].replace("__cxx11::", "").replace("__1::", "")
    return Clue(
        f"{_listed(others)} ran the same code at the time, so this may be a race on a `{name}`.",
        ("If these threads share that container, hold a lock around every use of it.",),
    )


def _nearest_own_functions(frames: Frames) -> list[str]:
    """The outer ones are left out, since all threads of a pool have those."""
    own = filter(is_program_code, native_top(frames))
    return [frame.function for frame in own if frame.function][:_NEAREST_CALLERS]


def foreign_thread(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """The objects of a user interface belong to the main thread, even as they are destroyed."""
    if crash.thread.id == crash.dump.process.pid or diagnosis.cause in _NOT_FROM_RACES:
        return None
    inside = (library_of(frame.module) for frame in crash.native)
    library = next((each for each in inside if each and each.main_thread_modules), None)
    main = next((t for t in crash.threads if t.id == crash.dump.process.pid), None)
    if library is None or main is None or not first_python_frame(crash.frames):
        return None
    if find_frame(crash.frames, COLLECTOR):
        return Clue(
            f"The garbage collector happened to run on this thread, and destroyed an object of "
            f"{library.name} that most likely belongs to the main thread.",
            ("Destroy such objects on their own thread, and leave none in a cycle of references.",),
            "caller",
        )
    if not any(re.match(library.main_thread_modules, f.module or "") for f in crash.native):
        return None
    used = "destroyed" if find_frame(crash.native, _DESTROYING) else "used"
    return Clue(
        f"An object of {library.name} was {used} outside the main thread, which alone may do so.",
        ("Hand that work to the main thread, through a queue or a signal.",),
        "caller",
    )


def deadlock(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A process that has stopped answering is often ended with SIGQUIT or SIGABRT, for its core."""
    if diagnosis.cause != "sent-signal":
        return None
    from crashscope.analysis.rules.hang import signalled
    from crashscope.analysis.rules.hang.diagnosis import waits_in

    if not (found := signalled.hang(crash)):
        return None
    summary = f"{diagnosis.summary}, during {found.summary}"
    return Clue(" ".join(waits_in(crash, found)), say.sentences(*found.advice), "caller", summary)


def forked(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not crash.dump.is_forked or diagnosis.cause in _NOT_FROM_RACES:
        return None
    inside = [library_of(frame.module) for frame in crash.native]
    library = next((each for each in LIBRARIES if not each.survives_fork and each in inside), None)
    if library is None:
        return None
    return Clue(
        f"This process is a forked child, and {library.name} does not survive a fork once it has "
        "been used.",
        (say.avoid_fork(crash),),
        "caller",
    )
