"""`crashscope dump PID` and `crashscope symbolize CORE` as whole commands, beside pystack."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.bench_symbolize import CRASH, CRASHSCOPE, PROGRAMS, PYSTACK
from benchmarks.harness import Row, milliseconds, side_by_side

LONGEST_HOLD_MS = 10


def ours(folder: Path, *arguments: str | Path) -> Callable[[], float]:
    """Makes sure that the command gives merged stacks, so that no failure is timed."""
    cache = {"XDG_CACHE_HOME": str(folder / "cache"), "DEBUGINFOD_URLS": ""}
    command = [CRASHSCOPE, *arguments, "--format", "json"]
    report = json.loads(
        subprocess.check_output(
            command, cwd=folder, env=os.environ | cache, stderr=subprocess.DEVNULL
        )
    )
    if any(len({frame["language"] for frame in t["frames"]}) < 2 for t in report["threads"]):
        raise SystemExit("a thread lacks its native or its Python frames")
    return partial(milliseconds, [CRASHSCOPE, *arguments], cache, folder)


def pystack(*arguments: str | Path) -> Callable[[], float]:
    command = [PYSTACK, arguments[0], "--native", *arguments[1:]]
    subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"DEBUGINFOD_URLS": ""}
    )
    return partial(milliseconds, command)


@contextmanager
def server(*arguments: str) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, str(PROGRAMS / "server.py"), *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        process.stdout.readline()
        yield process


def held_during(job: Callable[[], float], process: subprocess.Popen[str]) -> float:
    """As the thread that computes sees it."""

    def longest_pause() -> float:
        print(file=process.stdin)
        return float(process.stdout.readline())

    longest_pause()
    job()
    return longest_pause()


def process_rows(folder: Path) -> Iterator[Row]:
    def jobs(pid: int) -> Sequence[Callable[[], float]]:
        return ours(folder, "dump", str(pid)), pystack("remote", str(pid))

    with server() as process:
        mine, theirs = side_by_side(*jobs(process.pid), rounds=15)
    yield Row("`dump PID`, ten threads, cached", mine, "pystack", theirs, "ms", 0.5)
    with server("busy") as process:
        mine, theirs = side_by_side(*(partial(held_during, j, process) for j in jobs(process.pid)))
    job = f"`dump PID`, a busy thread is held (at most {LONGEST_HOLD_MS} ms)"
    yield Row(job, mine, "pystack", theirs, "ms", round(LONGEST_HOLD_MS / theirs, 3))


def make_core(folder: Path, megabytes: int) -> Path:
    folder.mkdir()
    (folder / "crash.py").write_text(f"kept = b'x' * ({megabytes} << 20)\n{CRASH}")
    unlimited = partial(resource.setrlimit, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    subprocess.run([sys.executable, folder / "crash.py"], cwd=folder, preexec_fn=unlimited)
    if not (core := next(folder.glob("core*"), None)):
        raise SystemExit("kernel.core_pattern must leave core files in the working folder")
    return core


def core_rows(folder: Path) -> Iterator[Row]:
    cores = make_core(folder / "small", 0), make_core(folder / "large", 2048)
    os.sync()  # or the large core would be written out during the timing
    jobs = [
        job
        for core in cores
        for job in (ours(folder, "symbolize", core), pystack("core", core, sys.executable))
    ]
    small, theirs_small, large, theirs_large = side_by_side(*jobs, rounds=15)
    yield Row("`symbolize CORE`, cached", small, "pystack", theirs_small, "ms", 0.8)
    yield Row("`symbolize CORE`, 2 GB, cached", large, "pystack", theirs_large, "ms", 0.8)


def measure(scratch: Path) -> Iterator[Row]:
    yield from process_rows(scratch)
    yield from core_rows(scratch)
