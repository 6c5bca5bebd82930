"""Fork handlers that were registered before ours run in the child before we have reset it."""

import pytest

from tests.capture.watching import run_python
from tests.support import build, write


def test_an_older_fork_handler_restarts_its_thread_and_resets_a_signal(tmp_path):
    source = """
        #include <pthread.h>
        #include <signal.h>
        static pthread_t service, worker;
        static void *serve(void *unused) { return (void *)1; }
        static void *work(void *unused) { return (void *)2; }
        static void restart(void) {
            pthread_create(&service, NULL, serve, NULL);
            signal(SIGSEGV, SIG_DFL);
        }
        void prepare(void) { pthread_atfork(NULL, NULL, restart); }
        int results(void) {
            long served, worked;
            pthread_create(&worker, NULL, work, NULL);
            pthread_join(service, (void **)&served);
            pthread_join(worker, (void **)&worked);
            return 10 * served + worked;
        }
    """
    build(write(tmp_path / "pool.c", source), "-shared", "-fPIC", output=tmp_path / "pool.so")
    script = """
        import ctypes, os, crashscope
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        pool = ctypes.CDLL("./pool.so")
        pool.prepare()
        crashscope.install()
        if os.fork() == 0:
            print(pool.results(), flush=True)
            ctypes.string_at(24)
        os.wait()
    """
    outcome = run_python(tmp_path, script)
    assert outcome.process.stdout == "12\n"
    assert outcome.dump.signal.address == 24


@pytest.mark.parametrize("heap", ["recent", "track"])
def test_an_older_fork_handler_allocates_while_other_threads_were_recording(heap, tmp_path):
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        void allocate(void) { free(malloc(5)); }
        static void in_child(void) { alarm(5); allocate(); }
        void prepare(void) { pthread_atfork(NULL, NULL, in_child); }
    """
    build(write(tmp_path / "busy.c", source), "-shared", "-fPIC", output=tmp_path / "busy.so")
    script = r"""
        import ctypes, os, sys, threading, crashscope
        busy = ctypes.CDLL("./busy.so")
        busy.prepare()
        crashscope.install(heap=sys.argv[1])
        def allocate_from_new_lines():
            while True: exec(compile("busy.allocate()\n" * 50, "long" * 200, "exec"))
        sys.setswitchinterval(1e-5)
        for _ in range(2): threading.Thread(target=allocate_from_new_lines, daemon=True).start()
        for _ in range(200):
            eval("os.fork()") or os._exit(0)
            assert os.wait()[1] == 0
    """
    outcome = run_python(tmp_path, script, heap)
    assert outcome.status == 0, outcome.process.stderr
