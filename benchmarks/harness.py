"""Times jobs side by side. Each `bench_*.py` module yields rows from `measure(scratch)`."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    job: str
    ours: float
    peer: str
    theirs: float
    unit: str
    target: float | None = None  # the largest ours/theirs that meets the target


def milliseconds(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> float:
    """Wall time of one run of a command, as users run it: with bytecode caches."""
    variables = {**os.environ, "DEBUGINFOD_URLS": "", "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    quiet = subprocess.DEVNULL
    start = time.perf_counter()
    subprocess.run(command, env=variables, cwd=cwd, stdin=quiet, stdout=quiet, stderr=quiet)
    return (time.perf_counter() - start) * 1000


def side_by_side(*jobs: Callable[[], float], rounds: int = 9) -> list[float]:
    """The median result of each job. Jobs take turns, so drift hits all alike."""
    results = [[job() for job in jobs] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*results, strict=True)]
