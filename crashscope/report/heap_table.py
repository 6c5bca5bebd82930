"""The live heap as a table for a terminal, which `crashscope watch` keeps up to date."""

from collections.abc import Sequence

from rich.console import ConsoleOptions, Group
from rich.table import Table
from rich.text import Text

from crashscope.analysis.heap.units import duration
from crashscope.analysis.heap_model import WARNINGS
from crashscope.analysis.model import Heap, Report
from crashscope.analysis.names import basename, describe
from crashscope.analysis.wording import count, size
from crashscope.report.heap_text import heap_total, ranked_sites, trend
from crashscope.report.plain import printable

_BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = " .:-=+*#@"
_SPARK_WIDTH = 16
# A narrower terminal loses the column of blocks and half of the sparkline.
_ROOMY_WIDTH = 100
_FINDINGS_SHOWN = 3
# The lines of the screen that headings, blank lines and findings take.
LINES_BESIDE_SITES = 7 + _FINDINGS_SHOWN


def sparkline(values: Sequence[int], bars: str, most: int) -> str:
    top, width = max(values, default=0), min(len(values), most)
    picked = (values[(column + 1) * len(values) // width - 1] for column in range(width))
    return "".join(bars[-(-value * (len(bars) - 1) // top)] for value in picked) if top else ""


def _sites(heap: Heap, rows: int, bars: str, width: int) -> Table:
    """Each site takes one line, so that the table fits the screen. A long name loses its start."""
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
        name = printable(describe(site.frame))
        name = name if len(name) <= room else f"...{name[3 - room :]}"
        table.add_row(*map(Text, [*cells, name]), style="yellow" if site.growing else None)
    return table


def render(report: Report, heap: Heap, state: str, rows: int, screen: ConsoleOptions) -> Group:
    process = report.dump.process
    name = f"{printable(basename(process.program))} (process {process.pid})"
    parts: list[Text | Table] = [
        Text(f"{name}, after {duration(process.uptime_ms or 0)}: {state}", style="bold"),
        Text(heap_total(heap) + "\n"),
        _sites(heap, rows, _ASCII_BARS if screen.ascii_only else _BARS, screen.max_width),
        Text(""),
    ]
    for finding in report.findings[:_FINDINGS_SHOWN]:
        colour = "yellow" if finding.kind in WARNINGS else "red"
        parts.append(Text(printable(f"{finding.kind}: {finding.summary}"), style=colour))
    if report.findings:
        found = count(len(report.findings), "finding")
        parts.append(Text(f"{found}; `crashscope symbolize` shows the stacks.", style="dim"))
    return Group(*parts)
