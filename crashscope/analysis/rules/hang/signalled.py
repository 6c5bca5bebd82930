"""Recognises what a process was stuck on when somebody ended it with a signal, as a watchdog does.

Such a dump is one of a crash, but tells of waits as that of a hang does. Where it cannot, as in a
core file of AArch64 or a dump from an older version, they are inferred from the stacks.
"""

from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Thread, Wait
from crashscope.analysis.ownership import library_frames
from crashscope.analysis.rules.hang import activity
from crashscope.analysis.rules.hang.diagnosis import specific_explanation
from crashscope.analysis.rules.hang.explanation import Explanation
from crashscope.analysis.rules.hang.locks import cycle_advice

# A thread that is merely passing through `pthread_mutex_lock` does not get as far as these.
_SLEEPS_ON_MUTEX = r"_*lll_lock_wait"
_JOINS = r"_*pthread_(?:clock)?join"


def _with_inferred_wait(thread: Thread) -> Thread:
    top = library_frames(thread.frames)
    may_wait = thread.syscall == "futex" or (thread.crashed and thread.state != "R")
    if thread.wait or thread.gil or not may_wait:
        return thread
    if activity.wants_python_lock(thread):
        is_join = activity.passes_through(thread.frames, activity.JOINS_THREAD)
        return thread._replace(wait=Wait("join" if is_join else "lock"))
    # A stripped C library has a name only for the exported function, with the sleep as its callee.
    is_nameless_sleep = top[1:] and not top[0].function and find_frame(top, r"_*pthread_mutex_lock")
    if is_nameless_sleep or find_frame(top, _SLEEPS_ON_MUTEX):
        return thread._replace(wait=Wait("mutex"))
    return thread._replace(wait=Wait("join")) if find_frame(top, _JOINS) else thread


def _inferred_deadlock(crash: Crash) -> Explanation | None:
    """Without a cycle to show, it takes that no thread is left which could release a lock.

    That is no proof here. A lock may have been handed to a thread that the signal had just halted,
    and busy threads then queue up behind it.
    """
    threads = list(map(_with_inferred_wait, crash.threads))
    waiting = [thread for thread in threads if thread.wait]
    others = (thread for thread in threads if not thread.wait)
    is_for_lock = any(t.wait and t.wait.kind != "join" and t.waker != "timeout" for t in waiting)
    if not is_for_lock or not all(crash.dump.python and activity.is_idle(t) for t in others):
        return None
    return Explanation("what looks like a deadlock", [cycle_advice(waiting)], threads=waiting)


def hang(crash: Crash) -> Explanation | None:
    """Its summary follows the word "during". What may have been only slow gets none."""
    found = specific_explanation(crash)
    if not (found and found.is_lasting):
        return _inferred_deadlock(crash)
    return found._replace(summary="a deadlock" if found.is_deadlock else f"a hang: {found.summary}")
