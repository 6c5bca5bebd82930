"""What the default heap level costs a running program."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, side_by_side
from benchmarks.programs.workloads import WORKLOADS

PROGRAMS = Path(__file__).parent / "programs"
RUN = [sys.executable, "-m", "crashscope", "run"]


def printed_number(command: Sequence[str | Path]) -> float:
    """The figure that a program prints last, having measured itself."""
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.check_output(command, env=variables, text=True).split()[-1])


def build_pairs(output: Path, *flags: str) -> Path:
    source = PROGRAMS / "malloc_pairs.c"
    subprocess.run(["gcc", "-O2", "-g", "-pthread", source, "-o", output, *flags], check=True)
    return output


def pair_rows(scratch: Path) -> Iterator[Row]:
    plain = build_pairs(scratch / "plain", "-fomit-frame-pointer")
    sanitized = build_pairs(scratch / "lsan", "-fno-omit-frame-pointer", "-fsanitize=leak")
    shapes = [("one stack", "1", "1"), ("1,024 stacks", "1", "1024"), ("two threads", "2", "1")]
    for label, threads, paths in shapes:
        commands = [plain], [*RUN, "--", plain], [sanitized]
        jobs = [partial(printed_number, [*start, "3000000", threads, paths]) for start in commands]
        bare, ours, theirs = side_by_side(*jobs, rounds=5)
        job = f"`recent`: added to a malloc/free pair, {label}"
        yield Row(job, ours - bare, "LeakSanitizer", theirs - bare, "ns", 0.25)


def workload_row() -> Row:
    slowdowns = []
    for name in WORKLOADS:
        command = [sys.executable, PROGRAMS / "workloads.py", name]
        jobs = partial(printed_number, command), partial(printed_number, [*command, "recent"])
        bare, ours = side_by_side(*jobs, rounds=15)
        slowdowns.append(ours / bare)
    slowdown = statistics.geometric_mean(slowdowns)
    return Row("`recent`: allocation-heavy Python", slowdown, "bare Python", 1, "x", 1.03)


MEMORY = """
import sys, threading, ctypes, argparse, json, decimal, asyncio
if sys.argv[1] == "on":
    import crashscope
    crashscope.install()
import unittest, email.parser, http.server, xml.dom.minidom
count = int(sys.argv[2])
barrier = threading.Barrier(count + 1)
def work():
    for size in range(1000):
        bytes(1000 + size)
    barrier.wait()
    barrier.wait()
for _ in range(count):
    threading.Thread(target=work).start()
barrier.wait()
print(open("/proc/self/smaps_rollup").read().split("Rss:")[1].split()[0])
barrier.wait()
"""


def memory_rows() -> Iterator[Row]:
    def added_kilobytes(threads: int) -> float:
        commands = ([sys.executable, "-c", MEMORY, mode, str(threads)] for mode in ("off", "on"))
        bare, ours = side_by_side(*(partial(printed_number, each) for each in commands), rounds=3)
        return ours - bare

    base = added_kilobytes(0)
    yield Row("`recent`: memory", base, "budget", 2048, "KB", 1)
    yield Row(
        "`recent`: memory a thread", (added_kilobytes(100) - base) / 100, "budget", 64, "KB", 1
    )


def measure(scratch: Path) -> Iterator[Row]:
    yield from pair_rows(scratch)
    yield workload_row()
    yield from memory_rows()
