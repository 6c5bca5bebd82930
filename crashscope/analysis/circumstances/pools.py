"""A crash in a thread of a library's pool, as of OpenMP, and the Python call that it works for."""

from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash
from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Diagnosis, Frame, Thread
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import first_python_frame, is_program_code


def _client(crash: Crash) -> tuple[Thread, Frame] | None:
    """The thread that called from Python into the crashed thread's libraries, and its Python line.

    A client often does a share of the work itself, so one in the same functions is the likelier.
    None if the likeliest are at different lines.
    """
    if first_python_frame(crash.frames):
        return None
    own = [frame for frame in crash.native if frame.module and is_program_code(frame)]
    modules = {frame.module for frame in own}
    functions = {frame.function for frame in own if frame.function}
    by_likeness: dict[int, list[tuple[Thread, Frame]]] = {}
    for thread in crash.threads[1:]:
        inside = [frame for frame in native_top(thread.frames) if frame.module in modules]
        if inside and (call := first_python_frame(thread.frames)):
            likeness = len(functions & {frame.function for frame in inside})
            by_likeness.setdefault(likeness, []).append((thread, call))
    likeliest = by_likeness[max(by_likeness)] if by_likeness else []
    return likeliest[0] if len({(call.file, call.line) for _, call in likeliest}) == 1 else None


def python_call(crash: Crash) -> Frame | None:
    """The Python line that led to the crash, on this thread or on the one that it works for."""
    client = _client(crash)
    return client[1] if client else first_python_frame(crash.frames)


def worker_thread(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    if not (client := _client(crash)):
        return None
    thread, call = client
    return Clue(
        f"This thread has no Python frames. It may be working for thread {thread.id}, which had "
        f"called into the same library from {describe(call)}."
    )
