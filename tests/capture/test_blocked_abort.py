"""musl, and glibc from 2.41, kill without a handler when abort() finds its signal blocked."""

import signal

import pytest

from tests.capture.watching import watch
from tests.support import build, run, write

SOURCE = """
    #include <assert.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <unistd.h>
    static sigset_t all;
    static void say(int number) { write(1, "handled", 7); }
    static void give_up(int number) { signal(SIGABRT, SIG_DFL); abort(); }
    static void raise_again(int number) { signal(number, SIG_DFL); raise(number); say(number); }
    static void *fail(void *nothing) { assert(nothing); return nothing; }
    static void handle(int number, void (*handler)(int)) {
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_mask = all}, 0);
    }
    static void block(void) { pthread_sigmask(SIG_BLOCK, &all, 0); }
    int main(void) {
        pthread_t thread;
        sigfillset(&all);
        %s
    }
"""
ABORTS = {
    "in-a-worker": "block(); pthread_create(&thread, 0, fail, 0); pthread_join(thread, 0);",
    "with-a-handler": "handle(SIGABRT, say); block(); abort();",
    "in-a-fault-handler": "handle(SIGSEGV, give_up); *(volatile int *)24 = 1;",
    "in-another-handler": "handle(SIGUSR1, give_up); raise(SIGUSR1);",
    "in-its-own-handler": "handle(SIGABRT, give_up); abort();",
    "raised-in-its-own-handler": "handle(SIGABRT, raise_again); abort();",
    "raised-and-then-unblocked": """block(); raise(SIGABRT); write(1, "held", 4);
        pthread_sigmask(SIG_UNBLOCK, &all, 0);""",
}


@pytest.mark.parametrize("way", ABORTS)
def test_an_abort_with_its_signal_blocked_is_dumped(way, tmp_path):
    program = build(write(tmp_path / "program.c", SOURCE % ABORTS[way]), "-pthread")
    alone, outcome = run([program], cwd=tmp_path), watch(tmp_path, [program])
    assert (outcome.status, outcome.process.stdout) == (-signal.SIGABRT, alone.stdout)
    assert outcome.dump.complete
