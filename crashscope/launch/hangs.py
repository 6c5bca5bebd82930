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

# Workers start a little after their parent and one another, and so do their timeouts. A batch
# ends this long after the last dump if every process has been heard from, and else at the limit.
_QUIET_SECONDS = 0.3
_LONGEST_BATCH_SECONDS = 2


class HangBatch(NamedTuple):
    stuck: list["Received"]  # the ones to report in full
    ancestors: list["Received"]  # of the stuck ones, and most likely waiting for them
    idle: list["Received"]  # all that showed signs of life when they were last heard from
    unwatched: list[LiveProcess]  # the library is not in them, so they could be stuck unseen
    is_all_idle: bool  # true only once, when every process has been heard from


class Hangs:
    def __init__(self, launched: int, with_children: bool) -> None:
        self._launched, self._with_children = launched, with_children
        self._batch: dict[int, Received] = {}
        self._latest: dict[int, Received] = {}  # of each live process, in any batch
        self._present: list[LiveProcess] = []  # the descendants as the batch began
        self._named_unwatched: set[LiveProcess] = set()
        self._stand_ins: set[int] = set()
        self._has_verdict = False
        self.limit = 0.0  # the latest that `due` can be
        self.due: float | None = None  # when to call `take`, by the monotonic clock

    def _descendants(self) -> list[LiveProcess]:
        """Without the processes that only stand in for another, as the pytest plugin leaves.

        If the launched process has become one of those, its child takes its place.
        """
        found = procfs.descendants(self._launched) if self._with_children else []
        self._stand_ins |= procfs.stand_ins(found)
        found = [process for process in found if process.pid not in self._stand_ins]
        if self._launched in self._stand_ins and found:
            self._launched = found.pop(0).pid
        return found

    def add(self, received: "Received") -> None:
        """Puts a dump into the batch, and sets `due`."""
        now, pid = time.monotonic(), received.dump.process.pid
        if not self._batch:
            self.limit = now + _LONGEST_BATCH_SECONDS
            self._present = self._descendants()
            self._latest = {p: last for p, last in self._latest.items() if procfs.look_up(p)}
        if pid in self._stand_ins:
            return
        if pid not in self._batch or self._batch[pid].dump.is_active:
            self._batch[pid] = self._latest[pid] = received
        if not self._present:
            self.due = now
        else:
            self.due = self.limit if self._without_dump() else min(now + _QUIET_SECONDS, self.limit)

    def _without_dump(self) -> list[LiveProcess]:
        return [process for process in self._present if process.pid not in self._latest]

    def take(self) -> HangBatch:
        """Ends the batch, and sorts its processes."""
        batch, self._batch, self.due = self._batch, {}, None
        # One that was there at both ends of the batch has had time to start its watchdog.
        unwatched = [
            process
            for process in self._without_dump()
            if not procfs.has_watchdog(process.pid) and procfs.look_up(process.pid)
        ]
        stuck = {pid for pid, received in batch.items() if not received.dump.is_active}
        # The timeout of a single program is a limit on its whole run, whatever it is doing. The
        # second look is for a shell or a build that was between two commands.
        is_alone = list(batch) == [self._launched] and unwatched == self._present
        if is_alone and (unwatched or not self._descendants()):
            stuck.add(self._launched)
        # A writer that a full pipe holds up is only the symptom of a reader that does not read.
        for pid, received in batch.items():
            if writers := {pipe.writer for pipe in received.dump.full_pipes} & stuck - {pid}:
                stuck = stuck - writers | {pid}
        parents = {process.pid: process.parent for process in self._present}
        parents |= {pid: received.dump.process.parent or 0 for pid, received in batch.items()}
        ancestors = {ancestor for pid in stuck for ancestor in _ancestors(pid, parents)}
        waiting = {pid for pid in ancestors & set(batch) if not _is_stuck_itself(batch[pid])}
        is_all_idle = not (stuck or self._has_verdict or self._without_dump())
        self._has_verdict |= bool(stuck) or is_all_idle
        unwatched = [process for process in unwatched if process not in self._named_unwatched]
        self._named_unwatched.update(unwatched)
        return HangBatch(
            [received for pid, received in batch.items() if pid in stuck - waiting],
            [received for pid, received in batch.items() if pid in waiting],
            [
                received
                for pid, received in self._latest.items()
                if received.dump.is_active and pid not in stuck | waiting
            ],
            unwatched,
            is_all_idle,
        )


def _is_stuck_itself(received: "Received") -> bool:
    """Whether one of its own threads holds it up, or it has missed a deadline."""
    dump = received.dump
    waits_for_lock = any(t.waits_for and t.wait and t.wait.kind != "join" for t in dump.threads)
    return not dump.is_active and (waits_for_lock or dump.deadline_thread is not None)


def _ancestors(pid: int, parents: dict[int, int]) -> list[int]:
    line = [pid]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return line[1:]
