"""Hangs of an event loop: it is blocked, or its tasks are."""

from collections.abc import Sequence

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Task
from crashscope.analysis.rules.hang import activity, graph, tasks
from crashscope.analysis.rules.hang.activity import title
from crashscope.analysis.rules.hang.explanation import Explanation, culprit

_TASKS_NAMED = 3


def blocked_loop(crash: Crash) -> Explanation | None:
    thread = next(filter(tasks.blocks_loop, (crash.thread, *crash.threads[1:2])), None)
    if thread is None or culprit(crash) is not graph.chain(crash.threads, thread)[-1]:
        return None
    advice = "Await an asynchronous form of this call, or pass it to `asyncio.to_thread()`."
    if activity.blocking_call(thread) is activity.FUTURE:
        advice = (
            "Use `await asyncio.wrap_future(...)`. If the future is from "
            "`run_coroutine_threadsafe()`, only this very loop can finish it."
        )
    elif activity.wants_python_lock(thread):
        advice = "Use `asyncio.Lock`, and never hold a `threading` lock across an `await`."
    return Explanation(
        f"{title(thread)} blocks its event loop, and {activity.activity(thread)}",
        [advice],
        ["No task or callback of that loop can run until the call returns."],
        is_lasting=False,
    )


def _about_tasks(crash: Crash) -> tuple[Sequence[Task], list[Task], list[str]] | None:
    """All tasks, the line of waits from the one that is stuck, and the evidence."""
    every = tasks.in_order(crash.dump, crash.frames_of)
    first = tasks.stuck_task(crash.threads, every)
    if first is None:
        return None
    line = tasks.chain(every, first)
    places = {task.frames: task for task in reversed(every)}
    others = (task for task in every if task not in line and places[task.frames] is task)
    named = [*line, *others][: max(len(line), _TASKS_NAMED)]
    loop = "The event loop is idle" + (", and has no timer." if _has_no_timer(crash) else ".")
    if not tasks.is_idle_loop(crash.thread):
        loop = "The event loop is serving other tasks."
    return every, line, [*(tasks.doing(task, every) for task in named), loop]


def _has_no_timer(crash: Crash) -> bool:
    return crash.thread.waker == "outside"


def task_cycle(crash: Crash) -> Explanation | None:
    every, line, evidence = _about_tasks(crash) or ((), [], [])
    members = tasks.cycle(every)
    if not line or line[-1] not in members:
        return None
    summary, advice = "a task waits for itself", "`asyncio.Lock` cannot be taken twice."
    if len(members) > 1:
        summary = f"{len(members)} tasks wait for each other"
        advice = "Take the locks in one order everywhere."
    if any(task.awaits != "Lock" for task in members):
        advice = "Do not await a task that needs a lock which you hold, or that awaits you."
    # A timer may cancel a task, as `asyncio.timeout()` does, and so break the cycle.
    is_final = _has_no_timer(crash)
    evidence = [*evidence[: len(line)], evidence[-1]]
    if not is_final:
        evidence.append("This is a deadlock, unless a timeout cancels one of the tasks.")
    return Explanation(summary, [advice], evidence, (), "likely", is_final)


def waiting_tasks(crash: Crash) -> Explanation | None:
    every, line, evidence = _about_tasks(crash) or ((), [], [])
    if not line:
        return None
    call = activity.waiting_call(line[-1].frames)
    limit = "`asyncio.wait_for()`" if line[0].kind == "asyncio" else "A timeout"
    advice = f"Find what should wake it. {limit} turns such a hang into an error."
    if tasks.sleeps(line[-1]):
        advice = "Look for a sleep that is too long, or a loop that polls or retries without end."
    summary = f"{tasks.title(line[0])} {tasks.task_activity(line[0], every)}"
    # A task may be waiting for a pool's thread, as after `to_thread()`.
    related = [
        thread
        for thread in crash.threads
        if thread.waits_for == crash.thread.id
        or (
            activity.passes_through(thread.frames, graph.POOL_WORKER)
            and not activity.is_idle(thread)
        )
    ]
    return Explanation(summary, [call.advice if call else advice], evidence, related)


def overdue_task(crash: Crash) -> Explanation | None:
    """Whatever the loop's thread happens to be doing for other tasks is then beside the point."""
    return waiting_tasks(crash) if any(task.is_overdue for task in crash.dump.tasks) else None
