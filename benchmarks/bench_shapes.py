"""Whether the default level's cost depends on the shape of the program. These programs do little
but allocate, so each is set beside a small program of the same kind as well as beside bare."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench_recent import PROGRAMS, printed_number
from benchmarks.harness import Row, side_by_side
from crashscope import library

PYTHON_TARGET, C_TARGET = 1.15, 1.4

SHAPES = [
    ("long_function", 10, "a Python function of {:,} lines", PYTHON_TARGET),
    ("long_function", 3_000, "a Python function of {:,} lines", PYTHON_TARGET),
    ("long_function", 50_000, "a Python function of {:,} lines", PYTHON_TARGET),
    ("many_functions", 10_000, "{:,} Python functions with long paths", PYTHON_TARGET),
    ("short_lived_code", 3_000, "short-lived code, called from {:,} lines", PYTHON_TARGET),
    ("deep_stack", 900, "a Python stack {:,} deep", PYTHON_TARGET),
    ("many_threads", 500, "{:,} threads", PYTHON_TARGET),
    ("many_call_sites", 100, "{:,} calls of malloc", C_TARGET),
    ("many_call_sites", 30_000, "{:,} calls of malloc", C_TARGET),
    ("long_native_function", 15_000, "{:,} calls of malloc in one function", C_TARGET),
    ("code_without_tables", 30_000, "{:,} calls of malloc with no unwind tables", C_TARGET),
    ("many_libraries", 2_000, "allocating in {:,} libraries", C_TARGET),
    ("closing_libraries", 2_000, "closing {:,} libraries", C_TARGET),
    ("reloading_a_library", 200, "reloading a library among {:,}", C_TARGET),
]


def measure(scratch: Path) -> Iterator[Row]:
    for name, size, label, target in SHAPES:
        program = [sys.executable, str(PROGRAMS / "shapes.py"), name, str(size)]
        watched = [f"LD_PRELOAD={library.PATH}", f"CRASHSCOPE_DUMP={scratch}/core.txt"]
        jobs = (
            partial(printed_number, ["env", "-C", str(scratch), *variables, *program])
            for variables in ([], watched)
        )
        bare, ours = side_by_side(*jobs, rounds=3)
        yield Row(f"`recent`: {label.format(size)}", ours * 1e3, "bare", bare * 1e3, "ms", target)
