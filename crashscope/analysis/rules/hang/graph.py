"""Who waits for whom, and so where to look first."""

from collections.abc import Mapping, Sequence

from crashscope.analysis.model import Thread
from crashscope.analysis.names import label
from crashscope.analysis.rules.hang import activity, tasks
from crashscope.analysis.rules.hang.paths import find_cycle, follow
from crashscope.dump.model import Dump

POOL_WORKER = r"concurrent/futures/thread\.py:_worker"


def waits(threads: Sequence[Thread]) -> dict[int, int]:
    """The wait-for graph: maps the ID of each waiting thread to that of the thread it waits for."""
    holder = next((thread.id for thread in threads if thread.gil), None)
    known = {thread.id for thread in threads}
    awaited = {t.id: t.waits_for or (holder if activity.wants_gil(t) else None) for t in threads}
    return {waiter: owner for waiter, owner in awaited.items() if owner in known and owner}


def chain(threads: Sequence[Thread], start: Thread) -> list[Thread]:
    """The thread, the one that it waits for, and so on."""
    edges, by_id = waits(threads), {thread.id: thread for thread in threads}
    return [by_id[member] for member in follow(edges, start.id)]


def is_endless(thread: Thread) -> bool:
    """Whether only another thread can end its wait.

    A wait for the GIL has a timeout, but begins again after it, and so counts too.
    """
    # A fault's dump has no wakers, and names a mutex's owner only for a wait without a timeout.
    is_untimed_mutex = thread.waker is None and thread.waits_for is not None
    return thread.waker == "thread" or is_untimed_mutex or activity.wants_gil(thread)


def _cycle_among(threads: Sequence[Thread], edges: Mapping[int, int]) -> list[Thread]:
    by_id = {thread.id: thread for thread in threads}
    usable = {waiter: owner for waiter, owner in edges.items() if waiter in by_id}
    return [by_id[member] for member in find_cycle(usable)]


def cycle(threads: Sequence[Thread]) -> list[Thread]:
    """Threads that wait for each other: for good if there are such, and else until a timeout.

    Threads are seen one after another. So one that has run meanwhile does not count, as busy
    threads that take turns at a lock may each be seen waiting for the other.
    """
    edges = waits(threads)
    endless = list(filter(is_endless, threads))
    timed = [thread for thread in threads if thread.waker == "timeout"]
    return _cycle_among(endless, edges) or _cycle_among(endless + timed, edges)


def _worker_of(main: Thread, threads: Sequence[Thread]) -> Thread | None:
    """If the main thread only waits for work that was handed out, a thread that has such work."""
    call, is_in_loop = activity.blocking_call(main), tasks.is_idle_loop(main)
    if not (is_in_loop or (call and call.is_for_others_work)) or tasks.blocks_loop(main):
        return None
    busy = [thread for thread in threads if thread is not main and not activity.is_idle(thread)]
    pooled = [thread for thread in busy if activity.passes_through(thread.frames, POOL_WORKER)]
    others = [thread for thread in busy if not activity.is_background(thread)]
    return next(iter(pooled or (() if is_in_loop else others)), None)


def blocking_thread(threads: Sequence[Thread], dump: Dump) -> Thread | None:
    """The thread to look at first.

    That is the one whose deadline has passed. In a deadlock it is chosen by its functions' names,
    so that every dump of one hang gets the same signature. Otherwise it is the one that holds up
    the main thread, one that others wait for, the GIL's holder, or the main thread, in that order.
    """
    by_id = {thread.id: thread for thread in threads}
    if dump.deadline_thread in by_id:
        return by_id[dump.deadline_thread]
    if members := cycle(threads):
        return min(members, key=lambda t: [label(f) for f in t.frames if f.owner == "program"])
    if main := by_id.get(dump.process.pid):
        last = chain(threads, _worker_of(main, threads) or main)[-1]
        if last is not main:
            return last
    # To join a thread is how an idle supervisor waits, so that alone does not point at it.
    held_up = waits([t._replace(waits_for=None) if _joins(t) else t for t in threads])
    roots = set(held_up.values()) - set(held_up)
    return min(threads, key=lambda t: (t.id not in roots, not t.gil, t is not main), default=None)


def _joins(thread: Thread) -> bool:
    return bool(thread.wait and thread.wait.kind == "join")


def in_order(threads: Sequence[Thread], dump: Dump) -> list[Thread]:
    """The blocking thread, those that it waits for, those that wait for it, and idle ones last."""
    first = blocking_thread(threads, dump)
    if first is None:
        return []
    edges = waits(threads)
    places = {thread.id: place for place, thread in enumerate(chain(threads, first))}
    return sorted(
        threads,
        key=lambda t: (
            places.get(t.id, len(places)),
            edges.get(t.id) not in places,
            activity.is_idle(t) and t.id != dump.process.pid,
        ),
    )
