"""A stuck process that is ended with a signal, for its core or its dump, shows why it was stuck."""

import os
import platform
import re
import signal
import sys

import pytest

import crashscope
from crashscope.report import text
from tests.analysis import test_hangs
from tests.capture.watching import preloaded
from tests.reports import newest_report, said
from tests.running import blocked, core_in, leave_core, running, with_core_files
from tests.support import PYTHON_VERSIONS, python, run, write

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only there do the registers show an interrupted call"
)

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
    assert report.diagnosis.summary.endswith("during a deadlock")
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


def assert_shows_cycle(report):
    main, audit = report.threads
    assert report.diagnosis.summary.endswith("during a deadlock")
    assert (main.crashed, main.waits_for, audit.waits_for) == (True, audit.id, main.id)
    assert f"lock that thread {audit.id} took in audit (app.py:5)" in said(report)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_a_watchdogs_abort_shows_who_holds_each_python_lock(tmp_path, version):
    script = write(tmp_path / "app.py", LOCKS % "first.acquire()")
    assert_shows_cycle(aborted(tmp_path, python(version), "-S", script))


def test_so_does_one_that_the_program_handles_as_gunicorn_does(tmp_path):
    handled = "import signal; signal.signal(signal.SIGABRT, lambda *_: os._exit(1)); main ="
    script = write(tmp_path / "app.py", LOCKS.replace("main =", handled) % "first.acquire()")
    assert_shows_cycle(aborted(tmp_path, sys.executable, "-S", script))


def test_so_does_the_core_after_sigquit(tmp_path):
    command = [sys.executable, "-S", write(tmp_path / "app.py", LOCKS % "first.acquire()")]
    with blocked(command, tmp_path, preexec_fn=with_core_files()) as process:
        process.send_signal(signal.SIGQUIT)
        process.wait()
    assert_shows_cycle(crashscope.symbolize(core_in(tmp_path)))


def test_waits_for_locks_with_no_known_holder_only_look_like_a_deadlock(tmp_path):
    script = "import os, _thread; a = _thread.allocate_lock(); a.acquire(); os.write(1, b'!')"
    script = write(tmp_path / "app.py", f"{script}; a.acquire()")
    report = aborted(tmp_path, sys.executable, "-S", script)
    assert report.diagnosis.summary.endswith("during what looks like a deadlock")


def test_a_thread_that_the_signal_found_running_is_known_to_be(crash):
    program = crash.build('int main(void) { write(1, "!", 1); for (;;); }')
    with running([program], crash.folder, preloaded(crash.folder)) as process:
        process.send_signal(signal.SIGABRT)
        process.wait()
    assert "(got the signal, running)" in text.render(newest_report(crash.folder))


def test_only_a_thread_that_faulted_is_said_to_have_crashed(crash):
    waiting = crash.build('int main(void) { write(1, "!", 1); pause(); }')
    assert "(got the signal" in text.render(aborted(crash.folder, waiting))
    for fault in "*(volatile int *)0 = 1", "abort()":
        program = crash.build(f"int main(void) {{ {fault}; }}")
        core = leave_core([program], crash.folder)
        assert "(crashed)" in text.render(crashscope.symbolize(core))
        assert "(crashed)" in text.render(crash.run(program))
        core.unlink()


def test_a_wait_with_a_timeout_is_no_deadlock(tmp_path):
    script = LOCKS.replace("second.acquire()", "second.acquire(timeout=99)")
    script = write(tmp_path / "app.py", script % "first.acquire(timeout=99)")
    assert "deadlock" not in said(aborted(tmp_path, sys.executable, "-S", script))


def test_a_watchdogs_abort_shows_tasks_that_wait_for_each_other(tmp_path):
    script = """
        import asyncio, os
        async def take(one, other):
            async with one:
                await asyncio.sleep(0)
                await other.acquire()
        async def main():
            first, second = asyncio.Lock(), asyncio.Lock()
            asyncio.get_running_loop().call_soon(os.write, 1, b"!")
            await asyncio.gather(take(first, second), take(second, first))
        asyncio.run(main())
    """
    report = aborted(tmp_path, sys.executable, write(tmp_path / "app.py", script))
    assert report.diagnosis.summary.endswith("during a deadlock")
    assert report.blame.frame.function == "take"


def test_the_programs_own_abort_tells_of_no_waits(tmp_path):
    script = write(tmp_path / "app.py", LOCKS % "os.abort()")
    run([sys.executable, "-S", script], cwd=tmp_path, env=preloaded(tmp_path))
    assert [thread.waker for thread in newest_report(tmp_path).threads] == [None, None]


def test_a_parents_abort_is_taken_for_a_supervisors_timeout(crash):
    report = aborted(crash.folder, crash.build('int main(void) { write(1, "!", 1); pause(); }'))
    assert f"sent by its parent, process {os.getpid()}" in report.diagnosis.summary
    assert "The stack then shows what took long" in said(report)
