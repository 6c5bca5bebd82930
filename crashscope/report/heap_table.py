"""The live heap as a table for a terminal, which `crashscope watch` keeps up to date."""

from collections.abc import Sequence

from rich.console import Group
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
_FINDINGS_SHOWN = 3
LINES_BESIDE_SITES = 7 + _FINDINGS_SHOWN


def sparkline(values: Sequence[int], bars: str = _BARS) -> str:
    top, width = max(values, default=0), min(len(values), _SPARK_WIDTH)
    picked = (values[(column + 1) * len(values) // width - 1] for column in range(width))
    return "".join(bars[-(-value * (len(bars) - 1) // top)] for value in picked) if top else ""


def _sites(heap: Heap, rows: int, bars: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in "Live", "Share", "Blocks":
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("History", no_wrap=True)
    table.add_column("Trend", no_wrap=True)
    table.add_column("Site", overflow="fold")
    for site in ranked_sites(heap)[:rows]:
        cells = size(site.bytes), f"{site.share:.1%}", f"{site.blocks:,}"
        words = sparkline(site.history, bars), trend(site), printable(describe(site.frame))
        table.add_row(*map(Text, cells + words), style="yellow" if site.growing else None)
    return table


def render(report: Report, heap: Heap, state: str, rows: int, ascii_only: bool = False) -> Group:
    process = report.dump.process
    name = f"{printable(basename(process.program))} (process {process.pid})"
    parts: list[Text | Table] = [
        Text(f"{name}, after {duration(process.uptime_ms or 0)}: {state}", style="bold"),
        Text(heap_total(heap) + "\n"),
        _sites(heap, rows, _ASCII_BARS if ascii_only else _BARS),
        Text(""),
    ]
    for finding in report.findings[:_FINDINGS_SHOWN]:
        colour = "yellow" if finding.kind in WARNINGS else "red"
        parts.append(Text(printable(f"{finding.kind}: {finding.summary}"), style=colour))
    if report.findings:
        found = count(len(report.findings), "finding")
        parts.append(Text(f"{found}; `crashscope symbolize` shows the stacks.", style="dim"))
    return Group(*parts)
