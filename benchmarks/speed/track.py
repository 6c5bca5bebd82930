"""What the level `track` costs, beside LeakSanitizer, memray and heaptrack."""

from collections.abc import Iterator
from functools import partial

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import CRASHSCOPE, PROGRAMS, FailureError, build, run, tool, write
from benchmarks.programs.workloads import WORKLOADS
from benchmarks.subjects import (
    mean_slowdowns,
    memray_recording,
    pair_rows,
    repeated,
    wall_ms,
    workload_seconds,
)
from benchmarks.watching import BARE, run_at

TABLE = "targets"

SHORT_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
void *volatile block;
int main(int count, char **words) {
    block = malloc(100);
    puts(words[0]);
    if (count == 1) free(block);
    block = NULL;
}
"""
NO_FINDINGS = "Heap report: 0 findings"
# What each process runs, and then the status of `run` and what its report says.
TREES = {
    "a small C program": ("./short", 0, NO_FINDINGS),
    "one that leaks": ("./short leak", 23, "in 1,?000 processes"),
    "`ls`": ("ls /", 0, NO_FINDINGS),
    "subshells": ("(:)", 0, NO_FINDINGS),
}


def python_rows() -> Iterator[Row]:
    def memray_seconds(name: str) -> float:
        command = memray_recording(PROGRAMS / "workloads.py", name)
        return run(command, "Successfully generated profile").figure

    ours, theirs = [], []
    for name in WORKLOADS:
        runs = (partial(workload_seconds, level, name) for level in ("track", BARE))
        tracked, bare, memray = in_turn(
            *runs, partial(memray_seconds, name), rounds=3, warm_up=False
        )
        ours.append(Row(name, tracked, BARE, bare, "s"))
        theirs.append(Row(name, memray, BARE, bare, "s"))
    added = [[slowdown - 1 for slowdown in mean_slowdowns(rows)] for rows in (ours, theirs)]
    yield Row("`track`, added to allocation-heavy Python", added[0], "memray", added[1], "x", 0.15)


def block_rows() -> Iterator[Row]:
    program = build(PROGRAMS / "live_blocks.c", "live_blocks")
    for size, blocks in (24, 10_000_000), (200, 2_500_000):
        command = [program, blocks, 64, size]
        ours, bare = (run_at(level, command, "").peak_bytes for level in ("track", BARE))
        if min(ours, bare) < blocks * size:
            raise FailureError("the program did not keep its blocks")
        label = f"`track`, peak memory a block: {blocks:,} of {size} B, 64 threads"
        yield Row(label, [(ours - bare) / blocks], "budget", [32], "B", 1)


def tree_rows() -> Iterator[Row]:
    build(write("short.c", SHORT_PROGRAM), "short", "-O0")
    for label, (command, status, sign) in TREES.items():
        tree = repeated(command, 1000)
        tracked = wall_ms([CRASHSCOPE, "run", "--heap", "track", "--", *tree], sign, status=status)
        ours, bare = in_turn(tracked, wall_ms(tree, "ran 1000"), rounds=2, warm_up=False)
        yield Row(f"`run --heap track`, 1,000 processes: {label}", ours, BARE, bare, "ms", 2)


def native_rows() -> Iterator[Row]:
    """Wall time, since heaptrack works in several processes. Only `run` also makes a report."""
    program = build(PROGRAMS / "word_count.cpp", "word_count")
    ours, theirs = in_turn(
        wall_ms([CRASHSCOPE, "run", "--heap", "track", "--", program], NO_FINDINGS),
        wall_ms([tool("heaptrack"), program], r"^\s+allocations:\s+\d{7}"),
        rounds=3,
    )
    yield Row("`run --heap track`, a C++ program", ours, "heaptrack", theirs, "ms", table="peers")


JOBS = {
    "pairs": partial(pair_rows, "track", 0.75),
    "python": python_rows,
    "blocks": block_rows,
    "tree": tree_rows,
    "native": native_rows,
}
