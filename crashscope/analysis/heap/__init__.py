"""Findings and the live heap, from the heap records of a dump.

Most dumps have none, so the rest of this package is imported only for those that do.
"""

from collections.abc import Callable, Sequence

from crashscope.analysis.heap_model import Verdict
from crashscope.analysis.model import Diagnosis, Finding, FramesOf, Heap
from crashscope.dump.model import Dump


def _is_tracked(dump: Dump) -> bool:
    return dump.process.heap in ("track", "check") or dump.kind == "heap"


def verdict(
    dump: Dump, frames_of: FramesOf, has_source: Callable[[str], bool], patterns: Sequence[str] = ()
) -> Verdict:
    """Judges the heap, less what the suppression `patterns` match.

    `has_source` says whether a source file of this path is on this machine.
    """
    if not _is_tracked(dump):
        return Verdict()
    from crashscope.analysis.heap import sites, tracked

    return tracked.verdict(dump, sites.Sites(dump, frames_of, has_source), patterns)


def live_heap(dump: Dump, frames_of: FramesOf, has_source: Callable[[str], bool]) -> Heap | None:
    """Live memory by site, if the heap was tracked."""
    if not _is_tracked(dump):
        return None
    from crashscope.analysis.heap import sites, tracked

    return tracked.live_heap(dump, sites.Sites(dump, frames_of, has_source))


def misuse_diagnosis(dump: Dump, findings: Sequence[Finding]) -> Diagnosis | None:
    """The diagnosis, if misuse that the heap monitor caught is what killed the process."""
    if dump.kind != "crash" or not findings or not findings[0].fatal:
        return None
    from crashscope.analysis.heap.misuse import diagnosis

    return diagnosis(findings[0])
