"""What /proc says about processes that are running now. Without /proc there seem to be none."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_WATCHDOG_THREAD = b"crashscope-hang\n"  # as in native/monitor/watchdog.c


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


def has_watchdog(pid: int) -> bool:
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                if (thread / "comm").read_bytes() == _WATCHDOG_THREAD:
                    return True
    return False
