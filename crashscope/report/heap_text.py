"""The text of findings and of the live heap."""

import re
from collections.abc import Iterator, Sequence

from crashscope.analysis.heap.units import duration, rate
from crashscope.analysis.heap_model import WARNINGS, Finding, Heap, HeapSite, Peak
from crashscope.analysis.names import describe, short_module
from crashscope.analysis.ownership import is_program_code
from crashscope.analysis.wording import count, size
from crashscope.report.captions import bugs
from crashscope.report.text_stack import Pen, stack_lines

_FINDINGS_WITH_STACKS = 10
_FINDINGS_NAMED = 30
_SITES_SHOWN = 10
_SITES_ASIDE = 3
_HIGHER_PEAK = 1.25  # a smaller difference may be the error of sampling
_LEAST_SHARE = 0.01  # of the resident memory, for a row of an estimate
_LOSERS_NAMED = 4
_PACKAGE = re.compile(r"-packages[/\\](\w+)")


def events(finding: Finding) -> list[tuple[str, str]]:
    """A finding's stacks to show, as field names with titles.

    The stack of a fatal misuse is left out, because it is shown as the crashed thread.
    """
    made = {"descriptor-leak": "Opened", "mapping-leak": "Mapped"}.get(finding.kind, "Allocated")
    misused = [] if finding.fatal else [("misused", "Released")]
    return [*misused, ("freed", "Freed"), ("allocated", made)]


def finding_lines(findings: Sequence[Finding], pen: Pen) -> list[str]:
    lines: list[str] = []
    findings = findings if pen.verbose else bugs(findings)
    shown = findings if pen.verbose else findings[:_FINDINGS_NAMED]
    for index, finding in enumerate(shown):
        colour = "yellow" if finding.kind in WARNINGS else "red"
        lines += [""] * (index > 0 and (pen.verbose or index <= _FINDINGS_WITH_STACKS))
        lines.append(
            pen(f"{finding.kind}: ", bold=True, fg=colour) + pen(finding.summary, bold=True)
        )
        for event, title in events(finding) if pen.verbose or index < _FINDINGS_WITH_STACKS else ():
            if frames := getattr(finding, event):
                lines += [f"  {title} at", *stack_lines(frames, pen)]
    if not pen.verbose and len(findings) > _FINDINGS_WITH_STACKS:
        more = len(findings) - len(shown)
        rest = f"{count(more, 'more finding')}; " if more else ""
        lines.append(pen(f"... {rest}--verbose shows all, with their stacks", dim=True))
    return lines


def _loser(loss: Finding) -> str | None:
    """The package, or else the module, whose code lost the memory."""
    frames = [frame for frame in loss.allocated if is_program_code(frame)]
    packages = (_PACKAGE.search(frame.file or "") for frame in frames if frame.language == "python")
    if package := next(filter(None, packages), None):
        return package[1]
    return next((short_module(frame.module) for frame in frames if frame.module), None)


def one_time_summary(losses: Sequence[Finding]) -> str:
    losers = list(dict.fromkeys(filter(None, map(_loser, losses))))
    names = ", ".join(losers[:_LOSERS_NAMED]) + ", ..." * (len(losers) > _LOSERS_NAMED)
    total = size(sum(loss.bytes_at_stake for loss in losses))
    return f"Not counted: {total} was lost once in other people's code{names and f' ({names})'}."


def one_time_lines(losses: Sequence[Finding], pen: Pen) -> list[str]:
    if not losses:
        return []
    if pen.verbose:
        return [pen(one_time_summary(losses)), "", *finding_lines(losses, pen)]
    return [pen(f"{one_time_summary(losses)} --verbose shows where.", dim=True)]


def trend(site: HeapSite) -> str:
    """The site's rate of change. A stable site that moves by under 1% a minute gets none."""
    if not site.growing and abs(site.bytes_per_second) * 60 <= site.bytes / 100:
        return ""
    sign = "-" if site.bytes_per_second < 0 else "+"
    verdict = "grew " if site.has_stopped else "growing "
    return f"{verdict * site.growing}{sign}{rate(site.bytes_per_second)}"


def heap_total(heap: Heap) -> str:
    resident = f"the process has {size(heap.resident_bytes)} resident"
    if heap.estimated:
        return f"Live heap, estimated from samples: {size(heap.live_bytes)}; {resident}"
    return f"Live heap: {size(heap.live_bytes)} in {count(heap.live_blocks, 'block')}; {resident}"


def ranked_sites(heap: Heap) -> list[HeapSite]:
    """The sites to show. Growing ones come first, even if they have just been emptied."""
    return sorted((s for s in heap.sites if s.bytes or s.growing), key=lambda s: not s.growing)


def _rest_of_estimate(heap: Heap, shown: Sequence[HeapSite]) -> Iterator[tuple[int, str]]:
    """The rows that make the sites add up to the resident memory."""
    yield heap.live_bytes - sum(site.bytes for site in shown), "other lines"
    yield heap.outside_bytes, "outside the heap: a library's own allocator, stacks, or free"
    yield heap.resident_bytes - heap.live_bytes - heap.outside_bytes, "files and shared memory"


def _estimate_lines(heap: Heap, sites: Sequence[HeapSite], pen: Pen) -> Iterator[str]:
    least = 0 if pen.verbose else heap.resident_bytes * _LEAST_SHARE
    shown = [site for site in sites if site.bytes >= least]
    rows = [(site.bytes, describe(site.frame)) for site in shown]
    for amount, what in *rows, *_rest_of_estimate(heap, shown):
        if amount > 0 and amount >= least:
            yield pen(f"{size(amount):>11}  {what}")


def past_peak(heap: Heap) -> Peak | None:
    """The peak, unless the heap is still about that large."""
    return heap.peak if heap.peak and heap.peak.bytes > heap.live_bytes * _HIGHER_PEAK else None


def peak_total(peak: Peak) -> str:
    return f"At its peak, after {duration(peak.time_ms)}, the heap had about {size(peak.bytes)}"


def peak_rows(peak: Peak) -> list[str]:
    shown = (site for site in peak.sites if site.bytes >= peak.bytes * _LEAST_SHARE)
    return [f"{size(site.bytes):>11}  {describe(site.frame)}" for site in shown]


def _peak_lines(heap: Heap, pen: Pen) -> Iterator[str]:
    if peak := past_peak(heap):
        yield pen(peak_total(peak), bold=True)
        yield from (pen(row) for row in peak_rows(peak)[: None if pen.verbose else _SITES_ASIDE])


def heap_lines(heap: Heap, pen: Pen, is_aside: bool = False) -> list[str]:
    lines = [pen(heap_total(heap), bold=True)]
    most = None if pen.verbose else _SITES_ASIDE if is_aside else _SITES_SHOWN
    sites = ranked_sites(heap)[:most]
    if heap.estimated:
        return [*lines, *_estimate_lines(heap, sites, pen), *_peak_lines(heap, pen)]
    for site in sites:
        cells = f"{size(site.bytes):>11} {site.share:>6.1%} {count(site.blocks, 'block'):>17}"
        growing = pen(f"  {trend(site)}", fg="yellow") if site.growing else ""
        lines.append(pen(f"{cells}  {describe(site.frame)}") + growing)
    return [*lines, *_peak_lines(heap, pen)]
