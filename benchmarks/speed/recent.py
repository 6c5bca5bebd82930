"""What the default level costs: at start-up, while the program runs, and when it crashes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.comparison import Row, beyond, in_turn
from benchmarks.harness import (
    FIGURE,
    PYTHON,
    ROOT,
    FailureError,
    build,
    package,
    prepare,
    run,
    write,
)
from benchmarks.programs.workloads import WORKLOADS
from benchmarks.subjects import (
    SEGV,
    WORKLOAD,
    mean_slowdowns,
    pair_rows,
    take_core,
    wall_ms,
    workload_seconds,
)
from benchmarks.watching import BARE, run_at
from crashscope.dump.reader import read_dump

TABLE = "targets"

INSTALL = "import crashscope; crashscope.install()"
FAULTHANDLER = "import faulthandler; faulthandler.enable()"
ALLOW_CORE = "import resource as r; r.setrlimit(r.RLIMIT_CORE, [r.getrlimit(r.RLIMIT_CORE)[1]] * 2)"
FAULT = """
import ctypes, sys, threading, time
for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=time.sleep, args=(60,)).start()
print(time.monotonic() * 1000, flush=True)
ctypes.string_at(0)
"""
# Prints the mask of the signals that have a handler. Bit 10 is SIGSEGV's.
HANDLES_SEGV = """
print(int(open("/proc/self/status").read().split("SigCgt:")[1].split()[0], 16) >> 10 & 1)
"""
RESIDENT = """
import sys, threading, ctypes, argparse, json, decimal, asyncio
exec(sys.argv[1])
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
print("watched:", "libcrashscope" in open("/proc/self/maps").read())
print(open("/proc/self/smaps_rollup").read().split("Rss:")[1].split()[0])
barrier.wait()
"""
# `mlockall` counts every mapping against its limit.
MAPPED = r"""
#include <stdio.h>
#include <unistd.h>
int main(void) {
    long pages;
    usleep(20000); /* for the meter to see the library */
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) != 1) return 1;
    printf("%ld\n", pages * getpagesize() / 1024);
}
"""


def python_rows() -> Iterator[Row]:
    package("numpy")

    def installed_seconds(name: str) -> float:
        return run([*WORKLOAD, name, "install"], "^installed$").figure

    rows = []
    for name in WORKLOADS:
        runs = partial(installed_seconds, name), partial(workload_seconds, BARE, name)
        ours, bare = in_turn(*runs, rounds=15, warm_up=False)
        rows.append(Row(f"`recent`, the workload `{name}`", ours, BARE, bare, "s", table="peers"))
    yield Row("`recent`, allocation-heavy Python", mean_slowdowns(rows), BARE, [1], "x", 1.03)
    yield from rows


def memory_rows() -> Iterator[Row]:
    def added_kilobytes(threads: int) -> list[float]:
        def resident(code: str) -> float:
            return run([PYTHON, "-c", RESIDENT, code, threads], f"watched: {bool(code)}").figure

        return beyond(*in_turn(partial(resident, INSTALL), partial(resident, ""), rounds=3))

    base = added_kilobytes(0)
    yield Row("`recent`, resident memory added", base, "budget", [2048], "KB", 1)
    each = [added / 100 for added in beyond(added_kilobytes(100), base)]
    yield Row("`recent`, resident memory added a thread", each, "budget", [64], "KB", 1)
    mapped = run_at("recent", [build(write("mapped.c", MAPPED), "mapped")], FIGURE).figure
    label = "`recent`, all that a small C program maps"
    yield Row(label, [mapped], "`mlockall`'s limit", [8192], "KB", 1)


def install_rows() -> Iterator[Row]:
    """In an empty environment, since the start-up files of a full one would flatter us."""
    prepare(PYTHON, "-m", "venv", "--without-pip", "env")
    (next(Path().glob("env/lib/*/site-packages")) / "crashscope").symlink_to(ROOT / "crashscope")
    runs = (
        wall_ms(["env/bin/python", "-c", code + HANDLES_SEGV], f"^{int(bool(code))}$")
        for code in (INSTALL, "", FAULTHANDLER)
    )
    ours, bare, theirs = in_turn(*runs, rounds=41)
    yield Row("`import` and `install()`, added", beyond(ours, bare), "start-up", bare, "ms", 0.6)
    yield Row("Start-up with `install()`", ours, "faulthandler", theirs, "ms", table="peers")


def crash_rows() -> Iterator[Row]:
    def fault_to_exit(set_up: str, threads: int = 1) -> float:
        sign = {INSTALL: r"core\.txt", FAULTHANDLER: "in string_at"}.get(set_up, "")
        result = run([PYTHON, "-c", set_up + FAULT, threads], sign, status=SEGV)
        if set_up == ALLOW_CORE:
            take_core("taken").unlink()
        if set_up == INSTALL:
            if len(read_dump(Path("core.txt")).threads) != threads:
                raise FailureError("the dump lacks threads")
            Path("core.txt").unlink()
        return result.ended_ms - result.figure

    runs = (partial(fault_to_exit, code) for code in (INSTALL, "", ALLOW_CORE, FAULTHANDLER))
    ours, bare, core, theirs = in_turn(*runs, rounds=15)
    yield Row("Fault to exit, added", beyond(ours, bare), "a core", beyond(core, bare), "ms", 0.5)
    yield Row("Fault to exit", ours, "faulthandler", theirs, "ms", table="peers")
    (many,) = in_turn(partial(fault_to_exit, INSTALL, 200), rounds=5)
    yield Row("Fault to exit, 200 threads", many, "budget", [500], "ms", 1)


JOBS = {
    "python": python_rows,
    "pairs": partial(pair_rows, "recent", 0.25),
    "memory": memory_rows,
    "install": install_rows,
    "crash": crash_rows,
}
