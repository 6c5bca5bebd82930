"""Reads the fields and records that say what a process waits for."""

from collections.abc import Callable

from crashscope.dump.fields import Fields, parse_number
from crashscope.dump.model import FullPipe, Stack, TaskRecord, WaitRecord


def wait(fields: Fields, stack_of: Callable[[Fields, str], Stack]) -> WaitRecord | None:
    """Of a `thread` record."""
    if "waits-for" in fields.raw:
        return WaitRecord("mutex")
    if "wait" not in fields.raw:
        return None
    taken = stack_of(fields, "taken") if "taken" in fields.raw else None
    return WaitRecord(fields.text("wait"), taken, bool(fields.flag("orphaned")))


def thread_names(fields: Fields) -> list[tuple[int, str]]:
    pairs = (item.partition(":") for item in fields.items("list"))
    return [(parse_number(thread, "list"), name) for thread, _, name in pairs]


def task(fields: Fields, stack: Stack) -> TaskRecord:
    return TaskRecord(
        fields.number("id"),
        fields.text("name", ""),
        fields.text("kind", "asyncio"),
        stack,
        fields.optional_number("count") or 1,
        fields.optional_text("awaits"),
        fields.optional_number("waits-for"),
        bool(fields.flag("overdue")),
        bool(fields.flag("loop-turns")),
    )


def full_pipe(fields: Fields) -> FullPipe:
    return FullPipe(
        fields.number("writer"),
        fields.text("writer-name", ""),
        fields.optional_number("reader"),
        fields.text("reader-name", ""),
    )
