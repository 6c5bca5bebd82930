"""Live memory by the user's line, and the lines whose memory keeps rising."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.heap.sites import Place, Sites, place_of
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.heap.trend import Rise, find_rise, recent_rate
from crashscope.analysis.heap.units import duration, rate
from crashscope.analysis.model import Finding, Frame, Frames
from crashscope.analysis.names import describe
from crashscope.analysis.wording import size
from crashscope.dump.heap import HeapRecords, Live

_PYTHON_ITSELF = Frame("native", "CPython", None, None, None)


class SiteTrend(NamedTuple):
    frame: Frame
    frames: Frames  # its largest stack
    bytes: int
    blocks: int
    history: tuple[int, ...]
    rise: Rise | None
    bytes_per_second: float


def _row_of(frames: Frames, sites: Sites) -> Frame:
    """What Python allocates with none of the program on the stack would fill the table."""
    site = sites.site(frames)
    is_pythons = site.owner == "interpreter" or (site.file or "").startswith("<frozen ")
    return _PYTHON_ITSELF if is_pythons else site


def site_trends(records: HeapRecords, sites: Sites) -> list[SiteTrend]:
    by_line: defaultdict[Place, list[Live]] = defaultdict(list)
    for live in records.sites:
        by_line[place_of(_row_of(sites.frames_of(live.stack), sites))].append(live)
    times = records.times_ms
    ended = records.summary is not None and records.summary.occasion == "exit"
    trends = []
    for parts in by_line.values():
        series = [part.history for part in parts if len(part.history) == len(times)]
        history = tuple(map(sum, zip(*series, strict=True)))
        frames = sites.frames_of(max(parts, key=lambda p: max((p.bytes, *p.history))).stack)
        trends.append(
            SiteTrend(
                _row_of(frames, sites),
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
    """A line that grows because it leaks is reported once, as a leak."""
    lost: Counter[Place] = Counter()
    for leak in leaks:
        lost[place_of(_row_of(leak.allocated, sites))] += leak.bytes
    findings = []
    for trend in trends:
        if not (rise := trend.rise) or suppressions.cover(trend.frames):
            continue
        gain = rise.last - rise.first
        if lost[place_of(trend.frame)] >= gain / 2:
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
