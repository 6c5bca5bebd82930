"""Who waits for whom. Each program sets its timeout only once its threads are in place."""

import sys

import pytest

from crashscope.report import text
from tests import support
from tests.reports import said

LOCKS = """
__attribute__((weak)) const char *crashscope_install(const char *, int, double);
pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t both_hold_one;
KEEP void *audit(void *unused) {
    pthread_mutex_lock(&second); pthread_barrier_wait(&both_hold_one); %s; return 0;
}
int main(void) {
    pthread_t thread;
    pthread_barrier_init(&both_hold_one, 0, 2);
    pthread_mutex_lock(&first);
    pthread_create(&thread, 0, audit, 0);
    pthread_barrier_wait(&both_hold_one);
    crashscope_install(getenv("CRASHSCOPE_DUMP"), 1, 0.5);
    pthread_mutex_lock(&second);
    return 1;
}
"""
WATCH = """
import ctypes, os, threading, time
def watch():
    ctypes.PyDLL(None).crashscope_install(os.environb[b"CRASHSCOPE_DUMP"], 1, ctypes.c_double(0.5))
"""


def python_hang(crash, code):
    return crash.hang(sys.executable, "-S", support.write(crash.folder / "app.py", WATCH + code))


def test_deadlock(crash):
    report = crash.hang(crash.build(LOCKS % "pthread_mutex_lock(&first)"))
    one, other = (thread.id for thread in report.threads[:2])
    assert report.diagnosis[:2] == ("hang", "deadlock: 2 threads wait for each other")
    assert report.diagnosis.evidence[:2] == (
        f"Thread {one} waits in audit (program.c:5) for a mutex that thread {other} holds.",
        f"Thread {other} waits in main (program.c:14) for a mutex that thread {one} holds.",
    )


def test_a_join_is_part_of_a_deadlock(crash):
    code = LOCKS.replace(
        "pthread_mutex_lock(&second);\n    return", "pthread_join(thread, 0); return"
    )
    report = crash.hang(crash.build(code % "pthread_mutex_lock(&first)"))
    assert report.diagnosis.summary == "deadlock: 2 threads wait for each other"
    assert {thread.wait.kind for thread in report.threads} == {"mutex", "join"}


@pytest.mark.parametrize(("then", "is_lost"), [("", True), ("pause();", False)])
def test_a_wake_up_that_came_before_the_wait(crash, then, is_lost):
    code = """
        __attribute__((weak)) const char *crashscope_install(const char *, int, double);
        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        pthread_cond_t done = PTHREAD_COND_INITIALIZER;
        _Atomic int was_signalled;
        void *work(void *unused) { pthread_cond_signal(&done); was_signalled = 1; %s return 0; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0);
            while (!was_signalled) sched_yield();
            crashscope_install(getenv("CRASHSCOPE_DUMP"), 1, 0.5);
            pthread_mutex_lock(&mutex);
            pthread_cond_wait(&done, &mutex);
        }
    """
    report = crash.hang(crash.build(code % then))
    assert ("No thread is left that could wake it" in said(report)) == is_lost
    assert ("only slow" in said(report)) != is_lost


def test_waiting_for_a_slow_thread_is_no_deadlock(crash):
    report = crash.hang(crash.build(LOCKS % "pause()"))
    assert "deadlock" not in said(report)
    assert report.blame.frame.function == "audit"


GIL = """
def block():
    started.wait()
    watch()
    ctypes.PyDLL(None).pause()
started = threading.Event()
threading.Thread(target=block).start()
started.set()
while True: time.sleep(0.01)
"""


def test_who_holds_the_gil(crash):
    report = python_hang(crash, GIL)
    holder, waiter = report.threads[:2]
    assert f"thread {holder.id} holds the GIL, and 1 other must wait" in report.diagnosis.summary
    assert "system call `pause`, in block (app.py:8)" in said(report)
    assert f"Thread {waiter.id} waits for the GIL" in said(report)


PYTHON_LOCKS = """
lock = threading.Lock()
lock.acquire()
threading.Thread(target=lock.acquire).start()
watch()
lock.acquire()
"""


def test_python_locks(crash):
    report = python_hang(crash, PYTHON_LOCKS)
    assert "all 2 threads wait for Python locks" in report.diagnosis.summary
    assert "No thread holds the GIL." in report.diagnosis.evidence


def test_a_waiting_thread_starts_at_its_line_and_says_where_the_lock_was_taken(crash):
    code = """
lock = threading.Lock()
def hold():
    with lock:
        time.sleep(99)
threading.Thread(target=hold).start()
while not lock.locked(): time.sleep(0.01)
watch()
lock.acquire()
"""
    report = python_hang(crash, code)
    holder = report.threads[0].id
    assert f"(app.py:12) for a Python lock that thread {holder} took in hold (app.py:7)." in said(
        report
    )
    assert "\n  C  " not in text.render(report)
    assert "\n  C  " in text.render(report, verbose=True)


def test_native_code_is_told_of_the_native_heartbeat(crash):
    assert "`crashscope_heartbeat()`" in said(crash.hang(crash.build(LOCKS % "sleep(99)")))
