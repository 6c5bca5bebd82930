"""Writes rows as lines of Markdown, and puts them into the tables of docs/speed.md."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.comparison import Row

HEADER = "| What | crashscope | Peer | Its figure | Ratio | Target | Job |\n" + "|---" * 7 + "|\n"
TABLE = re.compile(r"(?<=^<!-- table: )(\w+) -->\n((?:\n(?:\|.*\n)+)?)", re.M)


class Line(NamedTuple):
    table: str
    job: str
    text: str


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def _text(job: str, *cells: str) -> str:
    return f"| {' | '.join(cells)} | `{job}` |\n"


def measured(table: str, job: str, row: Row) -> Line:
    ours, theirs = (
        f"{_number(statistics.median(each))} {row.unit}" for each in (row.ours, row.theirs)
    )
    ratio = f"{row.ratio:.3f}" if row.ratio < 2 else _number(row.ratio)
    if row.uncertainty is not None:
        ratio += f" ± {row.uncertainty:.{len(ratio.partition('.')[2])}f}"
    verdict = f"{row.target:g}, {'**missed**' if row.is_missed else 'met'}" if row.target else ""
    text = _text(job, row.label, ours, row.peer, theirs, ratio, verdict)
    return Line(row.table or table, job, text)


def not_measured(table: str, job: str, reason: str) -> Line:
    return Line(table, job, _text(job, f"**Not measured**: {reason}", *[""] * 5))


def updated(page: str, lines: Sequence[Line], jobs: Sequence[str]) -> str:
    """Replaces the rows of the jobs that have lines. `jobs` names all that exist, in order."""
    kept_jobs = set(jobs) - {line.job for line in lines}

    def table(match: re.Match[str]) -> str:
        name, body = match.groups()
        old = (Line(name, job, text) for text, job in re.findall(r"(.*`(\S+)` \|\n)", body))
        rows = [line for line in old if line.job in kept_jobs]
        rows += [line for line in lines if line.table == name]
        rows.sort(key=lambda line: jobs.index(line.job))
        return f"{name} -->\n\n{HEADER}{''.join(line.text for line in rows)}"

    if absent := {line.table for line in lines} - {name for name, _ in TABLE.findall(page)}:
        raise ValueError(f"the page has no `<!-- table: {min(absent)} -->`")
    return TABLE.sub(table, page)
