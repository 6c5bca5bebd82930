"""Follows the journal for the whole of a run.

Most runs have no dump, so nothing that reads or reports one is imported until it is needed.
"""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crashscope.errors import CrashscopeError
from crashscope.launch import kills, procfs
from crashscope.launch.hangs import Hangs
from crashscope.launch.journal import Entry, Event, Journal, ProgramEnded, Snapshot
from crashscope.launch.tree import Tree
from crashscope.report.plain import printable

if TYPE_CHECKING:
    from crashscope.analysis.model import Report
    from crashscope.launch.reporter import Reporter

# Helpers such as multiprocessing's resource tracker end only once they see that the program has,
# and a signal to a whole group ends its members in any order. So tracked processes get this long to
# follow the program, counted anew whenever one of them does.
_STRAGGLER_SECONDS = 1
_LONGEST_WAIT_SECONDS = 5  # a daemon that keeps starting processes must not hold us
_POLL_SECONDS = 0.02


class Run(NamedTuple):
    """What was launched, and how to report on it."""

    pid: int
    program: str
    dump: str
    children: bool
    symbols: Sequence[Path]
    suppressions: Sequence[Path]
    colour: bool
    say: Callable[[str], None]
    quiet: bool = False  # a heap with nothing to fix gets no report, and no file
    shows_reports: bool = True
    reports: "list[Report] | None" = None  # gains each report, whether or not it is shown

    def warn(self, message: str) -> None:
        self.say(f"crashscope: {printable(message)}")


class Follower:
    def __init__(self, run: Run, journal: Journal) -> None:
        self._run, self._journal = run, journal
        self._hangs = Hangs(run.pid, run.children)
        self._kills = kills.Kills()
        self._out_of_memory: set[int] = set()
        self._programs_kill: kills.Kill | None = None
        self._has_dumps = False
        self.tree = Tree()

    @cached_property
    def _reporter(self) -> "Reporter":
        from crashscope.launch.reporter import Reporter

        self._has_dumps = True
        return Reporter(self._run, self.tree)

    def follow(self) -> bool:
        """Reports until the program has ended. Returns whether there is something to fix."""
        while not isinstance(entry := self._next(), ProgramEnded):
            self._handle(entry)
            self._report_kills()
        self._await_stragglers()
        self._journal.close()
        while late := self._journal.take(0):
            self._handle(late)
        self._report_hangs()
        self._report_kills(is_last=True)
        is_killed = entry.status == -signal.SIGKILL
        if is_killed and self._run.pid not in self._out_of_memory:
            if self._programs_kill:
                self._programs_kill.note_in_snapshot()
            self._run.warn(
                f"{Path(self._run.program).name} (process {self._run.pid}) was killed by SIGKILL, "
                "which leaves no time for a dump. The usual senders are a supervisor whose timeout "
                "ran out, and the kernel when memory does; `dmesg` shows the latter."
            )
        if not (self._has_dumps or self.tree.without_verdict()):
            return False
        with self._errors_as_warnings():
            self._reporter.conclude(is_killed)
        return self._reporter.has_faults

    def _next(self) -> Entry | None:
        if self._hangs.due is None:
            return self._journal.take(kills.POLL_SECONDS if self._kills else None)
        entry = self._journal.take(max(0, self._hangs.due - time.monotonic()))
        if not entry or time.monotonic() >= self._hangs.limit:
            self._report_hangs()
        return entry

    def _await_stragglers(self) -> None:
        last_news = began = time.monotonic()
        while (
            time.monotonic() < min(last_news + _STRAGGLER_SECONDS, began + _LONGEST_WAIT_SECONDS)
        ) and any(procfs.look_up(process.pid) for process in self.tree.open_processes()):
            if entry := self._journal.take(_POLL_SECONDS):
                self._handle(entry)
                last_news = time.monotonic()

    def _report_hangs(self) -> None:
        if self._hangs.due is not None:
            with self._errors_as_warnings():
                self._reporter.report_hangs(self._hangs.take())

    def _report_kills(self, is_last: bool = False) -> None:
        for kill in self._kills.poll(is_last):
            with self._errors_as_warnings():
                if pid := self._reporter.report_if_out_of_memory(kill):
                    self._out_of_memory.add(pid)
                elif kill.pid == self._run.pid:
                    self._programs_kill = kill

    def _handle(self, entry: Entry | None) -> None:
        with self._errors_as_warnings():
            match entry:
                case Event(name="clean"):
                    self.tree.close(entry.pid)
                case Event():
                    self.tree.note(entry)
                case Snapshot():
                    self.tree.note_snapshot(entry.path)
                    self._kills.watch(entry.path)
                case Path() | bytes():
                    self._handle_dump(entry)

    def _handle_dump(self, source: Path | bytes) -> None:
        from crashscope.launch.received import Received

        received = Received(source)
        if received.dump.kind == "hang":
            self._hangs.add(received)
        elif received.dump.kind == "heap":
            self._reporter.add_heap(received)
        else:
            self._reporter.report_at_once(received)

    @contextmanager
    def _errors_as_warnings(self) -> Iterator[None]:
        """A bad dump, or a bug of ours, must cost neither the other reports nor the status."""
        try:
            yield
        except CrashscopeError as error:
            self._run.warn(str(error))
        except Exception as error:  # noqa: BLE001
            self._run.warn(f"cannot make a report: {error!r}")
