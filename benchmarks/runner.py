"""Runs jobs, each in an empty folder of its own, and prints their rows as they come."""

import sys
import time
from collections.abc import Mapping

from benchmarks import page
from benchmarks.comparison import Job
from benchmarks.harness import FailureError, in_empty_folder


def run_jobs(jobs: Mapping[str, tuple[str, Job]]) -> tuple[list[page.Line], list[str]]:
    """Takes each job's table and function by its name. Gives the lines, and what fell short."""
    lines, shortfalls = [], []

    def show(line: page.Line) -> None:
        lines.append(line)
        print(line.text, end="", flush=True)

    print(page.HEADER, end="")
    for name, (table, job) in jobs.items():
        start = time.monotonic()
        try:
            with in_empty_folder():
                for row in job():
                    show(page.measured(table, name, row))
                    if row.is_missed:
                        shortfalls.append(f"{name}: missed {row.target:g}: {row.label}")
        except FailureError as failure:
            reason = str(failure).partition("\n")[0]
            show(page.not_measured(table, name, reason.replace("|", "/")))
            shortfalls.append(f"{name}: {reason}")
            print(f"{name}: {failure}", file=sys.stderr)
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)
    return lines, shortfalls
