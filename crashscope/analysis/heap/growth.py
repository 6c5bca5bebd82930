"""The trend of each line's live memory, and the findings for those that keep rising."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crashscope.analysis.heap.repetition import LONGEST_TASK_MS
from crashscope.analysis.heap.sites import LineKey, Sites, line_key
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.heap.trend import Rise, find_rise, recent_rate
from crashscope.analysis.model import Finding, Frame, Frames
from crashscope.analysis.names import describe
from crashscope.analysis.wording import duration, rate, size
from crashscope.dump.heap import LiveMemory
from crashscope.dump.model import HeapRecords

# What one site of a compiler or a linker may gain in a short run. Beyond it, growth is worth a
# warning even in a system tool.
_LARGEST_TASK = 32 << 20


class SiteTrend(NamedTuple):
    """The live memory of one line of the user's code over time."""

    frame: Frame
    frames: Frames  # its largest stack
    bytes: int
    blocks: int
    history: tuple[int, ...]
    rise: Rise | None
    bytes_per_second: float
    records: Sequence[LiveMemory]  # that it sums up


def site_trends(records: HeapRecords, sites: Sites) -> list[SiteTrend]:
    times = records.periods.times_ms
    ended = records.summary is not None and records.summary.occasion == "exit"
    trends = []
    for parts in sites.by_line(records.sites):
        series = [part.history for part in parts if len(part.history) == len(times)]
        history = tuple(map(sum, zip(*series, strict=True)))
        frames = sites.frames_of(max(parts, key=lambda p: max((p.bytes, *p.history))).stack)
        live, rise = sum(part.bytes for part in parts), find_rise(records.periods, history, ended)
        if rise and live < rise.last / 2:
            rise = rise._replace(released=True)
        trends.append(
            SiteTrend(
                sites.profile_site(frames),
                frames,
                live,
                sum(part.blocks for part in parts),
                history,
                rise,
                rise.bytes_per_second if rise else recent_rate(times, history),
                parts,
            )
        )
    return trends


def _outcome(rise: Rise) -> str:
    if rise.released:
        return "and was freed only at the end"
    if rise.is_idle:
        return f"and paused only when the program fell idle, for the last {duration(rise.pause_ms)}"
    if rise.pause_ms:
        return f"and then paused for {duration(rise.pause_ms)}"
    return "and was still rising"


class Growth:
    """The rising sites, told apart by whether lost memory explains their rise."""

    def __init__(self, trends: Sequence[SiteTrend], leaks: Sequence[Finding], sites: Sites) -> None:
        self._sites = sites
        self._rising = {line_key(trend.frame): trend for trend in trends if trend.rise}
        self._lost: Counter[LineKey] = Counter()
        for leak in leaks:
            self._lost[self._sites.profile_key(leak.allocated)] += leak.bytes

    def rise_by_leaks(self, frames: Frames) -> Rise | None:
        """The rise of this stack's site, if leaks explain half of it or more."""
        key = self._sites.profile_key(frames)
        rise = self._rising[key].rise if key in self._rising else None
        return rise if rise and self._lost[key] >= (rise.last - rise.first) / 2 else None

    def _is_one_task(self, trend: SiteTrend, rise: Rise) -> bool:
        """Whether this is only a tool, such as a compiler, or a package's own thread at work."""
        authorship = self._sites.authorship
        is_slight = rise.duration_ms < LONGEST_TASK_MS and rise.last - rise.first < _LARGEST_TASK
        is_worker = authorship.is_python and all(f.language == "native" for f in trend.frames)
        is_others = not any(map(authorship.wrote, trend.frames))
        return (authorship.is_system_tool or is_worker) and is_slight and is_others

    def findings(self, suppressions: Suppressions) -> Iterator[Finding]:
        """One for each growing site. A site that grows by leaking is left to its leak."""
        for trend in self._rising.values():
            rise = trend.rise
            if not rise or self.rise_by_leaks(trend.frames) or self._is_one_task(trend, rise):
                continue
            if suppressions.match_stack(trend.frames):
                continue
            summary = (
                f"{describe(trend.frame)} grew from {size(rise.first)} to {size(rise.last)} in "
                f"{duration(rise.duration_ms)} ({rate(trend.bytes_per_second)}), {_outcome(rise)}"
            )
            total = max(rise.last, trend.bytes)
            yield Finding("growth", total, trend.blocks, summary, trend.frames, pattern="implicit")
