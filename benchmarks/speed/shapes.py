"""Programs that do little but allocate: the most that the default level costs, for each shape."""

from collections.abc import Iterator
from functools import partial

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import FIGURE, PROGRAMS, PYTHON
from benchmarks.subjects import C_TARGET, PYTHON_TARGET
from benchmarks.watching import BARE, run_at

TABLE = "shapes"

SHAPES = [
    ("long_function", 10, "A Python function of {:,} lines", PYTHON_TARGET),
    ("long_function", 3_000, "A Python function of {:,} lines", PYTHON_TARGET),
    ("long_function", 50_000, "A Python function of {:,} lines", PYTHON_TARGET),
    ("many_functions", 10_000, "{:,} Python functions with long paths", PYTHON_TARGET),
    ("short_lived_code", 3_000, "Short-lived code, called from {:,} lines", PYTHON_TARGET),
    ("deep_stack", 900, "A Python stack {:,} deep", PYTHON_TARGET),
    ("many_threads", 500, "{:,} threads", PYTHON_TARGET),
    ("many_call_sites", 100, "{:,} calls of malloc", C_TARGET),
    ("many_call_sites", 30_000, "{:,} calls of malloc", C_TARGET),
    ("long_native_function", 15_000, "{:,} calls of malloc in one function", C_TARGET),
    ("code_without_tables", 30_000, "{:,} calls of malloc with no unwind tables", C_TARGET),
    ("many_libraries", 2_000, "Allocating in {:,} libraries", C_TARGET),
    ("closing_libraries", 2_000, "Closing {:,} libraries", C_TARGET),
    ("reloading_a_library", 200, "Reloading a library among {:,}", C_TARGET),
]


def rows(name: str, size: int, label: str, target: float) -> Iterator[Row]:
    def busy_ms(level: str) -> float:
        return run_at(level, [PYTHON, PROGRAMS / "shapes.py", name, size], FIGURE).figure * 1000

    # The first run builds what the program needs, before it starts its clock.
    runs = (partial(busy_ms, level) for level in (BARE, "recent"))
    bare, ours = in_turn(*runs, rounds=5, warm_up=False)
    yield Row(label.format(size), ours, BARE, bare, "ms", target)


JOBS = {f"{shape[0].replace('_', '-')}.{shape[1]}": partial(rows, *shape) for shape in SHAPES}
