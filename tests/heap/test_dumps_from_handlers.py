"""A signal handler that asks for a dump may have interrupted a hook, which holds a lock."""

import pytest

from tests.capture.watching import run_linked

PROGRAM = """
    #include <crashscope.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <sys/mman.h>
    #include <unistd.h>
    static _Thread_local volatile int is_armed;

    /* The hook of mmap() calls this while it holds the lock of its table. */
    void *memmove(void *target, const void *source, size_t size) {
        if (is_armed) is_armed = 0, raise(SIGUSR1);
        volatile char *to = target;
        const char *from = source;
        for (size_t i = 0; i < size; i++) {
            size_t at = to < from ? i : size - 1 - i;
            to[at] = from[at];
        }
        return target;
    }

    static void *take_account(void *unused) { return (void *)crashscope_write_dump(NULL, 0); }

    /* By the end of the sleep the heap monitor's thread waits for that lock, as does any other. */
    static void on_signal(int number) {
        pthread_t other;
        if (ANOTHER_DUMPS) pthread_create(&other, NULL, take_account, NULL);
        usleep(200000);
        puts(crashscope_write_dump(NULL, 0) ?: "written");
    }

    int main(void) {
        signal(SIGUSR1, on_signal);
        crashscope_install(NULL, CRASHSCOPE_HEAP_TRACK, 0);
        is_armed = 1;
        mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
"""


@pytest.mark.parametrize("another_dumps", [0, 1])
def test_it_gets_its_dump_though_other_threads_wait_for_that_lock(another_dumps, tmp_path):
    flags = "-rdynamic", f"-DANOTHER_DUMPS={another_dumps}"
    outcome = run_linked(tmp_path, PROGRAM, *flags, timeout=15)
    assert (outcome.status, outcome.process.stdout) == (0, "written\n")
