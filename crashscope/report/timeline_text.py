"""Draws memory over time in plain characters, which need no colour and survive a bug tracker."""

from bisect import bisect_right
from collections.abc import Iterator

from crashscope.analysis.model import Heap
from crashscope.analysis.wording import duration, size
from crashscope.report.timeline import Timeline, timeline

_ROWS = 8
_COLUMNS = 32
_SITE_MARKS = "#*+o"
_OTHER_MARKS = {"imports": "i", "heap": ":", "outside": "."}
_LIMIT_MARK = "-"


def title(heap: Heap) -> str:
    what = "Resident memory" if heap.resident_history else "Live memory"
    limit = f"; the limit is {size(heap.limit_bytes)}" if heap.limit_bytes else ""
    return f"{what} over time{limit}"


def _periods_of_columns(times: tuple[int, ...]) -> list[int]:
    moments = (times[-1] * (column + 1) // _COLUMNS for column in range(_COLUMNS))
    return [max(0, bisect_right(times, moment) - 1) for moment in moments]


def _rows(chart: Timeline) -> Iterator[str]:
    """A cell shows the band at the middle of its height. The legend stands on the right."""
    marks = [_OTHER_MARKS.get(b.kind) or _SITE_MARKS[n] for n, b in enumerate(chart.bands)]
    legend = [f"{mark} {band.name}" for mark, band in zip(marks, chart.bands, strict=True)]
    legend += [f"{_LIMIT_MARK} the limit"] * bool(chart.limit)
    limit_row = (chart.limit * _ROWS - 1) // chart.top if chart.limit else None
    periods = _periods_of_columns(chart.times_ms)
    for row in reversed(range(_ROWS)):
        level = chart.top * (row + 0.5) / _ROWS
        cells = ""
        for period in periods:
            reaching = (marks[n] for n, b in enumerate(chart.bands) if b.tops[period] >= level)
            cells += next(reaching, _LIMIT_MARK if row == limit_row else " ")
        label = size(chart.top) if row == _ROWS - 1 else ""
        yield f"{label:>11} |{cells}  {legend[row] if row < len(legend) else ''}".rstrip()
    yield f"{size(0):>11} +{'-' * _COLUMNS}  {duration(chart.times_ms[-1])}"


def chart_lines(heap: Heap) -> list[str]:
    """The chart without its title, or nothing if the dump has no history."""
    chart = timeline(heap, len(_SITE_MARKS))
    return list(_rows(chart)) if chart else []
