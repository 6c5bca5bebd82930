"""From a parsed dump to a report.

This is the one stage that joins files on disk to the analysis.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crashscope.analysis import allocations, heap
from crashscope.analysis.blame import blame
from crashscope.analysis.crash import Crash, Variables
from crashscope.analysis.diagnose import diagnose
from crashscope.analysis.model import (
    Blame,
    Bug,
    Diagnosis,
    Finding,
    Frame,
    Frames,
    FramesOf,
    Report,
    Task,
    Thread,
    Wait,
)
from crashscope.analysis.names import basename
from crashscope.analysis.rules.hang import graph
from crashscope.analysis.rules.hang import tasks as hang_tasks
from crashscope.analysis.signature import identify_bug
from crashscope.dump.model import Distribution, Dump, ThreadRecord
from crashscope.errors import CrashscopeError
from crashscope.pipeline.code import CodeInspector
from crashscope.pipeline.frames import StackResolver
from crashscope.pipeline.notes import symbol_notes
from crashscope.symbols.cache import results
from crashscope.symbols.files.safe import local_path, open_regular
from crashscope.symbols.source import Sources
from crashscope.symbols.symbolizer import Symbolizer

if TYPE_CHECKING:
    from crashscope.analysis.heap.suppressions import Pattern

# A dump chooses the folder that this list is read from, so its size needs a limit.
_LARGEST_FILE_LIST = 16 << 20


class Pipeline:
    """Makes reports. It keeps what it has looked up, so one pipeline should serve many dumps."""

    def __init__(
        self,
        symbols: Sequence[Path] = (),
        sources: Sequence[Path] = (),
        suppressions: Sequence[Path] = (),
        *,
        may_fork: bool = False,
    ) -> None:
        """`may_fork` is for our own commands. A program that calls us might not survive a fork."""
        self._may_fork = may_fork
        self._suppressions = [
            pattern for path in suppressions for pattern in _read_suppressions(path)
        ]
        self._symbolizer = Symbolizer(symbols)
        self._sources = Sources(sources)
        self._has_source = functools.cache(_is_local_source)

    def report(self, dump: Dump) -> Report:
        resolver = StackResolver(dump, self._symbolizer, self._sources)
        if self._may_fork:
            self._may_fork = (
                False  # later dumps mostly have the same modules, which are open by then
            )
            self._fill_cache(dump, resolver)
        resolver.prepare(dump.stacks.values())
        quoted = functools.cache(resolver.quoted)
        threads = [
            t._replace(frames=quoted(t.frames)) for t in _threads(dump, dump.threads, resolver)
        ]
        verdict = heap.verdict(dump, resolver.frames_of, self._has_source, self._suppressions)
        findings = tuple(
            f._replace(
                allocated=quoted(f.allocated), freed=quoted(f.freed), misused=quoted(f.misused)
            )
            for f in verdict.findings
        )
        findings = tuple(heap.with_suspects(f, dump) if f.is_of_objects else f for f in findings)
        tasks = tuple(
            t._replace(frames=quoted(t.frames))
            for t in hang_tasks.in_order(dump, resolver.frames_of)
        )
        diagnosis, bug = self._explain(dump, threads, tasks, findings, resolver, in_detail=True)
        report = Report(
            dump.complete,
            bug.signature,
            diagnosis,
            tuple(threads),
            allocations.resolve(dump.allocations, resolver.frames_of),
            findings,
            heap.live_heap(dump, resolver.frames_of, self._has_source),
            self._notes(dump, _shown(dump, threads, findings, bug.blame), resolver),
            dump,
            bug.blame,
            verdict.unchecked,
            verdict.one_time_losses,
            tasks=tasks,
            suppressed=verdict.suppressed,
        )
        return self._with_holders(report, resolver)

    def _with_holders(self, report: Report, resolver: StackResolver) -> Report:
        dump = report.dump
        if not dump.heap.holdings:
            return report
        from crashscope.analysis.heap import holders, sites
        from crashscope.pipeline.holders import NativeRoots

        lines = sites.Sites(dump, resolver.frames_of, self._has_source)
        roots = NativeRoots(dump, self._symbolizer, resolver)
        return holders.Holders(dump.heap.holdings, lines, roots.name).add_to(report)

    def signature(self, dump: Dump) -> Bug:
        """Gives the signature that `report` would, but faster, since it reads no variables, no
        source and no stacks of other threads.
        """
        resolver = StackResolver(dump, self._symbolizer, self._sources)
        crashed = [thread for thread in dump.threads if thread.crashed and dump.kind != "hang"]
        threads = _threads(dump, crashed or dump.threads, resolver)
        tasks = hang_tasks.in_order(dump, resolver.frames_of)
        verdict = heap.verdict(dump, resolver.frames_of, self._has_source, self._suppressions)
        return self._explain(dump, threads, tasks, verdict.findings, resolver, in_detail=False)[1]

    def _explain(
        self,
        dump: Dump,
        threads: list[Thread],
        tasks: Sequence[Task],
        findings: Sequence[Finding],
        resolver: StackResolver,
        in_detail: bool,
    ) -> tuple[Diagnosis | None, Bug]:
        """Only `in_detail` are variables and packages' lists of files read."""
        frames = _main_stack(threads, tasks)
        installs = _installs if in_detail else lambda distribution, file: False
        blamed, diagnosis = None, heap.misuse_diagnosis(dump, findings)
        if exhausted := heap.death(dump, frames, resolver.frames_of, self._has_source):
            diagnosis, frames, blamed = _of_exhaustion(*exhausted)
        elif not diagnosis and dump.kind in ("crash", "hang"):
            code = CodeInspector(dump, self._symbolizer, resolver.module_of)
            slow = code.names, code.arguments, code.texts, code.holds
            variables = Variables(code.trace, *(slow if in_detail else ()))
            crash = Crash(dump, threads, resolver.frames_of, code.decode(), variables)
            diagnosis, blamed = diagnose(crash, frames, lambda some: blame(some, dump, installs))
        elif diagnosis := diagnosis or _hang_seen_from_outside(dump, threads, resolver):
            blamed = blame(frames, dump, installs)
        return diagnosis, identify_bug(dump, diagnosis, frames, findings)._replace(blame=blamed)

    def _fill_cache(self, dump: Dump, resolver: StackResolver) -> None:
        """Makes the slow lookups of a first report on several CPUs at once."""
        if (jobs := resolver.slow_lookups()) and results.can_be_kept():
            from crashscope.pipeline.parallel import share

            # Decoding is slow for its import of capstone, which this process may need again.
            decode = CodeInspector(dump, self._symbolizer, resolver.module_of).decode
            share([decode, *jobs] if dump.instruction else jobs)

    def _notes(self, dump: Dump, frames: Frames, resolver: StackResolver) -> tuple[str, ...]:
        placed = [(frame, module) for frame in frames if (module := resolver.module_of(frame))]
        notes = [*dump.notes, *symbol_notes(placed, self._symbolizer)]
        if dump.python and not dump.python.frames_known:
            notes.append(f"crashscope cannot read the frames of Python {dump.python.version}.")
        files = {frame.file for frame in frames if frame.file and frame.owner == "program"}
        notes += [n for n in self._sources.notes() if any(n.startswith(file) for file in files)]
        return tuple(dict.fromkeys(notes))


def _hang_seen_from_outside(
    dump: Dump, threads: list[Thread], resolver: StackResolver
) -> Diagnosis | None:
    if not dump.is_from_outside:
        return None
    from crashscope.analysis.rules.hang.diagnosis import hang_seen_from_outside

    no_variables = Variables(lambda frame, register: None)
    return hang_seen_from_outside(Crash(dump, threads, resolver.frames_of, None, no_variables))


def _of_exhaustion(
    diagnosis: Diagnosis, line: Frame | None
) -> tuple[Diagnosis, Frames, Blame | None]:
    """The line that holds the memory identifies the bug, whichever line happened to be running."""
    return (diagnosis, (line,), Blame(line)) if line else (diagnosis, (), None)


def _main_stack(threads: Sequence[Thread], tasks: Sequence[Task]) -> Frames:
    """The stack that is blamed, and that identifies the bug."""
    if task := hang_tasks.stuck_task(threads, tasks):
        return task.frames
    return threads[0].frames if threads else ()


def _thread(dump: Dump, thread: ThreadRecord, frames_of: FramesOf) -> Thread:
    wait = None
    if record := thread.wait:
        taken = frames_of(record.taken) if record.taken else ()
        wait = Wait(record.kind, taken[0] if taken else None, record.is_orphaned)
    frames = frames_of(thread.stack)
    waiting = thread.gil, thread.state, thread.syscall, thread.waits_for, thread.waker, wait
    is_target = thread.crashed and dump.has_foreign_signal
    return Thread(
        thread.id, thread.name, thread.crashed, frames, thread.stack.end, *waiting, is_target
    )


def _is_local_source(file: str) -> bool:
    """A relative name was relative to a folder of the build, and says nothing of this machine."""
    return os.path.isabs(file) and os.path.isfile(file)


def _read_suppressions(path: Path) -> "list[Pattern]":
    from crashscope.analysis.heap.suppressions import parse

    try:
        return parse(path.read_text("utf-8-sig", "replace"), str(path))
    except OSError as error:
        raise CrashscopeError(f"cannot read {path}: {error.strerror}") from error


def _threads(dump: Dump, chosen: Sequence[ThreadRecord], resolver: StackResolver) -> list[Thread]:
    """Resolves the chosen threads, and puts the one that the report is about first."""
    threads = [_thread(dump, thread, resolver.frames_of) for thread in chosen]
    if dump.kind == "hang" or dump.is_from_outside:
        return graph.in_order(threads, dump)
    return sorted(threads, key=lambda thread: not thread.crashed)


def _shown(
    dump: Dump, threads: Sequence[Thread], findings: Sequence[Finding], blamed: Blame | None
) -> Frames:
    """The frames that a report shows by default. Only their modules deserve notes on symbols."""
    shown = {"crash": threads[:1], "heap": ()}.get(dump.kind, threads)
    stacks = [_without_launcher(thread.frames, dump) for thread in shown]
    stacks += [(blamed.frame,)] if blamed else []
    stacks += [frames for f in findings for frames in (f.misused, f.freed, f.allocated)]
    return tuple(frame for frames in stacks for frame in frames)


def _without_launcher(frames: Frames, dump: Dump) -> Frames:
    """Drops the frames in which the executable only starts Python, as PyInstaller's does."""
    program = basename(dump.process.program)
    last = max((i for i, f in enumerate(frames) if f.language == "python"), default=len(frames))
    return tuple(frame for i, frame in enumerate(frames) if i <= last or frame.module != program)


def _installs(distribution: Distribution, file: str) -> bool:
    """Whether a distribution's own list of files has this one.

    That can be told only if the same version is installed on this machine too.
    """
    folder = f"{distribution.name}-{distribution.version}.dist-info"
    try:
        with open_regular(local_path(distribution.folder) / folder / "RECORD") as stream:
            return f"\n{file},".encode(errors="replace") in b"\n" + stream.read(_LARGEST_FILE_LIST)
    except OSError:
        return False
