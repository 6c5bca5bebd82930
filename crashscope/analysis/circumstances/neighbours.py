"""What else was in the process: other threads in the same library, and second copies of one."""

import itertools
import re

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.circumstances.victims import COLLECTOR
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.libraries import library_of
from crashscope.analysis.model import Diagnosis, Frame, Frames, Thread
from crashscope.analysis.names import basename, library_name, short_module
from crashscope.analysis.ownership import first_python_frame, is_program_code
from crashscope.analysis.wording import count
from crashscope.tables.libraries import BAD_POINTER, DAMAGED_HEAP, LIBRARIES, Culprit

# What a race between threads can end in.
_OF_A_RACE = (*BAD_POINTER, *DAMAGED_HEAP, "assertion", "abort", "illegal-instruction")
_DESTROYING = r".*(?:::~|_dealloc$|Dealloc)"
_THREADS_NAMED = 3


def _copies(crash: Crash) -> dict[str, list[str]]:
    """The paths of each library that is loaded more than once."""
    found: dict[str, list[str]] = {}
    for path in crash.dump.library_copies:
        found.setdefault(library_name(path), []).append(path)
    # The makers of OpenMP each give it another name.
    openmp = [
        name for name in crash.module_names if (it := library_of(name)) and it.name == "OpenMP"
    ]
    if len(set(map(library_name, openmp))) > 1:
        found[library_name(openmp[0])] = openmp
    return {name: paths for name, paths in found.items() if len(paths) > 1}


def copies(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Wheels bring their own copies of libraries, and most of those do no harm. So a copy counts
    only if the crash is inside that library, and explains it only if the two had to be one.
    """
    inside = [frame.module for frame in crash.native if frame.module]
    clues = []
    order = list(map(library_name, inside))
    # The library that is nearest to the crash comes first.
    for name, paths in sorted(_copies(crash).items(), key=lambda c: [*order, c[0]].index(c[0])):
        names = {name, *map(library_name, paths)}
        entered = {module for module in inside if library_name(module) in names}
        if not entered:
            continue
        library = library_of(basename(paths[0]))
        name = library.name if library else name
        fact = f"{len(paths)} copies of {name} are loaded ({', '.join(paths)})"
        if len(entered) == 1 and not (library and library.must_be_single):
            clues.append(Clue(f"{fact}. That does harm only if objects pass between them."))
            continue
        which = "one" if len(entered) == 1 else "both"
        advice = (
            f"Install these packages from one source, so that they share {name}, or use a build "
            "of one that does without it."
        )
        # Nearly every failure of C++ code passes through its library, whatever the reason.
        is_passing = len(entered) == 1 and diagnosis.cause == "uncaught-exception"
        culprit: Culprit | None = None if is_passing else "installed"
        clues.append(Clue(f"{fact}, and this thread is inside {which}.", (advice,), culprit))
    return min(clues, key=lambda clue: clue.culprit is None, default=None)


def _native_top(thread: Thread) -> Frames:
    return tuple(itertools.takewhile(lambda frame: frame.language == "native", thread.frames))


def _place(frame: Frame | None) -> tuple[str | None, str | None] | None:
    return frame and (frame.file, frame.function)


def _listed(threads: list[Thread]) -> str:
    ids = ", ".join(str(thread.id) for thread in threads[:_THREADS_NAMED])
    return (
        f"{count(len(threads), 'other thread')} ({ids}{', ...' * (len(threads) > _THREADS_NAMED)})"
    )


def other_threads(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Only threads that came from Python count, since a library looks after its own pool."""
    own, caller = (
        next(filter(is_program_code, crash.native), None),
        first_python_frame(crash.frames),
    )
    if not (own and own.module and caller) or diagnosis.cause not in _OF_A_RACE:
        return None
    libraries = filter(None, (library_of(frame.module) for frame in crash.native))
    unsafe = next((library for library in libraries if not library.is_thread_safe), None)
    others = [thread for thread in crash.threads[1:] if first_python_frame(thread.frames)]
    modules = {frame.module for frame in crash.native if is_program_code(frame)}
    inside = [t for t in others if any(frame.module in modules for frame in _native_top(t))]
    alike = [t for t in others if _place(first_python_frame(t.frames)) == _place(caller)]
    name = unsafe.name if unsafe else short_module(own.module)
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


def foreign_thread(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """The objects of a user interface belong to the main thread, even as they are destroyed."""
    if crash.thread.id == crash.dump.process.pid or diagnosis.cause not in _OF_A_RACE:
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


def forked(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not crash.dump.is_forked or diagnosis.cause not in _OF_A_RACE:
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
