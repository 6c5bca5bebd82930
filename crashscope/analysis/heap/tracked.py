"""Puts together the findings and the live heap of a tracked process."""

from collections.abc import Sequence

from crashscope.analysis.heap import unchecked
from crashscope.analysis.heap.descriptors import descriptor_findings
from crashscope.analysis.heap.growth import Growth, SiteTrend, site_trends
from crashscope.analysis.heap.leak_verdict import split_by_verdict
from crashscope.analysis.heap.leaks import find_losses
from crashscope.analysis.heap.misuse import misuse_findings
from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap.suppressions import Pattern, Suppressions, built_in
from crashscope.analysis.heap_model import Heap, HeapSite, HeapStack, Peak, PeakSite, Verdict
from crashscope.analysis.names import short_module
from crashscope.dump.heap import LiveMemory, PeakRecords
from crashscope.dump.model import Dump, HeapRecords


def verdict(dump: Dump, sites: Sites, patterns: Sequence[Pattern]) -> Verdict:
    """Findings join and excuse each other, so only a second verdict tells what was suppressed."""
    patterns = [*patterns, *built_in(dump.heap.suppressions)]
    given = _verdict(dump, sites, patterns)
    if not patterns:
        return given
    left = {sites.finding_key(finding) for finding in given.findings}
    every = _verdict(dump, sites, ()).findings
    return given._replace(suppressed=tuple(f for f in every if sites.finding_key(f) not in left))


def _verdict(dump: Dump, sites: Sites, patterns: Sequence[Pattern]) -> Verdict:
    records = dump.heap
    suppressions = Suppressions(patterns, sites.module_path)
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
        tuple(unchecked.sentences(dump, records.summary, sites)) if dump.kind == "heap" else (),
    )


def _stacks(records: Sequence[LiveMemory], sites: Sites) -> tuple[HeapStack, ...]:
    resolved = ((sites.frames_of(live.stack), live) for live in records)
    return tuple(
        HeapStack(frames, live.bytes, live.blocks, sites.profile_site(frames))
        for frames, live in resolved
    )


def _peak(peak: PeakRecords, sites: Sites) -> Peak:
    lines = [
        PeakSite(sites.profile_site(sites.frames_of(parts[0].stack)), sum(p.bytes for p in parts))
        for parts in sites.by_line(peak.sites)
    ]
    lines.sort(key=lambda site: -site.bytes)
    return Peak(peak.bytes, peak.time_ms, tuple(lines), _stacks(peak.sites, sites))


def _site(trend: SiteTrend, resident: int, sites: Sites) -> HeapSite:
    calls = [record.calls for record in trend.records if record.calls is not None]
    most_mapped = max(trend.records, key=lambda record: record.mapped_bytes)
    frames = sites.frames_of(most_mapped.stack) if most_mapped.mapped_bytes else ()
    module = frames[0].module if frames else None
    return HeapSite(
        trend.frame,
        trend.bytes,
        trend.blocks,
        share=min(1, trend.bytes / resident) if resident else 0,
        growing=trend.rise is not None,
        history=trend.history,
        bytes_per_second=trend.bytes_per_second,
        has_stopped=bool(trend.rise and (trend.rise.released or trend.rise.pause_ms)),
        allocations=sum(calls) if calls else None,
        mapped_bytes=sum(record.mapped_bytes for record in trend.records),
        mapped_by=module and short_module(module),
    )


def live_heap(totals: Heap, records: HeapRecords, sites: Sites) -> Heap:
    """Adds the sites and the stacks to the totals."""
    lines = (_site(trend, totals.resident_bytes, sites) for trend in site_trends(records, sites))
    return totals._replace(
        peak=records.peak and _peak(records.peak, sites),
        sites=tuple(sorted(lines, key=lambda site: -site.bytes)),
        stacks=_stacks(records.stacks, sites),
    )
