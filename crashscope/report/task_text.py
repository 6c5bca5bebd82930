"""Suspended tasks and parked greenlets, as every format shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.model import Frames, Task
from crashscope.analysis.rules.hang.tasks import task_activity, title
from crashscope.analysis.wording import capitalized, count
from crashscope.report.text_stack import Pen, stack_lines

_NAMES_SHOWN = 3
_PLACES_SHOWN = 12


class Place(NamedTuple):
    """The tasks that have one stack and wait for the same."""

    title: str
    status: str
    frames: Frames


def _title(group: Sequence[Task]) -> str:
    total = sum(task.total for task in group)
    if total == 1:
        return capitalized(title(group[0]))
    names = [task.name for task in group[:_NAMES_SHOWN] if task.name]
    listed = f" ({', '.join(names)}{', ...' * (total > len(names))})" if names else ""
    return count(total, "greenlet" if group[0].kind == "greenlet" else "task") + listed


def _status(group: Sequence[Task], tasks: Sequence[Task]) -> str:
    first = group[0]
    each = "each " if len(group) > 1 or first.total > 1 else ""
    return "over its deadline, " * first.is_overdue + each + task_activity(first, tasks)


def places(tasks: Sequence[Task]) -> list[Place]:
    groups: dict[object, list[Task]] = {}
    for task in tasks:
        groups.setdefault((task.frames, task.waits_for, task.is_overdue), []).append(task)
    return [
        Place(_title(group), _status(group, tasks), group[0].frames) for group in groups.values()
    ]


def task_sections(tasks: Sequence[Task], pen: Pen, shows_all: bool = False) -> list[list[str]]:
    every = places(tasks)
    shown = every if shows_all else every[:_PLACES_SHOWN]
    sections = [
        [pen(place.title, bold=True) + pen(f": {place.status}"), *stack_lines(place.frames, pen)]
        for place in shown
    ]
    if rest := len(every) - len(shown):
        more = count(rest, "more place")
        sections.append([pen(f"Tasks in {more} (`symbolize --all-threads` shows them)")])
    return sections
