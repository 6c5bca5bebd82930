"""Puts together the findings and the live heap of a tracked process."""

from collections.abc import Sequence

from crashscope.analysis.heap import gaps
from crashscope.analysis.heap.descriptors import descriptor_findings
from crashscope.analysis.heap.growth import Growth, by_line, site_in_table, site_trends
from crashscope.analysis.heap.leaks import find_losses, split_by_verdict
from crashscope.analysis.heap.misuse import misuse_findings
from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap.suppressions import Pattern, Suppressions, built_in
from crashscope.analysis.heap_model import Heap, HeapSite, HeapStack, Peak, PeakSite, Verdict
from crashscope.analysis.names import short_module
from crashscope.dump.heap import LiveMemory, PeakRecords
from crashscope.dump.model import Dump, HeapRecords


def verdict(dump: Dump, sites: Sites, patterns: Sequence[Pattern]) -> Verdict:
    records = dump.heap
    suppressions = Suppressions([*patterns, *built_in(records.suppressions)], sites.module_path)
    if records.summary and records.summary.estimated:
        return Verdict()
    losses = find_losses(records.leaks, sites, suppressions)
    lost = [each for loss in losses for each in loss.findings]
    growth = Growth(site_trends(records, sites), lost, sites)
    # Whoever puts a leak check around some code asks about every loss in it.
    is_whole_run = not records.summary or records.summary.occasion != "checkpoint"
    to_fix, excused = (
        split_by_verdict(losses, sites, growth.rise_by_leaks) if is_whole_run else (losses, [])
    )
    bugs = [loss.findings for loss in to_fix]
    bugs += [(finding,) for finding in growth.findings(suppressions)]
    bugs.sort(key=lambda bug: (not bug[0].allocated, -bug[0].bytes_at_stake))
    findings = (
        *misuse_findings(records.misuse, dump, sites.frames_of),
        *(finding for bug in bugs for finding in bug),
        *descriptor_findings(records.descriptors, sites, suppressions, is_whole_run),
    )
    return Verdict(
        findings,
        tuple(loss.finding for loss in excused),
        tuple(gaps.unchecked(dump, records.summary, sites)) if dump.kind == "heap" else (),
    )


def _stacks(records: Sequence[LiveMemory], sites: Sites) -> tuple[HeapStack, ...]:
    resolved = ((sites.frames_of(live.stack), live) for live in records)
    return tuple(
        HeapStack(frames, live.bytes, live.blocks, site_in_table(frames, sites))
        for frames, live in resolved
    )


def _peak(peak: PeakRecords, sites: Sites) -> Peak:
    lines = [
        PeakSite(site_in_table(sites.frames_of(parts[0].stack), sites), sum(p.bytes for p in parts))
        for parts in by_line(peak.sites, sites)
    ]
    lines.sort(key=lambda site: -site.bytes)
    return Peak(peak.bytes, peak.time_ms, tuple(lines), _stacks(peak.sites, sites))


def _with_totals(site: HeapSite, parts: Sequence[LiveMemory], sites: Sites) -> HeapSite:
    calls = [part.calls for part in parts if part.calls is not None]
    fullest = max(parts, key=lambda part: part.mapped_bytes)
    frames = sites.frames_of(fullest.stack) if fullest.mapped_bytes else ()
    module = frames[0].module if frames else None
    return site._replace(
        allocations=sum(calls) if calls else None,
        mapped_bytes=sum(part.mapped_bytes for part in parts),
        mapped_by=module and short_module(module),
    )


def live_heap(totals: Heap, records: HeapRecords, sites: Sites) -> Heap:
    """Adds the sites and the stacks to the totals."""
    resident = totals.resident_bytes
    heap_sites = [
        HeapSite(
            trend.frame,
            trend.bytes,
            trend.blocks,
            min(1, trend.bytes / resident) if resident else 0,
            trend.rise is not None,
            trend.history,
            trend.bytes_per_second,
            bool(trend.rise and (trend.rise.released or trend.rise.pause_ms)),
        )
        for trend in site_trends(records, sites)
    ]
    lines = zip(heap_sites, by_line(records.sites, sites), strict=True)
    heap_sites = [_with_totals(site, parts, sites) for site, parts in lines]
    return totals._replace(
        peak=records.peak and _peak(records.peak, sites),
        sites=tuple(sorted(heap_sites, key=lambda site: -site.bytes)),
        stacks=_stacks(records.stacks, sites),
    )
