"""From a parsed dump to a report: the one place that joins files on disk to pure analysis."""

import functools
from collections.abc import Sequence
from pathlib import Path

from crashscope.analysis import allocations, heap
from crashscope.analysis.blame import blame
from crashscope.analysis.crash import Crash, Variables
from crashscope.analysis.diagnose import diagnose, find_cause
from crashscope.analysis.model import Diagnosis, Finding, Frames, Identity, Report, Thread
from crashscope.analysis.rules.hang import holding_up
from crashscope.analysis.signature import identify
from crashscope.dump.model import Distribution, Dump, ThreadRecord
from crashscope.errors import CrashscopeError
from crashscope.pipeline.code import Code
from crashscope.pipeline.frames import Resolver
from crashscope.pipeline.notes import symbol_notes
from crashscope.symbols.files.safe import local_path, open_regular
from crashscope.symbols.source import Sources
from crashscope.symbols.symbolizer import Symbolizer

_LARGEST_FILE_LIST = 16 << 20


class Pipeline:
    """Keeps what it has looked up, so use one for many dumps."""

    def __init__(
        self,
        symbols: Sequence[Path] = (),
        sources: Sequence[Path] = (),
        suppressions: Sequence[Path] = (),
    ) -> None:
        self._suppressions = [rule for path in suppressions for rule in _read_suppressions(path)]
        self._symbolizer = Symbolizer(symbols)
        self._sources = Sources(sources)

    def report(self, dump: Dump) -> Report:
        resolver = Resolver(dump, self._symbolizer, self._sources)
        resolver.prepare(dump.stacks.values())
        quoted = functools.cache(resolver.quoted)
        threads = [
            t._replace(frames=quoted(t.frames)) for t in _threads(dump, dump.threads, resolver)
        ]
        findings = tuple(
            f._replace(
                allocated=quoted(f.allocated), freed=quoted(f.freed), misused=quoted(f.misused)
            )
            for f in heap.findings(dump, resolver.frames_of, self._suppressions)
        )
        frames = threads[0].frames if threads else ()
        blamed, diagnosis = None, heap.misuse_diagnosis(dump, findings)
        if diagnosis or dump.kind in ("crash", "hang"):
            blamed = blame(frames, dump, _installs)
            diagnosis = diagnosis or diagnose(
                self._crash(dump, threads, resolver, named=True), blamed
            )
        return Report(
            dump.complete,
            identify(dump, diagnosis, frames, findings).signature,
            diagnosis,
            tuple(threads),
            allocations.resolve(dump.allocations, resolver.frames_of),
            findings,
            heap.snapshot(dump, resolver.frames_of),
            self._notes(dump, _shown(dump, threads, findings), resolver),
            dump,
            blamed,
        )

    def signature(self, dump: Dump) -> Identity:
        """Agrees with `report`, without reading variables, source or the stacks of bystanders."""
        resolver = Resolver(dump, self._symbolizer, self._sources)
        crashed = [thread for thread in dump.threads if thread.crashed and dump.kind != "hang"]
        threads = _threads(dump, crashed or dump.threads, resolver)
        frames = threads[0].frames if threads else ()
        findings = heap.findings(dump, resolver.frames_of, self._suppressions)
        diagnosis: Diagnosis | None = heap.misuse_diagnosis(dump, findings)
        if diagnosis is None and dump.kind in ("crash", "hang"):
            diagnosis = find_cause(self._crash(dump, threads, resolver, named=False))
        identity = identify(dump, diagnosis, frames, findings)
        return identity._replace(blame=diagnosis and blame(frames, dump, lambda *_: False))

    def _crash(self, dump: Dump, threads: list[Thread], resolver: Resolver, named: bool) -> Crash:
        code = Code(dump, self._symbolizer, resolver.module_of)
        decoded = code.decode(threads[0].frames[0]) if threads and threads[0].frames else None
        variables = Variables(code.trace, *((code.names, code.arguments) if named else ()))
        return Crash(dump, threads, resolver.frames_of, decoded, variables)

    def _notes(self, dump: Dump, frames: Frames, resolver: Resolver) -> tuple[str, ...]:
        placed = [(frame, module) for frame in frames if (module := resolver.module_of(frame))]
        notes = [*dump.notes, *symbol_notes(placed, self._symbolizer)]
        if dump.python and not dump.python.frames_known:
            notes.append(f"crashscope cannot read the frames of Python {dump.python.version}.")
        files = {frame.file for frame in frames if frame.file and frame.owner == "program"}
        notes += [n for n in self._sources.notes() if any(n.startswith(file) for file in files)]
        return tuple(dict.fromkeys(notes))


def _thread(thread: ThreadRecord, frames: Frames) -> Thread:
    waiting = thread.gil, thread.state, thread.syscall, thread.waits_for
    return Thread(thread.id, thread.name, thread.crashed, frames, thread.stack.end, *waiting)


def _read_suppressions(path: Path) -> list[str]:
    from crashscope.analysis.heap.suppressions import parse

    try:
        return parse(path.read_text("utf-8-sig", "replace"), str(path))
    except OSError as error:
        raise CrashscopeError(f"cannot read {path}: {error.strerror}") from error


def _threads(dump: Dump, chosen: Sequence[ThreadRecord], resolver: Resolver) -> list[Thread]:
    """The one that the report is about comes first."""
    threads = [_thread(thread, resolver.frames_of(thread.stack)) for thread in chosen]
    first = holding_up(threads, dump.process.pid) if dump.kind == "hang" else None
    return sorted(threads, key=lambda thread: (thread is not first, not thread.crashed))


def _shown(dump: Dump, threads: Sequence[Thread], findings: Sequence[Finding]) -> Frames:
    stacks = [thread.frames for thread in (threads[:1] if dump.kind == "crash" else threads)]
    stacks += [frames for f in findings for frames in (f.misused, f.freed, f.allocated)]
    return tuple(frame for frames in stacks for frame in frames)


def _installs(distribution: Distribution, file: str) -> bool:
    """Asks the distribution's own list of files, if it is installed on this machine too."""
    folder = f"{distribution.name}-{distribution.version}.dist-info"
    try:
        with open_regular(local_path(distribution.folder) / folder / "RECORD") as stream:
            return f"\n{file},".encode(errors="replace") in b"\n" + stream.read(_LARGEST_FILE_LIST)
    except OSError:
        return False
