"""Dumps after which the program goes on."""

import pytest

from crashscope.dump.reader import read_dump
from tests.capture.watching import run_linked, run_python
from tests.reports import lines_in, python_functions
from tests.support import build, marked_line, python, write


@pytest.mark.parametrize("version", ["3.10", "3.13"])
@pytest.mark.parametrize("stuck", ["spinning", "blocked"])
def test_the_holder_of_a_stuck_gil_is_marked(stuck, version, tmp_path):
    code = """
        #include <unistd.h>
        static int dumped(void) { return access("core.txt", F_OK) == 0; }
        void spinning(void) { while (!dumped()) for (volatile int i = 0; i < 1000000; i++) {} }
        void blocked(void) { while (!dumped()) usleep(100000); }
        void hold(void (*wait)(void)) { wait(); usleep(600000); }
    """
    build(write(tmp_path / "stuck.c", code), "-shared", "-fPIC", output=tmp_path / "stuck.so")
    script = f"""
        import ctypes, threading, crashscope
        library = ctypes.PyDLL("./stuck.so")
        def hog():
            crashscope.install(hang_timeout=0.3)
            library.hold(library.{stuck})
        worker = threading.Thread(target=hog)
        worker.start()
        worker.join()
        print("went on")
    """
    outcome = run_python(tmp_path, script, python=python(version))
    assert (outcome.status, outcome.process.stdout) == (0, "went on\n")
    report = outcome.report
    assert (report.dump.kind, report.dump.hang_timeout_ms) == ("hang", 300)
    holder, waiter = sorted(report.threads, key=lambda thread: not thread.gil)
    assert (holder.gil, waiter.gil) == (True, False)
    assert python_functions(holder.frames)[0] == "hog"
    assert 5 in lines_in(holder.frames, "stuck.c")
    assert python_functions(waiter.frames)[-1] == "<module>"


def test_one_dump_a_hang_and_none_while_the_heart_beats(tmp_path):
    script = """
        import glob, time, crashscope
        def wait_for(count):
            while len(glob.glob("core*.txt")) < count: time.sleep(0.02)
        crashscope.install(hang_timeout=1)
        for _ in range(60):
            time.sleep(0.02)
            crashscope.heartbeat()
        assert not glob.glob("core*.txt")
        crashscope.install(hang_timeout=0.1)
        wait_for(1)
        time.sleep(0.5)
        crashscope.heartbeat()
        wait_for(2)
        crashscope.uninstall()
    """
    outcome = run_python(tmp_path, script)
    assert outcome.status == 0, outcome.process.stderr
    assert [read_dump(path).complete for path in outcome.paths] == [True, True]


def test_no_system_call_is_interrupted(tmp_path):
    outcome = run_linked(
        tmp_path,
        r"""
        #include <crashscope.h>
        #include <poll.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        static _Atomic int interrupted, done;
        static void *wait_often(void *milliseconds) {
            while (!done) {
                interrupted += poll(NULL, 0, (long)milliseconds) < 0;
                interrupted += usleep(1) < 0;
                for (volatile int i = 0; i < 20000; i++) {}
            }
            return NULL;
        }
        int main(void) {
            pthread_t threads[3];
            char path[4096];
            crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
            for (long i = 0; i < 3; i++)
                pthread_create(&threads[i], NULL, wait_often, (void *)(i * i));
            for (int i = 0; i < 100; i++) crashscope_write_dump(path, sizeof path);
            done = 1;
            for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
            printf("%d %s", interrupted, path);
        }
        """,
    )
    assert outcome.process.stdout == f"0 {tmp_path}/core.99.txt"
    dumps = [read_dump(path) for path in outcome.paths]
    assert {(dump.complete, len(dump.threads)) for dump in dumps} == {(True, 4)}


def test_a_deadlock_says_who_waits_for_whom(tmp_path):
    outcome = run_linked(
        tmp_path,
        """
        #include <crashscope.h>
        #include <pthread.h>
        #include <unistd.h>
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        static void take(void) {
            pthread_mutex_lock(&lock); // waits
        }
        static void *worker(void *unused) {
            take(); // calls
            return unused;
        }
        int main(void) {
            pthread_t thread;
            crashscope_install(NULL, CRASHSCOPE_HEAP_OFF, 0);
            take();
            pthread_create(&thread, NULL, worker, NULL);
            usleep(300000);
            crashscope_write_dump(NULL, 0);
        }
        """,
    )
    report = outcome.report
    main, worker = report.dump.threads
    assert (worker.syscall, worker.waits_for) == ("futex", main.id)
    expected = [marked_line(tmp_path / "program.c", marker) for marker in ("waits", "calls")]
    assert lines_in(report.threads[1].frames, "program.c") == expected


def test_the_watchdog_does_not_keep_the_process_alive(tmp_path):
    source = """
        #include <crashscope.h>
        #include <pthread.h>
        int main(void) { crashscope_install(NULL, CRASHSCOPE_HEAP_OFF, 1000); pthread_exit(NULL); }
    """
    run_linked(tmp_path, source, timeout=20).assert_unharmed("")


def test_a_process_that_was_stopped_has_not_hung(tmp_path):
    script = """
        import os, time, crashscope
        crashscope.install(hang_timeout=1.5)
        time.sleep(0.1)
        os.system(f"kill -STOP {os.getpid()}; sleep 2; kill -CONT {os.getpid()}")
        time.sleep(0.2)
        print("ok")
    """
    run_python(tmp_path, script).assert_unharmed()
