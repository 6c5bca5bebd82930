"""Gathers the hang dumps that come together, and tells the stuck processes from the idle ones.

Each process has a timeout of its own. It is dumped once when that first runs out, marked as active
if it shows signs of life, and again whenever it shows none for a whole timeout.
"""

import time
from typing import TYPE_CHECKING, NamedTuple

from crashscope.launch import procfs
from crashscope.launch.procfs import LiveProcess

if TYPE_CHECKING:
    from crashscope.launch.received import Received

# Workers start a little after their parent and one another, and so do their timeouts. A gathering
# ends this long after the last dump if every process has been heard from, and else at the limit.
_QUIET_SECONDS = 0.3
_LONGEST_GATHERING_SECONDS = 2


class Gathering(NamedTuple):
    stuck: list["Received"]  # the ones to report in full
    waiting: list["Received"]  # their ancestors, which are most likely waiting for them
    idle: list["Received"]
    unwatched: list[LiveProcess]  # the library is not in them, so they could be stuck unseen


class Hangs:
    def __init__(self, launched: int, with_children: bool) -> None:
        self._launched, self._with_children = launched, with_children
        self._dumps: dict[int, Received] = {}
        self._heard: set[int] = set()
        self._present: list[LiveProcess] = []  # the descendants as the gathering began
        self.limit = 0.0  # the latest that `due` can be
        self.due: float | None = None  # when to call `take`, by the monotonic clock

    def add(self, received: "Received") -> None:
        now, pid = time.monotonic(), received.dump.process.pid
        if not self._dumps:
            self.limit = now + _LONGEST_GATHERING_SECONDS
            self._present = procfs.descendants(self._launched) if self._with_children else []
            self._heard &= {process.pid for process in self._present}
        if pid not in self._dumps or self._dumps[pid].dump.is_active:
            self._dumps[pid] = received
        self._heard.add(pid)
        if not self._present:
            self.due = now
        elif all(process.pid in self._heard for process in self._present):
            self.due = min(now + _QUIET_SECONDS, self.limit)
        else:
            self.due = self.limit

    def take(self) -> Gathering:
        dumps, self._dumps, self.due = self._dumps, {}, None
        # One that was there at both ends of the gathering has had time to start its watchdog.
        unwatched = [
            process
            for process in self._present
            if process.pid not in self._heard
            and not procfs.has_watchdog(process.pid)
            and procfs.look_up(process.pid)
        ]
        silent = {pid for pid, received in dumps.items() if not received.dump.is_active}
        # The timeout of a single program is a limit on its whole run, whatever it is doing.
        is_alone = len(unwatched) == len(self._present) and len(dumps) == 1
        if is_alone and self._launched in dumps and (unwatched or not self._has_children()):
            silent.add(self._launched)
        parents = {process.pid: process.parent for process in self._present}
        parents |= {pid: received.dump.process.parent or 0 for pid, received in dumps.items()}
        ancestors = {ancestor for pid in silent for ancestor in _ancestors(pid, parents)}
        return Gathering(
            [received for pid, received in dumps.items() if pid in silent - ancestors],
            [received for pid, received in dumps.items() if pid in ancestors],
            [received for pid, received in dumps.items() if pid not in silent | ancestors],
            unwatched,
        )

    def _has_children(self) -> bool:
        """A second look, since a shell or a build may have been between two commands."""
        return self._with_children and bool(procfs.descendants(self._launched))


def _ancestors(pid: int, parents: dict[int, int]) -> list[int]:
    line = [pid]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return line[1:]
