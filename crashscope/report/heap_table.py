"""The live heap as a table for a terminal, which `crashscope watch` keeps up to date."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import ConsoleOptions, Group
from rich.table import Table
from rich.text import Text

from crashscope.analysis.heap.sites import line_key
from crashscope.analysis.heap_model import WARNINGS, Account, HeapSite
from crashscope.analysis.model import Heap, Report
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, duration, size
from crashscope.report import timeline_text
from crashscope.report.captions import bugs
from crashscope.report.heap_text import (
    heap_total,
    held_by,
    past_peak,
    peak_total,
    phrases_outside_lines,
    ranked_sites,
    trend,
)
from crashscope.report.joined_heaps import HeapReports
from crashscope.report.plain import printable
from crashscope.report.processes import title_of

_BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = " .:-=+*#@"
_SPARK_WIDTH = 16
# A narrower terminal loses the column of blocks and half of the sparkline.
_ROOMY_WIDTH = 100
_FINDINGS_SHOWN = 3
_PROCESSES_SHOWN = 8
_KINDS_SHOWN = 3
_HOLDERS_SHOWN = 3
# The chart shrinks to one line if it would leave the table fewer rows than this.
_FEWEST_ROWS_BESIDE_CHART = 3


class Shown(NamedTuple):
    """One process in the table."""

    report: Report
    heap: Heap
    state: str


def sparkline(values: Sequence[int], bars: str, most: int) -> str:
    top, width = max(values, default=0), min(len(values), most)
    picked = (values[(column + 1) * len(values) // width - 1] for column in range(width))
    return "".join(bars[-(-value * (len(bars) - 1) // top)] for value in picked) if top else ""


def _name(site: HeapSite, room: int) -> str:
    """A long name loses its start."""
    name = printable(describe(site.frame))
    return name if len(name) <= room else f"...{name[3 - room :]}"


def _sites(heap: Heap, rows: int, bars: str, width: int) -> Table:
    """Each site takes one line, so that the table fits the screen."""
    roomy = width >= _ROOMY_WIDTH
    titles = ["Live", "Share", *["Blocks"] * roomy, "History", "Trend"]
    sites = ranked_sites(heap)[:rows]
    figures = [
        [
            size(site.bytes),
            f"{site.share:.1%}",
            *[f"{site.blocks:,}"] * roomy,
            sparkline(site.history, bars, _SPARK_WIDTH if roomy else _SPARK_WIDTH // 2),
            trend(site),
        ]
        for site in sites
    ]
    used = sum(max(map(len, column)) + 2 for column in zip(titles, *figures, strict=True))
    room = max(width - used, 10)
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in *titles, "Site":
        is_number = title in titles[:-2]
        table.add_column(title, justify="right" if is_number else "left", no_wrap=True)
    for site, cells in zip(sites, figures, strict=True):
        name = _name(site, room)
        table.add_row(*map(Text, [*cells, name]), style="yellow" if site.growing else None)
    return table


def lines_beside_sites(shown: Sequence[Shown]) -> int:
    """The lines of the screen that processes, headings, blank lines and findings take."""
    return min(len(shown), _PROCESSES_SHOWN + 1) + 9 + _FINDINGS_SHOWN


def _process_lines(shown: Sequence[Shown]) -> Iterator[Text]:
    """Those with most memory come first."""
    for report, heap, state in sorted(shown, key=lambda s: -s.heap.live_bytes)[:_PROCESSES_SHOWN]:
        process = report.dump.process
        line = f"{printable(title_of(process))}, after {duration(process.uptime_ms or 0)}: {state}"
        grows = any(site.growing for site in heap.sites)
        if len(shown) > 1:
            line += f", {size(heap.live_bytes)} live{', growing' * grows}"
        yield Text(line, style="bold")
    if len(shown) > _PROCESSES_SHOWN:
        yield Text(f"... and {len(shown) - _PROCESSES_SHOWN:,} more", style="dim")


def _sum_of(heaps: Sequence[Heap]) -> Heap:
    """Adds up each line's memory. Its history is that of the process where it has the most."""
    resident = sum(heap.resident_bytes for heap in heaps)
    by_line = defaultdict(list)
    for site in (site for heap in heaps for site in heap.sites):
        by_line[line_key(site.frame)].append(site)
    sites = []
    for parts in by_line.values():
        total = sum(part.bytes for part in parts)
        sites.append(
            max(parts, key=lambda part: (part.growing, part.bytes))._replace(
                bytes=total,
                blocks=sum(part.blocks for part in parts),
                mapped_bytes=sum(part.mapped_bytes for part in parts),
                share=min(1, total / resident) if resident else 0,
                bytes_per_second=sum(part.bytes_per_second for part in parts),
            )
        )
    accounts = [heap.account or Account() for heap in heaps]
    return heaps[0]._replace(
        account=Account._make(map(sum, zip(*accounts, strict=True))),
        peak=None if heaps[1:] else heaps[0].peak,
        live_bytes=sum(heap.live_bytes for heap in heaps),
        live_blocks=sum(heap.live_blocks for heap in heaps),
        resident_bytes=resident,
        sites=tuple(sorted(sites, key=lambda site: -site.bytes)),
    )


def _over_time(shown: Sequence[Shown], rows: int, bars: str) -> list[Text]:
    """Each process has times of its own, so only the largest is drawn."""
    report, heap, _ = max(shown, key=lambda each: each.heap.resident_bytes)
    title = timeline_text.title(heap) + f" (process {report.dump.process.pid})" * (len(shown) > 1)
    if not (chart := timeline_text.chart_lines(heap)):
        return []
    if rows - len(chart) > _FEWEST_ROWS_BESIDE_CHART:
        lines = [title, *chart, ""]
    else:
        lines = [f"{sparkline(heap.resident_history, bars, _SPARK_WIDTH)}  {title}"]
    return [Text(printable(line), no_wrap=True, overflow="crop") for line in lines]


def _holders(heap: Heap, width: int) -> list[Text]:
    """Those of the first sites. A path is too long for a column of the table."""
    lines = [
        f"{_name(site, max(width // 3, 10))}: {held_by(site.holder)}"
        for site in ranked_sites(heap)[:_HOLDERS_SHOWN]
        if site.holder
    ]
    return [Text(printable(line), style="cyan", no_wrap=True, overflow="crop") for line in lines]


def _remarks(heap: Heap) -> Iterator[Text]:
    kinds = phrases_outside_lines(heap)
    lines = [f"On no line: {'; '.join(kinds[:_KINDS_SHOWN])}"] if kinds else []
    if peak := past_peak(heap):
        most = f", most at {describe(peak.sites[0].frame)}" if peak.sites else ""
        lines.append(peak_total(peak) + most)
    return (Text(printable(line), style="dim", no_wrap=True, overflow="crop") for line in lines)


def render(shown: Sequence[Shown], rows: int, screen: ConsoleOptions) -> Group:
    heap, reports = _sum_of([each.heap for each in shown]), HeapReports()
    for each in shown:
        reports.add(each.report)
    report = reports.joined(is_tree=len(shown) > 1) or shown[0].report
    total = heap_total(heap)
    bars = _ASCII_BARS if screen.ascii_only else _BARS
    holders = _holders(heap, screen.max_width)[: max(0, rows - _HOLDERS_SHOWN)]
    rows -= len(holders)
    chart = _over_time(shown, rows, bars)
    parts: list[Text | Table] = [
        *_process_lines(shown),
        Text((total.replace("process has", "processes have") if shown[1:] else total) + "\n"),
        *chart,
        _sites(heap, rows - len(chart[1:]), bars, screen.max_width),
        *holders,
        *_remarks(heap),
        Text(""),
    ]
    for finding in report.findings[:_FINDINGS_SHOWN]:
        colour = "yellow" if finding.kind in WARNINGS else "red"
        parts.append(Text(printable(f"{finding.kind}: {finding.summary}"), style=colour))
    if report.findings:
        found = count(len(bugs(report.findings)), "finding")
        parts.append(Text(f"{found}; `crashscope symbolize` shows the stacks.", style="dim"))
    return Group(*parts)
