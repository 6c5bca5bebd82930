"""The rule for a hang: it finds who waits for whom, and who holds the GIL."""

from collections.abc import Sequence

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis, Thread
from crashscope.analysis.names import label
from crashscope.analysis.ownership import is_interpreter_core, library_frames
from crashscope.analysis.wording import count

_TAKES_GIL = r"take_gil|PyEval_(?:Restore|Acquire)Thread|PyGILState_Ensure|_PyThreadState_Attach"
_TAKES_LOCK = r"PyThread_acquire_lock|_PyMutex_Lock|r?lock_PyThread_acquire|r?lock_acquire"
# More would push the stacks off the report's first screen.
_THREADS_NAMED = 4


def _wants_gil(thread: Thread) -> bool:
    top = library_frames(thread.frames)
    if thread.gil or not any(is_interpreter_core(frame.module) for frame in top):
        return False
    # A stripped interpreter has no name for `take_gil`, but nothing else in it makes a timed wait
    # on a condition variable.
    return bool(find_frame(top, _TAKES_GIL) or find_frame(top, r"_*pthread_cond_timedwait"))


def _wants_lock(thread: Thread) -> bool:
    return bool(find_frame(library_frames(thread.frames), _TAKES_LOCK))


def _waits(threads: Sequence[Thread]) -> dict[int, int]:
    """The wait-for graph: maps the ID of each waiting thread to that of the thread it waits for."""
    holder = next((thread.id for thread in threads if thread.gil), None)
    known = {thread.id for thread in threads}
    awaited = {t.id: t.waits_for or (holder if _wants_gil(t) else None) for t in threads}
    return {waiter: owner for waiter, owner in awaited.items() if owner in known and owner}


def _deadlock(threads: Sequence[Thread]) -> list[Thread]:
    """The threads of a cycle in the wait-for graph, or none."""
    waits, by_id = _waits(threads), {thread.id: thread for thread in threads}
    while waits:
        path = [next(iter(waits))]
        while path[-1] in waits:
            path.append(waits.pop(path[-1]))
        if path[-1] in path[:-1]:
            return [by_id[member] for member in path[path.index(path[-1]) : -1]]
    return []


def blocking_thread(threads: Sequence[Thread], main: int) -> Thread | None:
    """The thread to look at first.

    In a deadlock it is chosen by its functions' names, so that every dump of one hang gets the same
    signature. Otherwise it is one that others wait for, the holder of the GIL, or the main thread,
    in that order.
    """
    if cycle := _deadlock(threads):
        return min(
            cycle, key=lambda thread: [label(f) for f in thread.frames if f.owner == "program"]
        )
    waits = _waits(threads)
    roots = set(waits.values()) - set(waits)
    return min(threads, key=lambda t: (t.id not in roots, not t.gil, t.id != main), default=None)


def _activity(thread: Thread) -> str:
    if thread.waits_for:
        owner = (
            "it holds itself"
            if thread.waits_for == thread.id
            else f"thread {thread.waits_for} holds"
        )
        return f"waits for a mutex that {owner}"
    if _wants_gil(thread):
        return "waits for the GIL"
    if _wants_lock(thread):
        return "waits for a Python lock"
    if thread.syscall:
        return f"is blocked in the system call `{thread.syscall}`"
    return "is running" if thread.state == "R" else "is stopped"


def _doing(thread: Thread) -> str:
    gil = "holds the GIL and " if thread.gil else ""
    return f"Thread {thread.id} {gil}{_activity(thread)}, {say.site(thread.frames)}."


def hang(crash: Crash) -> Diagnosis | None:
    if crash.dump.kind != "hang":
        return None
    first, cycle = crash.thread, _deadlock(crash.threads)
    waits = _waits(crash.threads)
    waiting = [thread for thread in crash.threads if waits.get(thread.id) == first.id]
    timeout = crash.dump.hang_timeout_ms
    summary = "no progress" + (f" for {timeout / 1000:g} s" if timeout else "")
    if len(cycle) == 1:
        summary, advice = "deadlock: a thread waits for itself", "Unlock the mutex on every path."
    elif cycle:
        summary = f"deadlock: {len(cycle)} threads wait for each other"
        advice = "Take the locks in one order everywhere."
        if any(thread.gil for thread in cycle):
            advice = "Release the GIL before waiting for a mutex (`Py_BEGIN_ALLOW_THREADS`)."
    elif first.gil and waiting:
        summary += (
            f": thread {first.id} holds the GIL, and {count(len(waiting), 'other')} must wait"
        )
        advice = "Native code that blocks or runs long must release the GIL."
    elif len(crash.threads) > 1 and all(map(_wants_lock, crash.threads)):
        summary += f": all {len(crash.threads)} threads wait for Python locks"
        advice = "Unless one has a timeout, this is a deadlock: take locks in one order everywhere."
    else:
        summary += f": thread {first.id} {_activity(first)}"
        advice = "If this is only slow, raise the timeout or call `crashscope.heartbeat()` here."
    others = [thread for thread in crash.threads[1:] if waits.get(thread.id) != first.id]
    named = cycle or [first, *waiting, *others]
    rest = len(crash.threads) - min(len(named), _THREADS_NAMED)
    has_gil = crash.dump.python and not crash.dump.python.free_threaded
    return Diagnosis(
        "hang",
        summary,
        say.sentences(
            *map(_doing, named[:_THREADS_NAMED]),
            "No thread holds the GIL."
            if has_gil and not any(t.gil for t in crash.threads)
            else None,
            f"The report shows {count(rest, 'more thread')} below." if rest > 0 else None,
        ),
        "certain",
        (advice,),
    )
