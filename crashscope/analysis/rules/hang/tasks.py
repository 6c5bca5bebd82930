"""Event loops, and the asyncio tasks and greenlets that they run."""

from collections.abc import Sequence

from crashscope.analysis import evidence as say
from crashscope.analysis.model import Frames, FramesOf, Task, Thread
from crashscope.analysis.names import label
from crashscope.analysis.ownership import first_python_frame, python_author
from crashscope.analysis.rules.hang import activity
from crashscope.analysis.rules.hang.paths import find_cycle, follow
from crashscope.analysis.wording import capitalized
from crashscope.dump.model import Dump

# The functions in which asyncio, and gevent or eventlet, run their loops; and those in which the
# latter two poll, which are installed code but no task.
_LOOP = r"(?:asyncio/(?:base_events|runners)|uvloop/__init__)\.py:run\w*"
_HUB = r"(?:gevent/hub|eventlet/hubs/hub)\.py:run"
_POLLER = r"(?:eventlet/hubs|gevent/(?:_ffi|libev|libuv))/\w+\.py:\w+"
# A notebook runs each cell inside its kernel's loop, which is no mistake of the cell's.
_CELL = r"IPython/core/interactiveshell\.py:run_code"
_SLEEP = r"(?:asyncio/tasks|gevent/hub|eventlet/greenthread)\.py:sleep"
_OTHER_TASKS = ("Task", "_GatheringFuture")


def _within_loop(thread: Thread) -> Frames | None:
    """The Python frames that the thread's innermost loop has called; None if it runs no loop."""
    frames = activity.python_frames(thread.frames)
    for index, frame in enumerate(frames):
        if activity.is_at(frame, _CELL):
            return None
        if activity.is_at(frame, _LOOP) or activity.is_at(frame, _HUB):
            return tuple(inner for inner in frames[:index] if not activity.is_at(inner, _POLLER))
    return None


def runs_on_loop(thread: Thread) -> bool:
    """Whether the thread is in a task or a callback of an event loop."""
    return activity.runs_programs_python(_within_loop(thread) or ())


def blocks_loop(thread: Thread) -> bool:
    return runs_on_loop(thread) and thread.state != "R" and not activity.wants_gil(thread)


def is_idle_loop(thread: Thread) -> bool:
    if _within_loop(thread) is None or runs_on_loop(thread):
        return False
    return thread.state != "R" and not (thread.wait or activity.wants_gil(thread))


def _edges(tasks: Sequence[Task]) -> dict[int, int]:
    known = {task.id for task in tasks}
    return {task.id: task.waits_for for task in tasks if task.waits_for in known and task.waits_for}


def cycle(tasks: Sequence[Task]) -> list[Task]:
    members = set(find_cycle(_edges(tasks)))
    return [task for task in tasks if task.id in members]


def chain(tasks: Sequence[Task], start: Task) -> list[Task]:
    by_id = {task.id: task for task in tasks}
    return [by_id[member] for member in follow(_edges(tasks), start.id)]


def sleeps(task: Task) -> bool:
    return activity.passes_through(task.frames[:2], _SLEEP)


def _signs_of_innocence(task: Task) -> tuple[bool, ...]:
    """A task that waits for others, sleeps, or is a library's own is seldom the one to look at."""
    own = first_python_frame(task.frames)
    return (
        not own or own.owner != "program",
        not own or python_author(own) == "other",
        task.waits_for is not None or task.awaits in _OTHER_TASKS,
        sleeps(task),
        activity.waiting_call(task.frames) is activity.QUEUE,
    )


def in_order(dump: Dump, frames_of: FramesOf) -> tuple[Task, ...]:
    """The dump's tasks, starting with the one to look at. Ties are broken as for threads."""
    tasks = [Task(t.id, t.name, t.kind, frames_of(t.stack), *t[4:]) for t in dump.tasks]
    members = {task.id for task in cycle(tasks)}

    def rank(task: Task) -> tuple[object, ...]:
        names = [label(frame) for frame in task.frames] if task.id in members else []
        return not task.is_overdue, task.id not in members, _signs_of_innocence(task), names

    return tuple(sorted(tasks, key=rank))


def stuck_task(threads: Sequence[Thread], tasks: Sequence[Task]) -> Task | None:
    """The task that a hang is about, if its loop has nothing to run, or only serves others."""
    is_about_task = tasks and threads and (tasks[0].loop_turns or is_idle_loop(threads[0]))
    return tasks[0] if is_about_task else None


def title(task: Task) -> str:
    noun = "greenlet" if task.kind == "greenlet" else "task"
    return f'{noun} "{task.name}"' if task.name else f"{noun} {task.id}"


def task_activity(task: Task, tasks: Sequence[Task]) -> str:
    other = next((each for each in tasks if each.id == task.waits_for), None)
    if task.awaits == "Lock":
        owner = "it holds itself" if other is task else other and f"{title(other)} holds"
        return "waits for a lock" + (f" that {owner}" if owner else "")
    if other or task.awaits in _OTHER_TASKS:
        return f"awaits {title(other) if other else 'other tasks'}"
    if sleeps(task):
        return "sleeps"
    if call := activity.waiting_call(task.frames):
        return call.doing
    if task.kind == "greenlet":
        return "is parked"
    return "awaits a future" if task.awaits else "is ready to run"


def doing(task: Task, tasks: Sequence[Task]) -> str:
    sentence = f"{title(task)} {task_activity(task, tasks)}, {say.site(task.frames)}."
    return capitalized(sentence)
