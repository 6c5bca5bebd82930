"""Decides which of a run's dumps deserve a report and a file, and prints the reports.

Crashes and hangs are printed as they happen. All the heaps get one report, at the end.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from crashscope.analysis.model import Report
from crashscope.analysis.rules.signals import raised_its_signal
from crashscope.dump.files import is_dump
from crashscope.dump.model import Dump
from crashscope.errors import CrashscopeError
from crashscope.launch import procfs, unchecked
from crashscope.launch.follower import Run
from crashscope.launch.hangs import HangBatch
from crashscope.launch.kills import Kill
from crashscope.launch.received import Received
from crashscope.launch.tree import Process, Tree
from crashscope.pipeline import Pipeline
from crashscope.report import text
from crashscope.report.joined_heaps import HeapReports
from crashscope.report.processes import (
    dumps_sentence,
    main_thread_lines,
    processes_title,
    relatives_lines,
    title_of,
)
from crashscope.report.text_stack import Pen

# A server that recycles a leaking worker, or a suite of leaking tests, would fill the folder.
_FILES_A_FINDING = 32
_TO_SUPPRESS = "If a leak is intended, `--format suppressions` writes a suppression for it."
_WAIT_IS_HIDDEN = (
    "the kernel hides what it waits for, as it does after setuid(), so only a busy loop is "
    "noticed. Send heartbeats, or call prctl(PR_SET_DUMPABLE, 1)."
)


class Reporter:
    def __init__(self, run: Run, tree: Tree) -> None:
        self._run, self._tree = run, tree
        self._pen = Pen(colour=run.colour)
        self._heap = HeapReports()
        self._heap_files: list[str] = []
        self._first_with: dict[object, int] = {}  # the process whose report told of each bug
        self._crashed: set[int] = set()
        self._child_deaths: set[tuple[int | None, str]] = set()  # the parent's ID, and the signal
        self.has_faults = False

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._run.symbols, suppressions=self._run.suppressions)

    def _report(self, received: Received) -> Report:
        report = self._pipeline.report(received.dump)
        self.has_faults |= report.has_faults
        return report

    def _save(self, received: Received) -> None:
        received.save(self._run.dump, self._run.say)

    def _print(self, report: Report, *more_lines: str) -> None:
        if self._run.reports is not None:
            self._run.reports.append(report)
        if not self._run.shows_reports:
            return
        if self._run.quiet and not report.diagnosis and report.dump.kind == "heap":
            if not report.has_faults:
                self._say_unchecked(report.unchecked)
                return
            report = report._replace(heap=None)
        body = text.render(report, colour=self._run.colour).rstrip()
        self._run.say("\n".join(["", body, *more_lines]))

    def report_at_once(self, received: Received) -> None:
        """For a crash, and for a dump that the program asked for and could not save."""
        dump, was_saved = received.dump, received.path
        if dump.kind == "crash":
            self._crashed.add(dump.process.pid)
            process = self._tree.close(dump.process.pid)
        if not self._drop_if_relayed(received):
            if self._run.dump != "-":  # or it is on standard error already
                self._save(received)
            self._print_unless_known(received, is_announced=bool(was_saved))
        if dump.signal:
            self._child_deaths.add((dump.process.parent, dump.signal.name))
        if dump.kind == "crash" and process and process.snapshot:
            self._add_snapshot(process, keep=process.pid == self._run.pid)

    def _drop_if_relayed(self, received: Received) -> bool:
        """A wrapper such as `timeout` ends itself with the signal that ended its child.

        Its report would push the real one off the screen, and `symbolize` would take its dump, as
        the newest.
        """
        process, signal = received.dump.process, received.dump.signal
        if not signal or (process.pid, signal.name) not in self._child_deaths:
            return False
        if not raised_its_signal(self._pipeline.report(received.dump)):
            return False
        with suppress(OSError):
            if received.path and is_dump(received.path):
                received.path.unlink()
        self._run.warn(
            f"{title_of(process)} only repeated its child's {signal.name}; its own dump is dropped"
        )
        return True

    def _print_unless_known(self, received: Received, is_announced: bool, *more_lines: str) -> None:
        report, process = self._report(received), received.dump.process
        bug = report.signature, _line_of_bug(report)
        first = self._first_with.get(bug)
        self._first_with.setdefault(bug, process.pid)
        event = f"{received.dump.kind} in {title_of(process)}"
        place = f"; the dump is {received.path}" if received.path else ""
        if first and report.diagnosis:
            earlier = "before" if first == process.pid else f"in process {first}"
            self._run.warn(f"{event}, the same as {earlier}{place}")
            return
        if not is_announced:
            self._run.say("")
            self._run.warn(event + place)
        self._print(report, *more_lines)

    def report_if_out_of_memory(self, kill: Kill) -> int | None:
        """Returns the ID of the process, if it was near a limit when it was last seen."""
        dump = Received(kill.snapshot).dump
        process = dump.process
        if not dump.heap.pressure or process.pid in self._crashed:
            return None
        kill.note_in_snapshot()
        report = self._report(Received(kill.snapshot))
        self._tree.close(process.pid)
        self._run.say("")
        self._run.warn(f"{title_of(process)} was killed; its dump is {kill.snapshot}")
        self._print(report._replace(unchecked=()))
        return process.pid

    def report_hangs(self, batch: HangBatch) -> None:
        stuck, ancestors, idle, unwatched, is_all_idle = batch
        for received in (*stuck, *ancestors):
            if received in stuck or not received.dump.is_active:
                self._save(received)
        relatives = relatives_lines(
            [self._pipeline.report(received.dump) for received in ancestors],
            [str(received.path) for received in ancestors if received.path],
            [received.dump.process for received in idle],
            self._pen,
        )
        for received in stuck:
            self._print_unless_known(received, False, *relatives)
            relatives = []
        hidden = [received.dump.process for received in idle if _wait_is_hidden(received.dump)]
        if is_all_idle and hidden:
            self._say_unchecked([f"{title_of(*hidden)}: {_WAIT_IS_HIDDEN}"])
        elif is_all_idle:
            self._run.warn("no process is stuck; each is at work, or waits for work:")
            reports = [self._pipeline.report(received.dump) for received in idle]
            self._say_lines([self._pen(f"  {line}") for line in main_thread_lines(reports)])
        if unwatched:
            names = processes_title((each.name, each.pid) for each in unwatched)
            self._say_unchecked([f"{names}: crashscope is not preloaded, so no hang is noticed."])

    def add_heap(self, received: Received) -> None:
        pid = received.dump.process.pid
        process = self._tree.close(pid)
        if process:
            _remove_snapshot(process)
        if process and not received.dump.process.program:  # it had no /proc, as after chroot()
            named = received.dump.process._replace(program=process.program)
            received.dump = received.dump._replace(process=named)
        if pid == self._run.pid and not self._run.quiet:
            self._save(received)
        report = self._report(received)
        sharing = self._heap.add(report, is_launched=pid == self._run.pid)
        if 0 < sharing <= _FILES_A_FINDING and (report.has_faults or not self._run.quiet):
            self._save(received)
        if received.path:
            self._heap_files.append(str(received.path))

    def _add_snapshot(self, process: Process, keep: bool) -> None:
        """It is the last word on a process that could leave no other."""
        assert process.snapshot
        with suppress(CrashscopeError):  # the process may have removed it just before it ended
            # Its crash, or our own sentence on how it ended, says why no scan ran.
            report = self._report(Received(process.snapshot))._replace(unchecked=(), diagnosis=None)
            if self._heap.add(report, is_killed=keep) or keep:
                self._heap_files.append(str(process.snapshot))
            else:
                _remove_snapshot(process)

    def conclude(self, is_killed: bool) -> None:
        missing = self._tree.without_verdict()
        for process in missing:
            if process.snapshot and not procfs.look_up(process.pid):
                self._add_snapshot(process, keep=True)
        reasons = unchecked.by_reason(missing, self._run.pid if is_killed else None)
        sentences = [f"{processes_title(who)}: {why}" for why, who in reasons.items()]
        total = self._tree.checked + len(missing)
        report = self._heap.joined(is_tree=total > 1)
        sentences += report.unchecked if report else ()
        # After a crash, "0 findings" would mislead, and push the crash off the screen.
        if not report or (self._crashed and not report.findings):
            self._say_unchecked(sentences)
            return
        lines = [self._pen(f"This report covers {total:,} processes.", dim=True)] * (total > 1)
        if self._heap_files:
            lines.append(self._pen(dumps_sentence(self._heap_files), dim=True))
        if self._heap_files and any(finding.kind == "leak" for finding in report.findings):
            lines.append(self._pen(_TO_SUPPRESS, dim=True))
        self._print(report._replace(unchecked=tuple(sentences)), *lines)

    def _say_unchecked(self, sentences: Sequence[str]) -> None:
        mark = self._pen("Not checked: ", fg="yellow", bold=True)
        self._say_lines([mark + self._pen(sentence) for sentence in sentences])

    def _say_lines(self, lines: Sequence[str]) -> None:
        if lines:
            self._run.say("\n".join(lines))


def _line_of_bug(report: Report) -> int | None:
    """Tells apart two bugs in one function. A busy loop is one bug wherever it is caught."""
    is_busy = report.dump.kind == "hang" and any(t.state == "R" for t in report.threads[:1])
    return report.blame.frame.line if report.blame and not is_busy else None


def _wait_is_hidden(dump: Dump) -> bool:
    return any(t.id == dump.process.pid and t.state == "S" and not t.syscall for t in dump.threads)


def _remove_snapshot(process: Process) -> None:
    """A process that has dropped its privileges cannot do so itself."""
    with suppress(OSError):
        if process.snapshot and is_dump(process.snapshot):
            process.snapshot.unlink()
