"""Hangs among the threads of one process."""

from collections.abc import Sequence

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Thread
from crashscope.analysis.rules.hang import activity, graph
from crashscope.analysis.rules.hang.activity import passes_through, title
from crashscope.analysis.rules.hang.explanation import Explanation, culprit


def cycle_advice(cycle: Sequence[Thread]) -> str:
    kinds = {thread.wait.kind for thread in cycle if thread.wait}
    if len(cycle) > 1 and any(thread.gil for thread in cycle):
        what = "a mutex" if "mutex" in kinds else "a thread"
        return f"Release the GIL before waiting for {what} (`Py_BEGIN_ALLOW_THREADS`)."
    if "import" in kinds:
        return "Do not wait for a thread while a module is being imported: move that to a function."
    if kinds == {"join"}:
        return "Let one thread own the others, and only that one join them."
    if "join" in kinds:
        return "Release the lock before `join()`."
    if len(cycle) > 1:
        return "Take the locks in one order everywhere."
    if kinds == {"mutex"}:
        return "Unlock the mutex on every path."
    return (
        "`threading.Lock` cannot be taken twice. Use `RLock`, or keep the inner code out of the "
        "block; a signal handler or a `__del__` may run there too."
    )


def _threads_in_question(crash: Crash) -> Sequence[Thread]:
    """A deadline is about one thread. Others may have been stuck since long before it began."""
    if not crash.dump.deadline_thread:
        return crash.threads
    line = graph.chain(crash.threads, crash.thread)
    if activity.blocking_call(line[-1]) is activity.FUTURE:
        return line + [t for t in crash.threads if passes_through(t.frames, graph.POOL_WORKER)]
    return line


def thread_cycle(crash: Crash) -> Explanation | None:
    members = graph.cycle(_threads_in_question(crash))
    if not members:
        return None
    # Start with the first thread, or with those that lead from it into the cycle.
    named = [*graph.chain(crash.threads, crash.thread), *members]
    summary = f"{len(members)} threads wait for each other"
    if len(members) == 1:
        summary = "a thread waits for itself"
    advice = [cycle_advice(members)]
    if not all(map(graph.is_endless, members)):
        return Explanation(f"{summary}, until a timeout", advice, threads=named, is_lasting=False)
    # Any thread may release a plain Python lock, though hardly any program has another do so.
    is_plain = any(thread.wait and thread.wait.kind == "lock" for thread in members)
    return Explanation(summary, advice, (), named, "likely" if is_plain else "certain", True)


def orphaned_lock(crash: Crash) -> Explanation | None:
    thread = culprit(crash)
    if not (thread.wait and thread.wait.is_orphaned and thread.waker == "thread"):
        return None
    return Explanation(
        f"{title(thread)} waits for a lock that a thread did not release before it ended",
        ["Take the lock with `with`, so that an exception or an early return releases it."],
        certainty="likely",
    )


def starved_pool(crash: Crash) -> Explanation | None:
    workers = [t for t in crash.threads if passes_through(t.frames, graph.POOL_WORKER)]
    if culprit(crash) not in workers or not all(
        activity.blocking_call(t) is activity.FUTURE and t.waker == "thread" for t in workers
    ):
        return None
    return Explanation(
        "every thread of the pool waits for a future",
        ["Do not wait in a pool's job for another job of that pool. Give those their own pool."],
        ["If those futures are jobs of the same pool, no thread is free to run them."],
        certainty="likely",
        is_lasting=all(thread.waker == "thread" for thread in crash.threads),
    )


def all_waiting(crash: Crash) -> Explanation | None:
    """A lock that was taken with `acquire()` has no known holder, so no cycle can be shown."""
    locked = list(filter(activity.wants_python_lock, _threads_in_question(crash)))
    others = [
        t for t in crash.threads if not (activity.wants_python_lock(t) or activity.is_idle(t))
    ]
    is_endless = all(thread.waker == "thread" for thread in crash.threads)
    if not locked or (not is_endless and (len(locked) < 2 or any(not t.wait for t in others))):
        return None
    summary = f"{len(locked)} threads wait for Python locks"
    if len(locked) == 1:
        summary = f"{title(locked[0])} waits for a Python lock"
    elif len(locked) == len(crash.threads):
        summary = f"all {summary}"
    has_gil = crash.dump.python and not crash.dump.python.free_threaded
    return Explanation(
        summary,
        ["Take locks with `with`, so that every path releases them, and in one order everywhere."],
        [
            "No thread holds the GIL."
            if has_gil and not any(t.gil for t in crash.threads)
            else None,
            "Every thread waits for another, with no timeout." if is_endless else None,
        ],
        [*graph.chain(crash.threads, crash.thread), *locked],
        "likely",
        is_deadlock=is_endless,
        is_lasting=is_endless,
    )
