"""Notices the processes that have gone and left their snapshot behind, as only a kill does."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashscope.launch import procfs

POLL_SECONDS = 1


class Kill(NamedTuple):
    snapshot: Path
    seconds_later: float  # than the snapshot, when the process was found to be gone
    by_kernel: bool  # the kernel has killed a process for memory meanwhile


def _kills_for_memory() -> int:
    """The kernel's count, for the whole machine and all its cgroups."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M):
            return int(found[1])
    return 0


class Kills:
    def __init__(self) -> None:
        self._watched: dict[Path, int] = {}
        # The kernel's count from shortly before the last poll. A process that has been killed may
        # take a moment to give its memory back and vanish.
        self._counts = [_kills_for_memory()] * 3
        self._polled = 0.0

    def __bool__(self) -> bool:
        return bool(self._watched)

    def watch(self, snapshot: Path) -> None:
        from crashscope.dump.files import process_of_snapshot

        if pid := process_of_snapshot(snapshot):
            self._watched[snapshot] = pid

    def poll(self, at_once: bool = False) -> Iterator[Kill]:
        if not self._watched or not (at_once or time.monotonic() >= self._polled + POLL_SECONDS):
            return
        self._polled = time.monotonic()
        earlier, self._counts = self._counts[0], [*self._counts[1:], _kills_for_memory()]
        for path, pid in list(self._watched.items()):
            if procfs.look_up(pid) and path.exists():
                continue
            del self._watched[path]
            with suppress(OSError):  # it has been withdrawn
                yield Kill(path, time.time() - path.stat().st_mtime, self._counts[-1] > earlier)
