"""Near a limit on its memory, a process keeps a snapshot that only a kill leaves behind.

The programs here kill themselves. tests/platforms/test_arm_kernel.py has the kernel do it.
"""

import signal
import sys

import pytest

import crashscope
from crashscope.dump.files import is_snapshot
from crashscope.report import html, markdown, sentry, text
from crashscope.sizes import parse_size
from tests import support
from tests.capture.watching import run_linked, run_python
from tests.support import marked_line, write

FILLS = """
    import glob, os, subprocess, sys, time, crashscope
    crashscope.install(memory_limit="100M", heap=(sys.argv[2:] or ["recent"])[0])
    OTHER, KEPT = b"x" * (5 << 20), []
    while int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") < 99 << 20:
        KEPT.append(b"x" * (200_000 + len(KEPT)))  # fills
    assert glob.glob("core.running-*.txt")
    exec(sys.argv[1])
"""
KILL = "os.kill(os.getpid(), 9)"


def snapshots(folder):
    return list(filter(is_snapshot, crashscope.dumps(folder)))


def only_report(folder):
    (path,) = crashscope.dumps(folder)
    return crashscope.symbolize(path)


@pytest.mark.parametrize("level", ["recent", "track"])
def test_a_kill_leaves_the_line_that_holds_the_memory(level, tmp_path):
    assert run_python(tmp_path, FILLS, KILL, level).status == -signal.SIGKILL
    report = only_report(tmp_path)
    assert (report.diagnosis.cause, report.diagnosis.certainty) == ("out-of-memory", "likely")
    assert report.blame.frame.line == marked_line(tmp_path / "program.py", "fills")
    for form in text, markdown, html, sentry:
        assert "in use of a limit of 100 MiB" in form.render(report)
    assert "not confirmed" in text.render(report)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("pass", 0),
        ("os._exit(3)", 3),
        ("os.kill(os.getpid(), 15); time.sleep(60)", -signal.SIGTERM),
        ("os.abort()", -signal.SIGABRT),
        ("os.execv('/bin/true', ['true'])", 0),
        (f"crashscope.uninstall(); {KILL}", -signal.SIGKILL),
    ],
)
def test_any_other_ending_removes_the_snapshot(ending, status, tmp_path):
    outcome = run_python(tmp_path, FILLS, ending)
    assert outcome.status == status, outcome.process.stderr
    assert not snapshots(tmp_path)


def test_a_replacement_that_a_kill_cut_short_is_no_dump(tmp_path):
    run_python(tmp_path, FILLS, KILL)
    (snapshot,) = crashscope.dumps(tmp_path)
    snapshot.with_name(f"{snapshot.name}.new").write_bytes(snapshot.read_bytes()[:500])
    assert crashscope.dumps(tmp_path) == [snapshot]


def test_children_leave_their_parents_snapshot_alone(tmp_path):
    children = "subprocess.run('true'); os.wait() if os.fork() else os._exit(0)"
    run_python(tmp_path, FILLS, f"{children}; {KILL}")
    assert only_report(tmp_path).diagnosis.cause == "out-of-memory"


def test_the_snapshot_goes_when_the_memory_does(tmp_path):
    wait = "while glob.glob('core.*'): time.sleep(0.05); bytes(1 << 20)"
    assert run_python(tmp_path, FILLS, f"KEPT.clear()\n{wait}\n{KILL}").status == -signal.SIGKILL
    assert not crashscope.dumps(tmp_path)


def test_a_program_far_from_its_limit_writes_nothing(tmp_path):
    program = f"""
        import os, crashscope
        crashscope.install(memory_limit="200M")
        for _ in range(20):
            bytearray(60 << 20)
        {KILL}
    """
    assert run_python(tmp_path, program).status == -signal.SIGKILL
    assert not crashscope.dumps(tmp_path)


def run_c(folder, body):
    return run_linked(
        folder,
        """
        #include <signal.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include "crashscope.h"
        static void *volatile last;
        int main(void) {
            crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
            crashscope_set_memory_limit(100 << 20);
            BODY
            raise(SIGKILL);
        }
        """.replace("BODY", body),
    )


def test_one_allocation_past_the_limit_is_dumped_before_it_is_touched(tmp_path):
    run_c(tmp_path, "last = malloc(300 << 20); // huge")
    report = only_report(tmp_path)
    assert "more just allocated" in report.diagnosis.summary
    assert report.blame.frame.line == marked_line(tmp_path / "program.c", "huge")


@pytest.mark.parametrize("ending", ["quick_exit(0);", "daemon(1, 1); _exit(0);"])
def test_endings_inside_the_c_library_remove_the_snapshot(ending, tmp_path):
    assert run_c(tmp_path, f"last = malloc(300 << 20); {ending}").status == 0
    assert not crashscope.dumps(tmp_path)


@pytest.mark.parametrize(("flag", "dumps"), [("0", 1), ("MAP_NORESERVE", 0)])
def test_a_large_mapping_counts_unless_it_is_a_reservation(flag, dumps, tmp_path):
    run_c(tmp_path, f"mmap(0, 300 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | {flag}, -1, 0);")
    assert len(crashscope.dumps(tmp_path)) == dumps


def test_memory_outside_the_heap_blames_no_site(tmp_path):
    pool = "mmap(0, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)"
    run_c(
        tmp_path,
        f"""last = malloc(2 << 20);
            for (int i = 0; i < 12; i++) memset({pool}, 1, 8 << 20); // maps""",
    )
    report = only_report(tmp_path)
    said = " ".join(report.diagnosis.evidence)
    assert report.blame is None
    assert "outside the heap" in said
    assert f"program.c:{marked_line(tmp_path / 'program.c', 'maps')}" in said


def test_a_log_gets_one_dump(tmp_path):
    program = FILLS.replace("install(", "install('-', ").replace("assert glob", "assert not glob")
    log = run_python(tmp_path, program, KILL).process.stderr
    assert log.count(" crashscope-dump ") == 1
    assert crashscope.symbolize(write(tmp_path / "log", log)).diagnosis.cause == "out-of-memory"


def test_run_reports_a_killed_worker_while_the_program_goes_on(tmp_path):
    program = f"""
        import os, time
        if not os.fork():
            KEPT = b"x" * (95 << 20)  # fills
            time.sleep(0.5)
            {KILL}
        os.wait()
        deadline = time.monotonic() + 20
        while "Out of memory" not in open("errors").read() and time.monotonic() < deadline:
            time.sleep(0.05)
    """
    command = (
        "run",
        "--memory-limit",
        "100M",
        "--",
        sys.executable,
        write(tmp_path / "a.py", program),
    )
    with open(tmp_path / "errors", "w") as errors:
        done = support.crashscope(*command, cwd=tmp_path, capture_output=False, stderr=errors)
    said = (tmp_path / "errors").read_text()
    assert done.returncode == 0
    assert said.count("Out of memory") == 1
    assert "in <module> (a.py:3)" in said
    assert "The process was gone" in said


@pytest.mark.parametrize("written", ["1.5G", "1536M", " 1.5 GiB", "1536mb", "1536Mi", 3 << 29])
def test_sizes_as_people_write_them(written):
    assert parse_size(written) == 3 << 29


@pytest.mark.parametrize("written", ["", "4", 4096, "G", "-1G", "nanG", "inf", "4X", True])
def test_what_is_no_size_is_refused(written):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(written)


@pytest.mark.parametrize(("limit", "cause"), [("40M", "out-of-memory"), ("4G", "killed")])
def test_the_dump_keeps_what_run_saw_of_the_kill(tmp_path, limit, cause):
    code = """if True:
        import glob, os, time
        kept = b"x" * (70 << 20)
        files = set()
        while len(files) < 2:  # once it has been replaced, it is whole and `run` knows of it
            files |= {os.stat(path).st_ino for path in glob.glob("core.running-*.txt")}
            time.sleep(0.05)
        os.kill(os.getpid(), 9)
    """
    options = "--heap", "track", "--memory-limit", limit
    support.crashscope("run", *options, "--", sys.executable, "-c", code, cwd=tmp_path)
    report = only_report(tmp_path)
    assert (report.complete, report.diagnosis.cause) == (True, cause)
    assert "The process was gone" in report.diagnosis.evidence[-1]


def test_run_removes_the_snapshot_that_a_kill_left_half_written(tmp_path):
    code = """if True:
        import glob, os, time
        kept = b"x" * (70 << 20)
        files = set()
        while len(files) < 2:  # once it has been replaced, `run` knows of it
            files |= {os.stat(path).st_ino for path in glob.glob("core.running-*.txt")}
            time.sleep(0.05)
        for name in f"core.running-{os.getpid()}.txt.new", "notes.new":
            open(name, "a").close()
        os.kill(os.getpid(), 9)
    """
    options = "--heap", "track", "--memory-limit", "40M"
    support.crashscope("run", *options, "--", sys.executable, "-c", code, cwd=tmp_path)
    assert [path.name for path in tmp_path.glob("*.new")] == ["notes.new"]
    assert only_report(tmp_path).diagnosis.cause == "out-of-memory"
