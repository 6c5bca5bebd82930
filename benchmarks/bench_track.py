"""What the heap levels `track` and above cost, beside LeakSanitizer, memray and valgrind."""

import importlib.util
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.bench_recent import PROGRAMS, RUN, build_pairs
from benchmarks.harness import Row, milliseconds, side_by_side
from benchmarks.programs.workloads import WORKLOADS
from crashscope.launch import environment

Command = Sequence[str | Path]
LIVE_BLOCKS = 10_000_000


def watched(level: str, scratch: Path) -> Command:
    return [*RUN, "--heap", level, "--dump", scratch, "--"]


def own_figure(command: Command, **variables: str) -> float:
    """The number that a program prints on a line of its own, among the words of its watcher."""
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "DEBUGINFOD_URLS": ""} | variables
    output = subprocess.run(command, env=variables, capture_output=True, text=True).stdout
    return float(re.findall(r"^[\d.]+$", output, re.M)[0])


def pair_rows(scratch: Path) -> Iterator[Row]:
    plain = build_pairs(scratch / "plain", "-fomit-frame-pointer")
    sanitized = build_pairs(scratch / "lsan", "-fno-omit-frame-pointer", "-fsanitize=leak")
    shapes = [("one stack", "1", "1"), ("1,024 stacks", "1", "1024"), ("two threads", "2", "1")]
    for label, threads, paths in shapes:
        commands = [plain], [*watched("track", scratch), plain], [sanitized]
        jobs = [partial(own_figure, [*start, "1000000", threads, paths]) for start in commands]
        bare, ours, theirs = side_by_side(*jobs, rounds=5)
        job = f"`track`: added to a malloc/free pair, {label}"
        yield Row(job, ours - bare, "LeakSanitizer", theirs - bare, "ns", 0.75)


def workload_rows(scratch: Path) -> Iterator[Row]:
    memray = ["-m", "memray", "run", "-qf", "--native", "--trace-python-allocators"]
    memray += ["-o", str(scratch / "memray.bin")]
    scripts = [[PROGRAMS / "workloads.py", name] for name in WORKLOADS]
    emulate = partial(own_figure, PYTHONMALLOC="malloc")
    with ThreadPoolExecutor(2) as pool:  # these take a minute one after the other
        commands = [["valgrind", "-q", sys.executable, *script] for script in scripts]
        emulated_times = list(pool.map(emulate, commands))
    slowdowns = []
    for script, emulated in zip(scripts, emulated_times, strict=True):
        python = [sys.executable, *script]
        jobs = [partial(own_figure, [*start, *python]) for start in ([], watched("track", scratch))]
        bare, track = side_by_side(*jobs, rounds=3)
        profiled = own_figure([sys.executable, *memray, *script])
        check, strict = (
            own_figure([*watched(each, scratch), *python]) for each in ("check", "strict")
        )
        slowdowns.append([time / bare for time in (track, profiled, check, strict, emulated)])
    means = map(statistics.geometric_mean, zip(*slowdowns, strict=True))
    track, profiled, check, strict, emulated = means
    yield Row(
        "`track`: added to allocation-heavy Python", track - 1, "memray", profiled - 1, "x", 0.15
    )
    yield Row("`check`: allocation-heavy Python", check, "valgrind", emulated, "x", 0.1)
    yield Row("`strict`: allocation-heavy Python", strict, "valgrind", emulated, "x", 0.5)


def peak_bytes(command: Command) -> int:
    """Of the command or of its child, whichever is larger."""
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return usage.ru_maxrss * 1024


def memory_rows(scratch: Path) -> Iterator[Row]:
    program = scratch / "live_blocks"
    source = PROGRAMS / "live_blocks.c"
    subprocess.run(["gcc", "-O2", "-g", "-pthread", source, "-o", program], check=True)
    for size, blocks in (24, LIVE_BLOCKS), (200, LIVE_BLOCKS // 4):
        command = [program, str(blocks), "64", str(size)]
        added = peak_bytes([*watched("track", scratch), *command]) - peak_bytes(command)
        job = f"`track`: peak memory a live block, {blocks:,} of {size} B in 64 threads"
        yield Row(job, added / blocks, "budget", 32, "B", 1)


def import_rows(scratch: Path) -> Iterator[Row]:
    """The library is preloaded as `run` does it, so the time includes the leak scan and the dump,
    but not the report.
    """
    variables = environment.variables(str(scratch / "core.txt"), "track", None, scratch / "journal")
    tracked = ["env", *(f"{name}={value}" for name, value in dict(variables).items())]
    for package in filter(importlib.util.find_spec, ("pandas", "torch")):
        commands = [[*start, sys.executable, "-c", f"import {package}"] for start in ([], tracked)]
        bare, ours = side_by_side(*(partial(milliseconds, each) for each in commands), rounds=5)
        yield Row(f"`track`: `import {package}`", ours, "bare Python", bare, "ms", 2)
        bare, ours = (peak_bytes(each) / 2**20 for each in commands)
        yield Row(
            f"`track`: `import {package}`, peak memory", ours, "bare Python", bare, "MiB", 1.3
        )


def measure(scratch: Path) -> Iterator[Row]:
    yield from pair_rows(scratch)
    yield from workload_rows(scratch)
    yield from memory_rows(scratch)
    yield from import_rows(scratch)
