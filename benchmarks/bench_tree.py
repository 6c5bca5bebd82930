"""Trees of 1,000 short processes under `track`, beside the same trees bare."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench_symbolize import CRASHSCOPE
from benchmarks.harness import Row, milliseconds, side_by_side

PROGRAM = """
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
COMMANDS = {
    "a small C program": "./short",
    "one that leaks": "./short leak",
    "`ls`": "ls /",
    "subshells": "(:)",
}


def measure(scratch: Path) -> Iterator[Row]:
    compiler = ["gcc", "-g", "-xc", "-", "-o", "short"]
    subprocess.run(compiler, input=PROGRAM, text=True, check=True, cwd=scratch)
    for name, command in COMMANDS.items():
        bare = ["sh", "-c", f"for i in $(seq 1000); do {command}; done"]
        tracked = [str(CRASHSCOPE), "run", "--heap", "track", "--", *bare]
        jobs = (partial(milliseconds, each, cwd=scratch) for each in (tracked, bare))
        ours, theirs = side_by_side(*jobs, rounds=3)
        yield Row(f"`track`, 1,000 processes: {name}", ours, "bare", theirs, "ms", 2)
