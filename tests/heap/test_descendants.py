"""Forked children are tracked, and a process is scanned however it ends. No `run` listens here."""

import os
import signal
import subprocess
import sys

import pytest

import crashscope
from crashscope.dump.files import is_snapshot
from tests.capture.watching import run_python
from tests.heap.watching import variables, watch
from tests.reports import python_functions
from tests.support import python, run, write

LEVELS = pytest.mark.parametrize("level", ["track", "check"])


def reports(folder):
    return [crashscope.symbolize(p) for p in crashscope.dumps(folder) if not is_snapshot(p)]


def lost_blocks(report):
    return sum(finding.blocks for finding in report.findings if finding.kind == "leak")


@LEVELS
@pytest.mark.parametrize(("children", "lost"), [("1", [10, 20, 30]), ("0", [30])])
def test_each_process_answers_for_its_own_leaks(level, children, lost, tmp_path, program):
    environment = {"CRASHSCOPE_CHILDREN": children}
    outcome = watch(tmp_path, level, program("workers.c"), "fork", env=environment)
    assert outcome.process.returncode == 0
    assert sorted(filter(None, map(lost_blocks, reports(tmp_path)))) == lost


@LEVELS
def test_a_child_is_forked_while_another_thread_allocates(level, tmp_path, program):
    outcome = watch(tmp_path, level, program("workers.c"), "fork_while_busy")
    assert outcome.process.returncode == 0
    assert not any(report.findings for report in reports(tmp_path))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE])
def test_a_process_is_scanned_before_it_dies_of_a_request_to_end(number, tmp_path, program):
    outcome = watch(tmp_path, "track", program("workers.c"), "raise", int(number))
    assert outcome.process.returncode == -number
    assert lost_blocks(outcome.report) == 40


@LEVELS
def test_a_request_to_end_may_arrive_inside_a_hook(level, tmp_path, program):
    command, environment = [program("workers.c"), "busy"], os.environ | variables(tmp_path, level)
    for _ in range(5):
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.terminate()
        assert process.returncode == -signal.SIGTERM
    assert list(map(lost_blocks, reports(tmp_path))) == [40] * 5


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_inherits_the_level_and_the_hang_timeout(method, tmp_path):
    script = """
        import multiprocessing, os, sys, threading, time, crashscope
        def work():
            lock = threading.Lock()
            lock.acquire(), lock.acquire()
        def shows_work(path):
            text = path.read_bytes()
            return all(part in text for part in (b"kind=hang", b"name=work ", b" end records="))
        if __name__ == "__main__":
            crashscope.install(heap="track", hang_timeout=1)
            worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
            worker.start()
            while not any(map(shows_work, crashscope.dumps())):
                crashscope.heartbeat()
                time.sleep(0.05)
            worker.kill()
            print(worker.pid)
    """
    outcome = run_python(tmp_path, script, method)
    hangs = [report for report in reports(tmp_path) if report.dump.kind == "hang"]
    (hang,) = [report for report in hangs if "work" in python_functions(report.threads[0].frames)]
    process = hang.dump.process
    assert (process.pid, process.heap) == (int(outcome.process.stdout), "track")


def test_a_worker_that_waits_for_work_is_not_hung(tmp_path):
    script = """
        import multiprocessing, time, crashscope
        pool_context = multiprocessing.get_context("fork")
        crashscope.install(hang_timeout=1)
        with pool_context.Pool(2):
            for _ in range(30):
                crashscope.heartbeat()
                time.sleep(0.05)
        print("ok")
    """
    run_python(tmp_path, script).assert_unharmed()


@pytest.mark.parametrize(
    "handler", ["signal.signal(signal.SIGABRT, print)", "faulthandler.enable()"]
)
def test_a_supervisors_abort_leaves_one_dump_whatever_the_handler_does(handler, tmp_path):
    script = f"""
        import ctypes, faulthandler, os, signal, subprocess, crashscope
        crashscope.install()
        {handler}
        def stuck():
            mutex, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
            libc.pthread_mutex_lock(mutex)
            waits = f"until grep -qs futex /proc/{{os.getpid()}}/wchan; do sleep .05; done"
            dumped = "until grep -qs ' end ' core.txt; do sleep .05; done"
            kills = f"kill -ABRT $PPID; {{dumped}}; sleep .2; kill -KILL $PPID"
            subprocess.Popen(["sh", "-c", f"{{waits}}; {{kills}}"])
            libc.pthread_mutex_lock(mutex)
        stuck()
    """
    run([sys.executable, write(tmp_path / "program.py", script)], cwd=tmp_path)
    (report,) = reports(tmp_path)
    assert report.dump.signal.name == "SIGABRT"
    assert python_functions(report.threads[0].frames) == ["stuck", "<module>"]


@pytest.mark.parametrize("version", ["3.12", "3.14"])
@pytest.mark.parametrize("threads", [0, 1])
def test_python_warns_of_a_fork_only_for_the_programs_own_threads(version, threads, tmp_path):
    script = f"""
        import ctypes, os, warnings, crashscope
        crashscope.install(heap="track", hang_timeout=100)
        libc = ctypes.CDLL(None)
        for _ in range({threads}):
            libc.pthread_create(ctypes.create_string_buffer(8), None, libc.pause, None)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            os.fork() or os._exit(0)
        os.wait()
        print(len(caught))
    """
    assert run_python(tmp_path, script, python=python(version)).process.stdout == f"{threads}\n"
