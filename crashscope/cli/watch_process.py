"""What `crashscope watch PID` shows: the heap of a process that has crashscope in it."""

import time
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from crashscope.analysis.heap.sites import line_key
from crashscope.analysis.model import Heap
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.outside.live import NoProcessError, dump_process, files
from crashscope.pipeline import Pipeline
from crashscope.report.heap_table import Shown

_PAUSE_SECONDS = 1
_LOOKS_KEPT = 30


def updates(pid: int, symbols: Sequence[Path]) -> Iterator[list[Shown]]:
    """Reads the estimate from outside, until the process ends. No thread is stopped for that."""
    pipeline = Pipeline([*symbols, *files.symbol_paths(pid)])
    looks: deque[tuple[float, dict[Hashable, int]]] = deque(maxlen=_LOOKS_KEPT)
    shown = None
    while True:
        try:
            report = pipeline.report(Dumps.of_text(dump_process(pid, with_threads=False))[0])
        except NoProcessError:
            if shown is None:
                raise
            yield [shown._replace(state="ended")]
            return
        if report.heap is None:
            how = "Call `crashscope.install()` in it, or start it with `crashscope run`."
            why = " ".join(report.dump.notes) or how
            raise CrashscopeError(f"process {pid} keeps no record of its heap. {why}")
        looks.append((time.monotonic(), {line_key(s.frame): s.bytes for s in report.heap.sites}))
        shown = Shown(report, _with_rates(report.heap, looks), "running")
        yield [shown]
        time.sleep(_PAUSE_SECONDS)


def _with_rates(heap: Heap, looks: Sequence[tuple[float, dict[Hashable, int]]]) -> Heap:
    """At the default level the process keeps no history of each site, so our own looks serve."""
    (then, before), (now, _) = looks[0], looks[-1]
    if now == then:
        return heap
    sites = (
        s._replace(bytes_per_second=(s.bytes - before.get(line_key(s.frame), 0)) / (now - then))
        for s in heap.sites
    )
    return heap._replace(sites=tuple(sites))
