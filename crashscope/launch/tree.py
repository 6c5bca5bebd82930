"""Keeps account of the tracked processes, so that none ends without a verdict.

A process is owed one from its start until it sends a last dump or says that it is clean. These are
the events:

    start PARENT PROGRAM   tracking has begun, after a fork or in a new program
    exec PATH              it is about to execute a program, whose start should follow
    exec-failed            it goes on as it was
    spawn PATH             it was made by posix_spawn(); its own events may have come already
    clean                  it has ended, and the scan found nothing
"""

from collections import OrderedDict
from pathlib import Path

from crashscope.launch.journal import Event

# How many ended processes are remembered, for a `spawn` that comes late. It comes as soon as the
# parent runs again, and a process ID is not used again this soon.
_ENDED_KEPT = 4096


class Process:
    def __init__(self, pid: int, program: str = "") -> None:
        self.pid = pid
        self.program = program  # empty until tracking has begun
        self.executing = ""  # a program that has not been heard from
        self.snapshot: Path | None = None

    @property
    def name(self) -> str:
        return Path(self.executing or self.program).name


class Tree:
    def __init__(self) -> None:
        self.checked = 0  # processes that have had their verdict
        self._open: dict[int, Process] = {}
        self._replaced: list[Process] = []  # they ended unseen, and others have their IDs now
        self._ended: OrderedDict[int, None] = OrderedDict()

    def note(self, event: Event) -> None:
        pid, process = event.pid, self._open.get(event.pid)
        match event.name:
            case "start":
                if process and not process.executing:
                    self._replaced.append(process)
                self._open[pid] = Process(pid, event.detail.partition(" ")[2] or "?")
            case "exec":
                self._open.setdefault(pid, Process(pid)).executing = event.detail or "?"
            case "spawn" if not process and pid not in self._ended:
                self.note(event._replace(name="exec"))
            case "exec-failed" if process:
                process.executing = ""
                if not process.program:  # a child of vfork(), which has nothing of its own
                    del self._open[pid]

    def note_snapshot(self, path: Path) -> None:
        from crashscope.dump.files import process_of_snapshot

        if process := self._open.get(process_of_snapshot(path) or 0):
            process.snapshot = path

    def close(self, pid: int) -> Process | None:
        """Notes that a process has had its verdict."""
        self._ended[pid] = None
        self._ended.move_to_end(pid)
        if len(self._ended) > _ENDED_KEPT:
            self._ended.popitem(last=False)
        process = self._open.pop(pid, None)
        self.checked += process is not None
        return process

    def open_processes(self) -> list[Process]:
        """Those that may still be running."""
        return list(self._open.values())

    def without_verdict(self) -> list[Process]:
        return [*self._replaced, *self._open.values()]
