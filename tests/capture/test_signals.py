"""Signals, their masks and the way that a program dies are as they would be without us."""

import signal

import pytest

from crashscope.dump.reader import read_dump
from tests.capture.watching import watch, watch_c
from tests.support import build, missing, run, tool, write

SIGNALS = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
    static volatile int calls, on_stack;
    static char own_stack[20000];
    static sigjmp_buf resume;
    static void count(int number) {
        stack_t stack;
        sigaltstack(NULL, &stack);
        on_stack = stack.ss_sp == own_stack && stack.ss_flags == SS_ONSTACK;
        calls++;
    }
    static void leave(int number) { siglongjmp(resume, 1); }
    static int blocked(int number) {
        sigset_t set;
        sigprocmask(SIG_BLOCK, NULL, &set);
        return sigismember(&set, number);
    }
    static void *inherit(void *unused) { return (void *)(long)blocked(SIGSEGV); }
    int main(void) {
        struct sigaction action = {.sa_handler = count, .sa_flags = SA_RESETHAND}, old;
        SHOW(signal(SIGBUS, count) == SIG_DFL);
        SHOW(signal(SIGBUS, SIG_DFL) == count);
        sigfillset(&action.sa_mask);
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGUSR1, NULL, &old);
        SHOW(sigismember(&old.sa_mask, SIGSEGV));
        sigaction(SIGFPE, &action, NULL);
        errno = EDOM;
        raise(SIGFPE);
        SHOW(errno);
        sigaction(SIGFPE, NULL, &old);
        SHOW(calls * 10 + (old.sa_handler == SIG_DFL));
        SHOW(sigaction(SIGKILL, &action, NULL));

        sigset_t set, pending;
        sigemptyset(&set);
        sigaddset(&set, SIGSEGV);
        signal(SIGSEGV, count);
        sigprocmask(SIG_BLOCK, &set, NULL);
        pthread_t thread;
        void *inherited;
        pthread_create(&thread, NULL, inherit, NULL);
        pthread_join(thread, &inherited);
        SHOW(inherited);
        kill(getpid(), SIGSEGV);
        sigpending(&pending);
        SHOW(calls * 10 + sigismember(&pending, SIGSEGV));
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        SHOW(calls * 10 + blocked(SIGSEGV));

        stack_t stack;
        sigaltstack(NULL, &stack);
        SHOW(stack.ss_flags);
        sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
        sigaction(SIGILL, &(struct sigaction){.sa_handler = count, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGILL);
        SHOW(on_stack);

        signal(SIGSEGV, leave);
        for (calls = 0; calls < 1000; calls++)
            if (!sigsetjmp(resume, 1)) *(volatile int *)8 = 1;
        if (vfork() == 0) _exit(signal(SIGSEGV, SIG_DFL) != leave);
        int status;
        wait(&status);
        SHOW(status);
        SHOW(signal(SIGSEGV, SIG_DFL) == leave);
    }
"""


def test_signal_calls_give_what_they_would_without_us(tmp_path):
    program = build(write(tmp_path / "signals.c", SIGNALS), "-pthread")
    alone = run([program])
    assert (alone.returncode, len(alone.stdout.splitlines())) == (0, 13)
    watch(tmp_path, [program]).assert_unharmed(alone.stdout)


@pytest.mark.parametrize(("status", "dumps"), [(0, 0), (3, 1)])
@pytest.mark.parametrize("function", ["_exit", "exit"])
def test_a_handler_that_exits_keeps_its_status(function, status, dumps, tmp_path):
    outcome = watch_c(
        tmp_path,
        f"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        static pthread_t thread;
        static volatile int done;
        static void *spin(void *unused) {{ while (!done) usleep(100); return unused; }}
        static void join(void) {{ done = 1; pthread_join(thread, NULL); }}
        static void on_fault(int number) {{ {function}({status}); }}
        int main(void) {{
            pthread_create(&thread, NULL, spin, NULL);
            atexit(join);
            signal(SIGSEGV, on_fault);
            *(volatile int *)24 = 1;
        }}
        """,
    )
    assert (outcome.status, len(outcome.paths)) == (status, dumps)
    if dumps:
        assert outcome.dump.signal.address == 24


def test_the_core_file_shows_the_fault_and_not_the_handler(tmp_path):
    with open("/proc/sys/kernel/core_pattern") as pattern:
        if not pattern.read().startswith("core"):
            pytest.skip("the kernel does not write core files to the working folder")
    program = build(write(tmp_path / "fault.c", "int main(void) { *(volatile int *)24 = 1; }"))
    outcome = watch(tmp_path, ["sh", "-c", f"ulimit -c $(ulimit -Hc); exec {program}"])
    assert outcome.dump.complete
    (core,) = set(tmp_path.glob("core*")) - {outcome.path}
    questions = ["-ex", "bt", "-ex", "p $_siginfo._sifields._sigfault.si_addr"]
    answer = run([tool("gdb"), "-batch", "-nx", *questions, program, core]).stdout
    assert "#0  main" in answer
    assert "#1" not in answer
    assert "0x18" in answer.splitlines()[-1]


@pytest.mark.parametrize(
    "undone",
    [
        "signal(SIGUSR1, block_all); raise(SIGUSR1);",
        "if (!sigsetjmp(resume, 1)) { block_all(0); siglongjmp(resume, 1); }",
        "block_all(0); syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long long){0}, 0, 8);",
    ],
    ids=["return", "siglongjmp", "raw"],
)
@pytest.mark.parametrize("asks", [0, 1])
def test_a_block_that_was_undone_unseen_holds_nothing_back(undone, asks, tmp_path):
    source = f"""
        #include <setjmp.h>
        #include <signal.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static sigjmp_buf resume;
        static sigset_t set;
        static void block_all(int number) {{ sigfillset(&set); sigprocmask(SIG_BLOCK, &set, 0); }}
        int main(void) {{
            {undone}
            if ({asks} && !sigprocmask(SIG_BLOCK, 0, &set) && sigismember(&set, SIGFPE)) return 1;
            raise(SIGFPE);
        }}
    """
    outcome = watch_c(tmp_path, source)
    assert (outcome.status, len(outcome.paths)) == (-signal.SIGFPE, 1)


def test_the_first_process_of_a_container_dies_of_a_breakpoint(tmp_path):
    container = [tool("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run([*container, "true"]).returncode:
        missing("permission to make process namespaces")
    source = write(tmp_path / "trap.c", "int main(void) { __builtin_debugtrap(); }")
    outcome = watch(tmp_path, [*container, build(source, compiler="clang")])
    assert outcome.status == -signal.SIGTRAP
    assert 1 in [read_dump(path).process.pid for path in outcome.paths]
