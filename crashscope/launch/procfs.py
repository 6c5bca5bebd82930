"""What /proc says about processes that are running now. Without /proc there seem to be none."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_WATCHDOG_THREAD = b"crashscope-hang\n"  # as in native/monitor/watchdog.c
# The names of a supervisor's assistants. Every supervisor has the first.
WITNESS_TITLE, RELAY_TITLE = "signal-witness", "notify-relay"
# Fields of /proc/PID/stat, numbered as in proc(5).
_NAME, _STATE, _PARENT, _THREADS, _ARGUMENTS_START, _ARGUMENTS_END = 2, 3, 4, 20, 48, 49


class LiveProcess(NamedTuple):
    pid: int
    parent: int
    name: str


def _stat(pid: int | str) -> dict[int, bytes]:
    """The fields of /proc/PID/stat from the name on. Empty if the process or /proc is not there."""
    with suppress(OSError):
        # The name stands in brackets, and may itself have brackets and spaces.
        start, _, rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
        if rest:
            return dict(enumerate([start.partition(b"(")[2], *rest.split()], _NAME))
    return {}


def look_up(pid: int) -> LiveProcess | None:
    """None if it has ended, even if nobody has reaped it yet."""
    fields = _stat(pid)
    # A main thread that has ended before the others shows as a zombie too.
    if _THREADS in fields and (fields[_STATE] not in b"ZX" or int(fields[_THREADS]) > 1):
        return LiveProcess(pid, int(fields[_PARENT]), os.fsdecode(fields[_NAME]))
    return None


def is_continued(pid: int) -> bool:
    """Whether it is known not to be stopped. A /proc of another PID namespace cannot tell."""
    with suppress(OSError):
        if os.readlink("/proc/self") == str(os.getpid()):
            return _stat(pid).get(_STATE, b"T") not in b"Tt"
    return False


def is_our_descendant(pid: int) -> bool:
    while pid and pid != os.getpid():
        pid = int(_stat(pid).get(_PARENT, 0))
    return bool(pid)


def own_command_line() -> tuple[int, int]:
    """The addresses at which it starts and ends, or zeros."""
    fields = _stat("self")
    return int(fields.get(_ARGUMENTS_START, 0)), int(fields.get(_ARGUMENTS_END, 0))


def descendants(pid: int) -> list[LiveProcess]:
    children = defaultdict(list)
    with suppress(OSError):
        for process in map(look_up, map(int, filter(str.isdigit, os.listdir("/proc")))):
            if process:
                children[process.parent].append(process)
    found = children.pop(pid, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def stand_ins(processes: Iterable[LiveProcess]) -> set[int]:
    """The assistants among these, and their supervisors: `crashscope run`, or pytest's."""
    assistants = (each for each in processes if each.name in (WITNESS_TITLE, RELAY_TITLE))
    return {pid for each in assistants for pid in (each.pid, each.parent)}


def program_behind(pid: int) -> int:
    """The ID that a shell or a service manager knows may be that of a supervisor."""
    with suppress(OSError):
        listed = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()  # the oldest first
        children = list(filter(None, map(look_up, map(int, listed))))
        ours = stand_ins(children)
        programs = [child.pid for child in children if child.pid not in ours]
        if ours and programs:
            return program_behind(programs[0])
    return pid


def has_watchdog(pid: int) -> bool:
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                if (thread / "comm").read_bytes() == _WATCHDOG_THREAD:
                    return True
    return False
