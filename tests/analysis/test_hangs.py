"""Who waits for whom. Each program is ended by its own alarm, after the dump."""

from tests.analysis.crashing import said

WATCHED = {"CRASHSCOPE_HANG_MS": "300"}
LOCKS = """
pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
KEEP void *audit(void *unused) {
    pthread_mutex_lock(&second); usleep(50000); %s; return 0;
}
int main(void) {
    pthread_t thread;
    alarm(1);
    pthread_mutex_lock(&first);
    pthread_create(&thread, 0, audit, 0);
    while (!pthread_mutex_trylock(&second)) { pthread_mutex_unlock(&second); usleep(1000); }
    pthread_mutex_lock(&second);
    return 1;
}
"""


def test_deadlock(crash):
    report = crash.c(LOCKS % "pthread_mutex_lock(&first)", env=WATCHED)
    one, other = (thread.id for thread in report.threads[:2])
    assert report.diagnosis[:2] == ("hang", "deadlock: 2 threads wait for each other")
    assert f"Thread {one} waits for a mutex that thread {other} holds, in audit" in said(report)
    assert f"Thread {other} waits for a mutex that thread {one} holds, in main" in said(report)


def test_waiting_for_a_slow_thread_is_no_deadlock(crash):
    report = crash.c(LOCKS % "pause()", env=WATCHED)
    assert "deadlock" not in said(report)
    assert report.blame.frame.function == "audit"


def test_who_holds_the_gil(crash):
    code = """
        import ctypes, signal, threading, time
        def block():
            time.sleep(0.01)
            ctypes.PyDLL(None).pause()
        signal.alarm(1)
        threading.Thread(target=block).start()
        while True: time.sleep(0.01)
    """
    report = crash.python(code, env=WATCHED)
    holder, waiter = report.threads[:2]
    assert f"thread {holder.id} holds the GIL, and 1 other must wait" in report.diagnosis.summary
    assert "system call `pause`, in block (app.py:4)" in said(report)
    assert f"Thread {waiter.id} waits for the GIL" in said(report)


def test_python_locks(crash):
    code = """
        import signal, threading
        signal.alarm(1)
        lock = threading.Lock()
        lock.acquire()
        threading.Thread(target=lock.acquire).start()
        lock.acquire()
    """
    report = crash.python(code, env=WATCHED)
    assert "all 2 threads wait for Python locks" in report.diagnosis.summary
    assert "No thread holds the GIL." in report.diagnosis.evidence
