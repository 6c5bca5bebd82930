"""From a parsed dump to a report: the one place that joins files on disk to pure analysis."""

from collections.abc import Sequence
from pathlib import Path

from crashscope.analysis import allocations, heap, signature, stacks
from crashscope.analysis.blame import blame
from crashscope.analysis.crash import Crash, Variables
from crashscope.analysis.diagnose import diagnose
from crashscope.analysis.model import Diagnosis, Frames, Identity, Report, Thread
from crashscope.dump.model import Dump, NativeFrame, Stack
from crashscope.symbols.source import Sources
from crashscope.symbols.symbolizer import Symbolizer


class Pipeline:
    """Keeps what it has looked up, so one pipeline is much faster over many dumps than many are."""

    def __init__(self, symbols: Sequence[Path] = (), sources: Sequence[Path] = ()) -> None:
        self._symbolizer = Symbolizer(symbols)
        self._sources = Sources(sources)

    def report(self, dump: Dump) -> Report:
        threads, diagnosis = self._analyse(dump)
        frames = threads[0].frames if threads else ()
        findings = heap.findings(dump, self._frames_of)
        return Report(
            dump.complete,
            signature.signature(diagnosis and diagnosis.cause, frames),
            diagnosis,
            threads,
            allocations.resolve(dump.allocations, self._frames_of),
            findings,
            heap.snapshot(dump, self._frames_of),
            dump.notes,
            dump,
            blame(frames, dump, lambda *_: False),
        )

    def signature(self, dump: Dump) -> Identity:
        threads, diagnosis = self._analyse(dump)
        frames = threads[0].frames if threads else ()
        cause = diagnosis.cause if diagnosis else None
        return Identity(signature.signature(cause, frames), cause, signature.title(cause, frames))

    def _analyse(self, dump: Dump) -> tuple[tuple[Thread, ...], Diagnosis | None]:
        threads = tuple(
            Thread(t.id, t.name, t.crashed, self._frames_of(t.stack), t.stack.end, *t[4:])
            for t in sorted(dump.threads, key=lambda thread: not thread.crashed)
        )
        if dump.kind not in ("crash", "hang"):
            return threads, None
        return threads, diagnose(Crash(dump, threads, self._frames_of, None, Variables()))

    def _frames_of(self, stack: Stack) -> Frames:
        return stacks.expand(stack, self._frames_at)

    def _frames_at(self, entry: NativeFrame) -> Frames:
        address = stacks.file_address(entry)
        if entry.module is None or address is None:
            return stacks.native_frames(entry, ())
        return stacks.native_frames(
            entry, self._symbolizer.resolve(entry.module, [address])[address]
        )
