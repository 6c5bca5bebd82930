"""Memory that keeps rising is found while the program runs, and a bounded cache is not."""

import io
import os
import signal
import subprocess
import sys
import time

from rich.console import Console

import crashscope
from crashscope.cli.watch_dumps import read_when_written
from crashscope.report import heap_table, heap_text
from tests import support
from tests.heap.watching import PROGRAMS, start, watch
from tests.reports import newest_report, passes_through
from tests.support import build, marked_line, write

SOURCE = PROGRAMS / "faulty.c"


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
    first, second, *_ = console.file.getvalue().partition(" Site")[2].splitlines()[1:]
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


def test_growth_that_paused_is_found_with_one_rate_and_a_full_cache_is_not(tmp_path):
    source = """
        #include <stdlib.h>
        #include <time.h>
        #include <unistd.h>
        static void *kept[200];
        static long now_ms(void) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            return now.tv_sec * 1000 + now.tv_nsec / 1000000;
        }
        int main(int count, char **words) {
            long start = now_ms();
            for (int i = 0; i < 200; i++) kept[i] = malloc(100000), usleep(12000);
            for (long end = 2 * now_ms() - start; now_ms() < end;) usleep(atoi(words[1]));
        }
    """
    program = build(write(tmp_path / "fill.c", source), "-fno-builtin")
    idle, busy = tmp_path / "idle", tmp_path / "busy"
    idle.mkdir(), busy.mkdir()
    with start(idle, "track", program, "999999"), start(busy, "track", program, "12000"):
        pass
    assert newest_report(busy).findings == ()
    report = newest_report(idle)
    (finding,) = report.findings
    assert "paused only when the program fell idle" in finding.summary
    speed = heap_text.trend(report.heap.sites[0]).removeprefix("grew +")
    assert f"({speed})" in finding.summary
