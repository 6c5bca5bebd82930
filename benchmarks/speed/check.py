"""What the levels `check` and `strict` cost, beside valgrind and AddressSanitizer."""

import statistics
from collections.abc import Iterator
from functools import partial

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import PROGRAMS, build, package, run, tool
from benchmarks.programs.workloads import WORKLOADS
from benchmarks.subjects import WORKLOAD, workload_seconds
from benchmarks.watching import run_at

TABLE = "targets"
TARGETS = {"check": 0.1, "strict": 0.5}
VALGRINDS_SIGN = "ERROR SUMMARY"


def python_rows() -> Iterator[Row]:
    """One round, since valgrind needs a minute for it."""
    package("numpy")
    valgrind = [tool("valgrind"), *WORKLOAD]
    sees_objects = {"PYTHONMALLOC": "malloc"}
    theirs = statistics.geometric_mean(
        run([*valgrind, name], VALGRINDS_SIGN, env=sees_objects).figure for name in WORKLOADS
    )
    for level, target in TARGETS.items():
        ours = statistics.geometric_mean(workload_seconds(level, name) for name in WORKLOADS)
        yield Row(f"`{level}`, allocation-heavy Python", [ours], "valgrind", [theirs], "s", target)


def native_rows() -> Iterator[Row]:
    source = PROGRAMS / "word_count.cpp"
    plain, sanitized = build(source, "plain"), build(source, "asan", "-fsanitize=address")
    *ours, valgrind, sanitizer = in_turn(
        *(partial(run_at, level, [plain], r"\d+ pairs") for level in TARGETS),
        partial(run, [tool("valgrind"), plain], f"{VALGRINDS_SIGN}: 0"),
        partial(run, [sanitized], "AddressSanitizer exit stats", env={"ASAN_OPTIONS": "atexit=1"}),
        rounds=1,
        warm_up=False,
    )
    for (level, target), (result,) in zip(TARGETS.items(), ours, strict=True):
        row = partial(Row, f"`{level}`, a C++ program", [result.cpu_ms])
        yield row("valgrind", [valgrind[0].cpu_ms], "ms", target)
        yield row("AddressSanitizer", [sanitizer[0].cpu_ms], "ms", table="peers")


JOBS = {"python": python_rows, "native": native_rows}
