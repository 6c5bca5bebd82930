"""What one thread or task is doing, read from its stack and its state."""

import itertools
import re
from typing import NamedTuple

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import find_frame
from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Frame, Frames, Thread
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import (
    first_python_frame,
    is_interpreter_core,
    library_frames,
    python_author,
)
from crashscope.analysis.wording import capitalized

# Native functions, for `find_frame`.
_TAKES_GIL = r"take_gil|PyEval_(?:Restore|Acquire)Thread|PyGILState_Ensure|_PyThreadState_Attach"
_TAKES_LOCK = r"PyThread_acquire_lock|_PyMutex_Lock|r?lock_PyThread_acquire|r?lock_acquire"
# Python functions, for `is_at`.
JOINS_THREAD = r"threading\.py:(?:join|_shutdown)"
JOINS_AT_EXIT = r"threading\.py:_shutdown"
_POOL_JOB = r"concurrent/futures/thread\.py:run"
# What a thread is called if the program has not named it.
_DEFAULT_NAME = r"Thread-\d|MainThread|Dummy-|python|$"
_LOCKS = {
    "mutex": "a mutex",
    "lock": "a Python lock",
    "rlock": "a Python lock",
    "import": "the import lock of a module",
}


class Call(NamedTuple):
    """A function of the standard library that waits."""

    pattern: str  # for `is_at`
    doing: str
    advice: str
    is_for_others_work: bool = False  # then whoever does that work is the place to look


FUTURE = Call(
    r"concurrent/futures/_base\.py:(?:result|exception|wait|as_completed)",
    "waits for a future",
    "Find what should finish the future. `result(timeout=...)` turns this hang into an error.",
    is_for_others_work=True,
)
QUEUE = Call(
    r"queues?\.py:get",
    "waits for an item from a queue",
    "Check that the producer is alive, and that it sends a last item to say when it is done.",
)
CHILD = Call(
    r"(?:subprocess\.py:(?:wait|communicate)|multiprocessing/process\.py:join)",
    "waits for a child process",
    "Look at the child: `crashscope run --hang-timeout` watches every process.",
)
EVENT = Call(
    r"(?:threading|asyncio/locks)\.py:wait",
    "waits for an event or a condition",
    "Find what should set or notify it, and whether an exception ended that first.",
    is_for_others_work=True,
)
_CALLS = (
    EVENT,
    FUTURE,
    QUEUE,
    CHILD,
    Call(
        r"queues?\.py:put",
        "waits for room in a full queue",
        "Check that the consumer is alive: an exception may have ended it.",
        is_for_others_work=True,
    ),
    Call(
        r"queues?\.py:join",
        "waits for a queue's items to be done",
        "Call `task_done()` for every item, in a `finally`, so that an exception cannot skip it.",
        is_for_others_work=True,
    ),
    Call(
        r"multiprocessing/pool\.py:(?:get|next)",
        "waits for a result from a process pool",
        "Look at the workers. `Pool` waits for ever for one that died, unlike an executor.",
    ),
    Call(
        r"multiprocessing/synchronize\.py:\w+",
        "waits for a lock or a signal from another process",
        "A process that is killed does not release its locks. Check whether one was.",
    ),
    Call(
        r"(?:threading|asyncio/locks)\.py:acquire",
        "waits for a semaphore",
        "Release it on every path, with `with`. Work that holds it must not wait for it again.",
    ),
    Call(
        r"(?:socket|ssl|asyncio/streams)\.py:(?:read\w*|recv\w*|do_handshake|create_connection)",
        "waits for the other end of a connection",
        "Give the call a timeout. By default a connection waits for ever.",
    ),
)


def is_at(frame: Frame, pattern: str) -> bool:
    """Matches the end of `FILE:FUNCTION`, without the function's class, which 3.10 leaves out."""
    place = f"{frame.file}:{(frame.function or '').rpartition('.')[2]}"
    return frame.language == "python" and bool(re.search(f"/{pattern}$", place))


def passes_through(frames: Frames, pattern: str) -> bool:
    return any(is_at(frame, pattern) for frame in frames)


def python_frames(frames: Frames) -> Frames:
    return tuple(frame for frame in frames if frame.language == "python")


def runs_programs_python(frames: Frames) -> bool:
    return any(frame.owner == "program" for frame in python_frames(frames))


def waiting_call(frames: Frames) -> Call | None:
    """The outermost counts, since a queue or a future waits by way of a condition."""
    inner = list(itertools.takewhile(lambda frame: frame.owner != "program", frames))
    calls = (call for frame in reversed(inner) for call in _CALLS if is_at(frame, call.pattern))
    return next(calls, None)


def _is_in_simple_queue(frames: Frames) -> bool:
    """That queue is written in C, and waits by way of a lock."""
    native = native_top(frames)
    is_in_module = any((frame.module or "").startswith("_queue.") for frame in native)
    return is_in_module or bool(find_frame(native, "_queue_SimpleQueue_get"))


def blocking_call(thread: Thread) -> Call | None:
    is_blocked = thread.state != "R" and not thread.wait and not wants_gil(thread)
    if not is_blocked:
        return None
    return waiting_call(thread.frames) or (QUEUE if _is_in_simple_queue(thread.frames) else None)


def wants_gil(thread: Thread) -> bool:
    if thread.gil or thread.wait or thread.waker in ("thread", "outside"):
        return False
    top = library_frames(thread.frames)
    if not any(is_interpreter_core(frame.module) for frame in top):
        return False
    # A stripped interpreter has no name for `take_gil`, but nothing else in it makes a timed wait
    # on a condition variable.
    return bool(find_frame(top, _TAKES_GIL) or find_frame(top, r"_*pthread_cond_timedwait"))


def wants_python_lock(thread: Thread) -> bool:
    if thread.wait:
        return thread.wait.kind in ("lock", "rlock")
    if thread.state == "R" or blocking_call(thread):
        return False
    return bool(find_frame(library_frames(thread.frames), _TAKES_LOCK))


def is_idle(thread: Thread) -> bool:
    """Whether it looks like a pool's thread with no job, or a consumer with an empty queue."""
    if thread.state == "R" or thread.gil or thread.wait or wants_gil(thread):
        return False
    if passes_through(thread.frames, _POOL_JOB):
        return False
    return not runs_programs_python(thread.frames) or blocking_call(thread) is QUEUE


def is_background(thread: Thread) -> bool:
    """Whether it looks like a timer or a listener, which is so in a healthy program too."""
    if thread.wait or wants_gil(thread) or passes_through(thread.frames, _POOL_JOB):
        return False
    own = first_python_frame(thread.frames)
    awaits_input = thread.syscall == "read" or blocking_call(thread) is EVENT
    is_librarys_reader = awaits_input and own and python_author(own) == "other"
    is_listening = re.search(r"nanosleep|accept|poll|select", thread.syscall or "")
    return bool(thread.waker == "timeout" or is_listening or is_librarys_reader)


def title(thread: Thread) -> str:
    """With the name, if the program chose one."""
    is_named = python_frames(thread.frames) and not re.match(_DEFAULT_NAME, thread.name)
    return f"thread {thread.id}" + (f' "{thread.name}"' if is_named else "")


def wait_phrase(thread: Thread, with_place: bool = False) -> str | None:
    """What follows "waits for", if the dump says. `with_place` adds where the lock was taken."""
    if not (wait := thread.wait):
        return None
    if wait.kind == "join":
        return f"thread {thread.waits_for} to end" if thread.waits_for else "a thread to end"
    lock = _LOCKS.get(wait.kind, "a lock")
    if wait.is_orphaned:
        return f"{lock} whose owner is gone"
    taken = f"took in {describe(wait.taken)}" if with_place and wait.taken else None
    if thread.waits_for == thread.id:
        return f"{lock} that it holds itself" + (f", and {taken}" if taken else "")
    return f"{lock} that thread {thread.waits_for} {taken or 'holds'}" if thread.waits_for else lock


def activity(thread: Thread) -> str:
    if phrase := wait_phrase(thread):
        return f"waits for {phrase}"
    if wants_gil(thread):
        return "waits for the GIL"
    if call := blocking_call(thread):
        return call.doing
    if wants_python_lock(thread):
        return "waits for a Python lock"
    if thread.waker == "thread":
        return "waits for another thread to wake it"
    if thread.syscall:
        is_sleep = thread.syscall.endswith("nanosleep")
        return "sleeps" if is_sleep else f"is blocked in the system call `{thread.syscall}`"
    return {"R": "is running", "S": "is blocked", "D": "is blocked in the kernel"}.get(
        thread.state or "", "is stopped"
    )


def where(frames: Frames) -> str:
    """Leaves out native code that only called the Python code, as an event loop does."""
    native = native_top(frames)
    return say.site(native + python_frames(frames))


def doing(thread: Thread) -> str:
    subject = capitalized(title(thread)) + (" holds the GIL and" if thread.gil else "")
    if not thread.wait:
        return f"{subject} {activity(thread)}, {where(thread.frames)}."
    # The place comes first here, or it would read as that of the other thread.
    timed = ", with a timeout," if thread.waker == "timeout" else ""
    awaited = wait_phrase(thread, with_place=True)
    return f"{subject} waits {where(thread.frames)}{timed} for {awaited}."
