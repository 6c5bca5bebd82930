"""Recognises a deadlock in a process that somebody ended with a signal, as a watchdog does.

Such a dump is one of a crash. It names the owners of the mutexes that the other threads wait for,
but for the thread that took the signal, and for Python's locks, there are only the stacks.
"""

from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Thread, Wait
from crashscope.analysis.ownership import library_frames
from crashscope.analysis.rules.hang import activity, graph
from crashscope.analysis.rules.hang.explanation import Explanation
from crashscope.analysis.rules.hang.locks import cycle_advice

# A thread that is merely passing through `pthread_mutex_lock` does not get as far as these.
_SLEEPS_ON_MUTEX = r"_*lll_lock_wait"
_JOINS = r"_*pthread_(?:clock)?join"


def _with_inferred_wait(thread: Thread) -> Thread:
    top = library_frames(thread.frames)
    if thread.wait or thread.gil or not (thread.crashed or thread.syscall == "futex"):
        return thread
    if activity.wants_python_lock(thread):
        is_join = activity.passes_through(thread.frames, activity.JOINS_THREAD)
        return thread._replace(wait=Wait("join" if is_join else "lock"))
    # A stripped C library has a name only for the exported function, with the sleep as its callee.
    is_nameless_sleep = top[1:] and not top[0].function and find_frame(top, r"_*pthread_mutex_lock")
    if is_nameless_sleep or find_frame(top, _SLEEPS_ON_MUTEX):
        return thread._replace(wait=Wait("mutex"))
    return thread._replace(wait=Wait("join")) if find_frame(top, _JOINS) else thread


def deadlock(crash: Crash) -> Explanation | None:
    """Without a cycle to show, it takes that no thread is left which could release a lock."""
    if members := graph.cycle(crash.threads):
        return Explanation("a deadlock", [cycle_advice(members)], threads=members)
    threads = list(map(_with_inferred_wait, crash.threads))
    waiting = [thread for thread in threads if thread.wait]
    others = (thread for thread in threads if not thread.wait)
    is_for_lock = any(thread.wait and thread.wait.kind != "join" for thread in waiting)
    if not is_for_lock or not all(crash.dump.python and activity.is_idle(t) for t in others):
        return None
    return Explanation("what looks like a deadlock", [cycle_advice(waiting)], threads=waiting)
