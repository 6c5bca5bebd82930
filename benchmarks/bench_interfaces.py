"""The remaining calls and commands, each beside the nearest thing that a user would do instead."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench_recent import RUN, printed_number
from benchmarks.harness import Row, milliseconds, side_by_side

TIMED = """
import os, sys, threading, time, timeit, tracemalloc, crashscope
os.chdir(sys.argv[1])
def idle_threads(count):
    for _ in range(count):
        threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
def thread():
    started = threading.Thread(target=int)
    started.start()
    started.join()
def fork():
    os.waitpid(os.fork() or os._exit(0), 0)
def work():
    return [str(number) * 3 for number in range(10_000)]
def leak_check():
    with crashscope.leak_check() as check:
        work()
    return check.findings
def snapshots():
    tracemalloc.start(25)
    before = tracemalloc.take_snapshot()
    work()
    tracemalloc.take_snapshot().compare_to(before, "traceback")
    tracemalloc.stop()
exec(sys.argv[2])
count = int(sys.argv[4])
print(timeit.timeit(sys.argv[3], globals=globals(), number=count) / count * 1e6)
"""

INSTALL = "crashscope.install()"
DUMP = "os.remove(crashscope.write_dump())"
# The job, our set-up and statement, the peer, its set-up and statement, and how many calls.
CALLS = [
    ("`heartbeat()`", INSTALL, "crashscope.heartbeat()", "`time.time()`", "", "time.time()", 10**5),
    ("`annotate()`", INSTALL, "crashscope.annotate(a=1)", "`os.stat()`", "", "os.stat('.')", 10**4),
    ("Starting a thread", INSTALL, "thread()", "bare Python", "", "thread()", 2000),
    ("`os.fork()`", INSTALL, "fork()", "bare Python", "", "fork()", 200),
    (
        "`write_dump()`, 200 threads",
        f"{INSTALL}; idle_threads(200)",
        DUMP,
        "ten of 20 threads",
        f"{INSTALL}; idle_threads(20)",
        f"for _ in range(10): {DUMP}",
        5,
    ),
    ("`leak_check()`, 10,000 objects", "", "leak_check()", "tracemalloc", "", "snapshots()", 5),
]


def call_rows(scratch: Path) -> Iterator[Row]:
    for job, setup, statement, peer, peer_setup, peer_statement, count in CALLS:
        jobs = (
            partial(printed_number, [sys.executable, "-c", TIMED, scratch, *code, str(count)])
            for code in ((setup, statement), (peer_setup, peer_statement))
        )
        ours, theirs = side_by_side(*jobs, rounds=3)
        yield Row(job, ours, peer, theirs, "µs")


def command_rows(scratch: Path) -> Iterator[Row]:
    def compare(job: str, ours: list[str], peer: str, theirs: list[str]) -> Row:
        jobs = (partial(milliseconds, command, cwd=scratch) for command in (ours, theirs))
        our_time, their_time = side_by_side(*jobs, rounds=5)
        return Row(job, our_time, peer, their_time, "ms")

    yield compare("`run -- true`", [*RUN, "/bin/true"], "heaptrack", ["heaptrack", "/bin/true"])

    suite = "import pytest\n@pytest.mark.parametrize('n', range(2000))\ndef test_it(n): pass\n"
    (scratch / "test_many.py").write_text(suite)
    pytest = [sys.executable, "-m", "pytest", "-q"]
    yield compare("`pytest --crashscope`, 2,000 tests", [*pytest, "--crashscope"], "pytest", pytest)

    program = [sys.executable, "-c", "import asyncio, json, sqlite3"]
    subprocess.run(
        [*RUN, "--heap", "track", *program], cwd=scratch, capture_output=True, check=True
    )
    memray = [sys.executable, "-m", "memray"]
    record = ["run", "-q", "--native", "--trace-python-allocators", "-o", "heap.bin", *program[1:]]
    subprocess.run([*memray, *record], cwd=scratch, capture_output=True, check=True)
    watch = [sys.executable, "-m", "crashscope", "watch", "--once"]
    yield compare("`watch --once`", watch, "`memray summary`", [*memray, "summary", "heap.bin"])


def measure(scratch: Path) -> Iterator[Row]:
    yield from call_rows(scratch)
    yield from command_rows(scratch)
