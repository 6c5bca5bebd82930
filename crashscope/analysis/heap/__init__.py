"""Findings and the live heap, from the heap records of a dump.

Most dumps have only the totals, so the rest of this package is imported only when it is needed.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from crashscope.analysis.heap import account
from crashscope.analysis.heap_model import Verdict
from crashscope.analysis.model import Diagnosis, Finding, Frame, Frames, FramesOf, Heap
from crashscope.dump.model import TRACKING_LEVELS, Dump

if TYPE_CHECKING:
    from crashscope.analysis.heap.suppressions import Pattern


def _is_tracked(dump: Dump) -> bool:
    return dump.process.heap in TRACKING_LEVELS or dump.kind == "heap"


def verdict(
    dump: Dump,
    frames_of: FramesOf,
    has_source: Callable[[str], bool],
    patterns: "Sequence[Pattern]" = (),
) -> Verdict:
    """Judges the heap, less what the suppression `patterns` match.

    `has_source` says whether a source file of this path is on this machine.
    """
    if not _is_tracked(dump):
        return Verdict()
    from crashscope.analysis.heap import sites, tracked

    return tracked.verdict(dump, sites.Sites(dump, frames_of, has_source), patterns)


def live_heap(dump: Dump, frames_of: FramesOf, has_source: Callable[[str], bool]) -> Heap | None:
    """Live memory by site. It is None at the level `off`, and for a dump that was cut short."""
    records = dump.heap
    if not (summary := records.summary):
        return None
    totals = Heap(
        summary.bytes,
        summary.blocks,
        summary.resident,
        records.periods.times_ms,
        sites=(),
        stacks=(),
        estimated=summary.estimated,
        resident_history=records.periods.resident,
        live_history=records.periods.live,
        import_history=records.periods.imports,
        limit_bytes=records.pressure.limit if records.pressure else records.periods.limit,
    )
    if summary.occasion != "checkpoint":
        kinds = account.resident_by_kind(dump, summary, records)
        guesses = () if records.residency else account.likely_allocators(dump, kinds)
        totals = totals._replace(account=kinds, likely_allocators=guesses)
    if not (records.sites or records.stacks or records.peak):
        return totals
    from crashscope.analysis.heap import sites, tracked

    return tracked.live_heap(totals, records, sites.Sites(dump, frames_of, has_source))


def death(
    dump: Dump, running: Frames, frames_of: FramesOf, has_source: Callable[[str], bool]
) -> tuple[Diagnosis, Frame | None] | None:
    """The diagnosis and the line to blame, for the snapshot of a process near its limit or killed.

    `running` is the stack of the thread that was allocating then.
    """
    records = dump.heap if dump.kind == "heap" else None
    if not records or not (records.pressure or records.kill):
        return None
    from crashscope.analysis.heap import exhaustion, sites

    if not records.pressure or not (heap := live_heap(dump, frames_of, has_source)):
        return records.kill and (exhaustion.diagnose_kill(dump, records.kill), None)
    line = sites.Sites(dump, frames_of, has_source).site(running) if running else None
    return exhaustion.diagnose(dump, records.pressure, records.kill, heap, line)


def misuse_diagnosis(dump: Dump, findings: Sequence[Finding]) -> Diagnosis | None:
    """The diagnosis, if misuse that the heap monitor caught is what killed the process."""
    if dump.kind != "crash" or not findings or not findings[0].fatal:
        return None
    from crashscope.analysis.heap.misuse import diagnosis

    return diagnosis(findings[0])


def with_suspects(finding: Finding, dump: Dump) -> Finding:
    """Adds to a leak of Python objects which extension may have leaked them."""
    from crashscope.analysis.heap import extensions

    return extensions.with_suspects(finding, dump)
