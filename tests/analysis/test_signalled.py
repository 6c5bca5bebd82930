"""A stuck process that is ended with a signal, for its core or its dump, shows why it was stuck."""

import os
import re
import signal
import sys

import pytest

import crashscope
from tests.analysis import test_hangs
from tests.capture.watching import preloaded
from tests.reports import newest_report, said
from tests.running import blocked, core_in, with_core_files
from tests.support import write

MUTEXES = re.sub(r"crashscope_install\(getenv.*", 'write(1, "!", 1);', test_hangs.LOCKS)
LOCKS = """
    import os, sys, threading, time
    main = sys._getframe()
    first, second, both_hold_one = threading.Lock(), threading.Lock(), threading.Barrier(2)
    def audit():
        with second:
            both_hold_one.wait()
            while main.f_lineno != 13: time.sleep(0.01)
            os.write(1, b"!")
            %s
    with first:
        threading.Thread(target=audit).start()
        both_hold_one.wait()
        second.acquire()
"""


def test_the_core_of_a_deadlock_after_sigquit(crash):
    program = crash.build(MUTEXES % "pthread_mutex_lock(&first)")
    with blocked([program], crash.folder, preexec_fn=with_core_files()) as process:
        process.send_signal(signal.SIGQUIT)
        process.wait()
    report = crashscope.symbolize(core_in(crash.folder))
    assert report.diagnosis.cause == "sent-signal"
    assert report.diagnosis.summary.endswith("during what looks like a deadlock")
    assert f"in audit (program.c:5) for a mutex that thread {process.pid} holds" in said(report)
    assert report.diagnosis.advice == ("Take the locks in one order everywhere.",)


def aborted(folder, *command):
    with blocked(command, folder, preloaded(folder)) as process:
        process.send_signal(signal.SIGABRT)
        process.wait()
    return newest_report(folder)


@pytest.mark.parametrize(("then", "is_stuck"), [("pthread_mutex_lock(&first)", 1), ("pause()", 0)])
def test_a_watchdog_aborts_threads_that_wait_for_mutexes(crash, then, is_stuck):
    report = aborted(crash.folder, crash.build(MUTEXES % then))
    assert ("deadlock" in said(report)) == is_stuck


@pytest.mark.parametrize(("then", "is_stuck"), [("first.acquire()", 1), ("os.read(0, 1)", 0)])
def test_a_watchdog_aborts_threads_that_wait_for_python_locks(tmp_path, then, is_stuck):
    report = aborted(tmp_path, sys.executable, "-S", write(tmp_path / "app.py", LOCKS % then))
    assert ("in audit (app.py:9) for a Python lock" in said(report)) == is_stuck
    assert ("deadlock" in said(report)) == is_stuck


def test_a_parents_abort_is_taken_for_a_supervisors_timeout(crash):
    report = aborted(crash.folder, crash.build('int main(void) { write(1, "!", 1); pause(); }'))
    assert f"sent by its parent, process {os.getpid()}" in report.diagnosis.summary
    assert "The stack then shows what took long" in said(report)
