"""Puts together the findings and the live heap of a tracked process."""

from collections.abc import Sequence

from crashscope.analysis.heap import gaps
from crashscope.analysis.heap.growth import growth_findings, site_trends
from crashscope.analysis.heap.leaks import descriptor_findings, leak_findings
from crashscope.analysis.heap.misuse import misuse_findings
from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.model import Finding, FramesOf, Heap, HeapSite, HeapStack
from crashscope.dump.heap import read_heap
from crashscope.dump.model import Dump


def findings(dump: Dump, frames_of: FramesOf, patterns: Sequence[str]) -> tuple[Finding, ...]:
    records, sites = read_heap(dump), Sites(dump, frames_of)
    suppressions = Suppressions(patterns, sites.module_path)
    leaks = leak_findings(records.leaks, sites, suppressions)
    lost = [finding for finding in leaks if finding.kind != "mapping-leak"]
    return (
        *misuse_findings(records.misuse, dump, frames_of),
        *lost,
        *growth_findings(site_trends(records, sites), lost, sites, suppressions),
        *descriptor_findings(records.descriptors, sites, suppressions),
        *(finding for finding in leaks if finding.kind == "mapping-leak"),
    )


def unchecked(dump: Dump, frames_of: FramesOf) -> tuple[str, ...]:
    return tuple(gaps.unchecked(dump, read_heap(dump).summary, Sites(dump, frames_of)))


def live_heap(dump: Dump, frames_of: FramesOf) -> Heap | None:
    if not (summary := (records := read_heap(dump)).summary):
        return None
    sites = [
        HeapSite(
            trend.frame,
            trend.bytes,
            trend.blocks,
            min(1, trend.bytes / summary.resident) if summary.resident else 0,
            trend.rise is not None,
            trend.history,
            trend.bytes_per_second,
        )
        for trend in site_trends(records, Sites(dump, frames_of))
    ]
    return Heap(
        summary.bytes,
        summary.blocks,
        summary.resident,
        records.times_ms,
        tuple(sorted(sites, key=lambda site: -site.bytes)),
        tuple(HeapStack(frames_of(live.stack), live.bytes, live.blocks) for live in records.stacks),
    )
