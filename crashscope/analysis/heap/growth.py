"""Live memory by the user's line, and the lines whose memory keeps rising."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.heap.sites import LineKey, Sites, line_key
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.heap.trend import Rise, find_rise, recent_rate
from crashscope.analysis.heap.units import duration, rate
from crashscope.analysis.model import Finding, Frame, Frames
from crashscope.analysis.names import describe
from crashscope.analysis.wording import size
from crashscope.dump.heap import HeapRecords, LiveMemory

_PYTHON_ITSELF = Frame("native", "CPython", None, None, None)


class SiteTrend(NamedTuple):
    """The live memory of one line of the user's code over time."""

    frame: Frame
    frames: Frames  # its largest stack
    bytes: int
    blocks: int
    history: tuple[int, ...]
    rise: Rise | None
    bytes_per_second: float


def _site_in_table(frames: Frames, sites: Sites) -> Frame:
    """The site that a stack counts for.

    What Python allocates with none of the program on the stack counts as one site, or its many
    small ones would fill the table.
    """
    site = sites.site(frames)
    is_pythons = site.owner == "interpreter" or (site.file or "").startswith("<frozen ")
    return _PYTHON_ITSELF if is_pythons else site


def site_trends(records: HeapRecords, sites: Sites) -> list[SiteTrend]:
    """Joins the dump's site records by source line, since several may come down to one."""
    by_line: defaultdict[LineKey, list[LiveMemory]] = defaultdict(list)
    for live in records.sites:
        by_line[line_key(_site_in_table(sites.frames_of(live.stack), sites))].append(live)
    times = records.times_ms
    ended = records.summary is not None and records.summary.occasion == "exit"
    trends = []
    for parts in by_line.values():
        series = [part.history for part in parts if len(part.history) == len(times)]
        history = tuple(map(sum, zip(*series, strict=True)))
        frames = sites.frames_of(max(parts, key=lambda p: max((p.bytes, *p.history))).stack)
        trends.append(
            SiteTrend(
                _site_in_table(frames, sites),
                frames,
                sum(part.bytes for part in parts),
                sum(part.blocks for part in parts),
                history,
                find_rise(times, history, ended),
                recent_rate(times, history),
            )
        )
    return trends


def growth_findings(
    trends: Sequence[SiteTrend], leaks: Sequence[Finding], sites: Sites, suppressions: Suppressions
) -> list[Finding]:
    """One finding for each growing site.

    A site that grows by leaking is left to its leak finding.
    """
    lost: Counter[LineKey] = Counter()
    for leak in leaks:
        lost[line_key(_site_in_table(leak.allocated, sites))] += leak.bytes
    findings = []
    for trend in trends:
        if not (rise := trend.rise) or suppressions.match_stack(trend.frames):
            continue
        gain = rise.last - rise.first
        # If leaks explain half of the gain, the leak finding already tells of it.
        if lost[line_key(trend.frame)] >= gain / 2:
            continue
        released = rise.released or trend.bytes < rise.last / 2
        summary = (
            f"{describe(trend.frame)} grew from {size(rise.first)} to {size(rise.last)} in "
            f"{duration(rise.duration_ms)} ({rate(1000 * gain / rise.duration_ms)}), "
            + ("and was freed only at the end" if released else "and was still rising")
        )
        total = max(rise.last, trend.bytes)
        findings.append(
            Finding("growth", total, trend.blocks, summary, trend.frames, pattern="implicit")
        )
    return sorted(findings, key=lambda finding: -finding.bytes)
