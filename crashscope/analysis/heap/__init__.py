"""Findings and the live heap, from the heap records of a dump.

Most dumps have none, so the rest of this package is imported only for those that do.
"""

from collections.abc import Sequence

from crashscope.analysis.model import Diagnosis, Finding, FramesOf, Heap
from crashscope.dump.model import Dump


def _is_tracked(dump: Dump) -> bool:
    return dump.process.heap in ("track", "check") or dump.kind == "heap"


def findings(dump: Dump, frames_of: FramesOf, patterns: Sequence[str] = ()) -> tuple[Finding, ...]:
    """Misuse, leaks and warnings, worst first, less those that the suppression `patterns` match."""
    if not _is_tracked(dump):
        return ()
    from crashscope.analysis.heap import tracked

    return tracked.findings(dump, frames_of, patterns)


def live_heap(dump: Dump, frames_of: FramesOf) -> Heap | None:
    """Live memory by site, if the heap was tracked."""
    if not _is_tracked(dump):
        return None
    from crashscope.analysis.heap import tracked

    return tracked.live_heap(dump, frames_of)


def unchecked(dump: Dump, frames_of: FramesOf) -> tuple[str, ...]:
    """What a heap report leaves out. The report of a crash or a hang gives no all-clear anyway."""
    if dump.kind != "heap":
        return ()
    from crashscope.analysis.heap import tracked

    return tracked.unchecked(dump, frames_of)


def misuse_diagnosis(dump: Dump, findings: Sequence[Finding]) -> Diagnosis | None:
    """The diagnosis, if misuse that the heap monitor caught is what killed the process."""
    if dump.kind != "crash" or not findings or not findings[0].fatal:
        return None
    from crashscope.analysis.heap.misuse import diagnosis

    return diagnosis(findings[0])
