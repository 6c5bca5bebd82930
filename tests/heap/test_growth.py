import io
import math
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from rich.console import Console

import crashscope
from crashscope.analysis.heap.trend import find_rise
from crashscope.cli.watch import read_when_written
from crashscope.report import heap_table
from tests import support
from tests.heap.watching import PROGRAMS, passes_through, start, watch
from tests.support import build, marked_line, write

SOURCE = PROGRAMS / "faulty.c"
MB = 1 << 20
NOISE = random.Random(1)

# Megabytes at each share of the run.
RISING = {
    "steady": lambda t: 80 + 720 * t,
    "noisy": lambda t: 100 * t + NOISE.uniform(0, 8),
    "from half time": lambda t: 50 + 100 * max(0, t - 0.5),
    "a table that doubles": lambda t: 2 ** math.ceil(math.log2(1 + 90 * t)),
    "in steps": lambda t: 10 * int(t * 7),
    "a saw that climbs": lambda t: 100 * t + 15 * (t * 9 % 1),
    "slowly, after a large start": lambda t: 0 if t < 0.03 else 500 + 60 * t,
    "drained faster than it filled": lambda t: min(100 * t, 400 * (1 - t)),
    "drained for a third of the run": lambda t: min(100 * t, 200 * (1 - t)),
    "last seen half freed": lambda t: 100 * t if t < 1 else 55,
    "freed at the end": lambda t: 100 * t if t < 0.95 else 0,
}
NOT_RISING = {
    "flat": lambda t: 500,
    "a cache": lambda t: min(100, 400 * t),
    "a slow cache": lambda t: min(100, 130 * t),
    "a cache that fills ever more slowly": lambda t: 100 * (1 - math.exp(-5 * t)),
    "a fine saw": lambda t: 100 * (t * 7.9 % 1),
    "a coarse saw": lambda t: 100 * (t * 1.9 % 1),
    "one step": lambda t: 100 * (t > 0.6),
    "a last surge": lambda t: 5 + 1000 * max(0, t - 0.9),
    "a hump": lambda t: 100 * math.sin(math.pi * t),
    "noise": lambda t: NOISE.uniform(50, 100),
    "a trifle": lambda t: 0.1 * t,
}


@pytest.mark.parametrize("seconds", [4, 28 * 86_400])
@pytest.mark.parametrize("shape", RISING | NOT_RISING)
def test_trends_at_any_length_of_run(shape, seconds):
    for periods in 33, 48, 64:
        shares = [period / (periods - 1) for period in range(periods)]
        values = [int(MB * (RISING | NOT_RISING)[shape](share)) for share in shares]
        times = [int(share * seconds * 1000) for share in shares]
        assert (find_rise(times, values, ended=True) is not None) == (shape in RISING)


@pytest.mark.parametrize("stall_after", range(0, 40, 3))
@pytest.mark.parametrize("shape", ["steady", "freed at the end", "a cache", "a slow cache"])
def test_a_stall_changes_no_verdict(shape, stall_after):
    values = [int(MB * (RISING | NOT_RISING)[shape](period / 40)) for period in range(41)]
    times = [100 * period + 9000 * (period > stall_after) for period in range(41)]
    assert (find_rise(times, values, ended=True) is not None) == (shape in RISING)


def kill_once_it_shows(process, folder, site):
    """On a busy machine, a cache takes long to level off and a saw to show its teeth."""
    try:
        while True:
            time.sleep(0.5)
            process.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            report = crashscope.symbolize(folder / "core.txt")
            if [site in finding.summary for finding in report.findings] == [True]:
                return report
            process.send_signal(signal.SIGCONT)
    finally:
        process.kill()


def test_a_block_counts_while_realloc_moves_it(tmp_path):
    allocator = """
        #include <stdlib.h>
        #include <unistd.h>
        void *__libc_realloc(void *block, size_t size);
        void *realloc(void *block, size_t size) {
            while (size == 2 << 20 && access("dumped", F_OK) != 0) usleep(10000);
            return __libc_realloc(block, size);
        }
    """
    source = """
        #include <stdlib.h>
        int main(void) { free(realloc(malloc(1 << 20), 2 << 20)); }
    """
    slow = build(write(tmp_path / "slow.c", allocator), "-shared", "-fPIC")
    program = build(write(tmp_path / "main.c", source), "-fno-builtin", slow)
    with start(tmp_path, "track", program):
        while not crashscope.dumps(tmp_path):
            time.sleep(0.05)
        shown = support.crashscope("watch", "--once", cwd=tmp_path).stdout
        (tmp_path / "dumped").touch()
    assert "Live heap: 1 MiB in " in shown


def test_a_killed_process_leaves_its_growth_and_watch_follows_it(tmp_path, program):
    with start(tmp_path, "track", program("faulty.c"), "grows") as process:
        while not crashscope.dumps(tmp_path) and process.poll() is None:
            time.sleep(0.05)
        watcher = subprocess.Popen(
            [*support.CRASHSCOPE, "watch"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
        )
        first_line = watcher.stdout.readline()
        report = kill_once_it_shows(process, tmp_path, "queue (faulty.c")
    shown = watcher.communicate(timeout=60)[0]

    (finding,) = report.findings
    assert (finding.kind, finding.pattern) == ("growth", "implicit")
    assert passes_through(finding.allocated, SOURCE, "backlog")
    growing = {site.frame.line: site.growing for site in report.heap.sites}
    lines = [marked_line(SOURCE, marker) for marker in ("backlog", "cache", "batch")]
    assert [growing[line] for line in lines] == [True, False, False]
    assert len(report.heap.sample_times_ms) <= 64
    (snapshot,) = crashscope.dumps(tmp_path / "core.txt")
    assert snapshot.name == f"core.running-{process.pid}.txt"
    assert crashscope.symbolize(tmp_path / "core.txt").dump.process.pid == process.pid

    assert first_line.endswith(": running\n")
    last = shown.rpartition("(process ")[2]
    assert "ended without a last dump" in last
    (row,) = [row for row in last.splitlines() if "growing +" in row]
    assert f"queue (faulty.c:{lines[0]})" in row


def test_the_table_fits_a_small_terminal(tmp_path):
    source = f"""
        def {"a_long_name" * 9}():
            return bytes(1 << 22)
        kept = {"a_long_name" * 9}()
    """
    report = watch(tmp_path, "track", sys.executable, write(tmp_path / "job.py", source)).report
    console = Console(width=80, file=io.StringIO())
    console.print(
        heap_table.render([heap_table.Shown(report, report.heap, "ended")], 2, console.options)
    )
    *_, first, second = console.file.getvalue().strip().splitlines()
    assert ("4 MiB" in first, first.endswith("name (job.py:2)")) == (True, True)
    assert "CPython" in second


def test_watch_waits_for_the_rest_of_a_first_dump(tmp_path, program, monkeypatch):
    watch(tmp_path, "track", program("faulty.c"), "patterns")
    whole = (path := tmp_path / "core.txt").read_text()
    stages = iter([whole[: whole.index(" heap occasion=")], whole])
    path.write_text("")
    monkeypatch.setattr(time, "sleep", lambda _: path.write_text(next(stages)))
    assert read_when_written(path).complete


def test_watch_says_what_it_needs(tmp_path, program):
    result = support.crashscope("watch", cwd=tmp_path)
    assert (result.returncode, "no heap dump in this folder" in result.stderr) == (1, True)
    watch(tmp_path, "recent", program("faulty.c"), "ordinary_crash")
    result = support.crashscope("watch", "core.txt", cwd=tmp_path)
    assert (result.returncode, "--heap track" in result.stderr) == (1, True)


def test_damaged_heap_records_cost_only_themselves(tmp_path):
    records = [
        "crashscope-dump version=1 kind=heap",
        "heap occasion=exit time-ms=5 bytes=9 blocks=1 resident=0",
        "heap-times list=7,7,3",
        "heap-site bytes=9 blocks=1 stack=99 history=1,2",
        "heap-site bytes=4 blocks=1 history=1,900000000,2",
        "heap-site bytes=x",
        "leak kind=other bytes=1 blocks=1",
        "leak kind=direct bytes=8 blocks=2",
        "misuse kind=overflow count=1 bytes=1 offset=-",
        "descriptor number=4",
    ]
    report = crashscope.symbolize(write(tmp_path / "d", "".join(f"cs1 {r} ;\n" for r in records)))
    assert [(f.kind, f.blocks) for f in report.findings] == [("leak", 2), ("descriptor-leak", 1)]
    assert [site.bytes for site in report.heap.sites] == [13]
