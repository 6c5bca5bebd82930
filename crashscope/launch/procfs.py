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


class LiveProcess(NamedTuple):
    pid: int
    parent: int
    name: str


def look_up(pid: int) -> LiveProcess | None:
    """None if it has ended, even if nobody has reaped it yet."""
    with suppress(OSError, ValueError):
        start, _, rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
        state, parent, *fields = rest.split()
        threads = int(fields[15])
        # A main thread that has ended before the others shows as a zombie too.
        if state not in b"ZX" or threads > 1:
            return LiveProcess(pid, int(parent), os.fsdecode(start.partition(b"(")[2]))
    return None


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
