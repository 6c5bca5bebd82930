"""A program's signal handlers run as they would without us: same stack, room and backtrace."""

import signal
from pathlib import Path

import pytest

from tests.capture.watching import watch, watch_c
from tests.support import build, run, tool, write

PROGRAMS = sorted(Path(__file__).with_name("handlers").iterdir())


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_a_handler_sees_what_it_sees_without_us(source, tmp_path):
    program = build(source, "-pthread", "-rdynamic", "-ldl", output=tmp_path / "program")
    alone = run([program])
    assert alone.returncode == 0, alone.stderr
    assert alone.stdout
    watch(tmp_path, [program]).assert_unharmed(alone.stdout)


def test_a_handler_that_has_no_stack_left_does_not_run(tmp_path):
    source = """
        #include <signal.h>
        #include <unistd.h>
        static int descend(int depth) { return descend(depth + 1) + 1; }
        int main(void) { signal(SIGSEGV, _exit); return descend(0); }
    """
    outcome = watch_c(tmp_path, source)
    assert outcome.status == -signal.SIGSEGV
    assert outcome.report.diagnosis.cause == "stack-overflow"


@pytest.mark.parametrize(
    ("crash", "status"),
    [
        ("*(volatile int *)8 = 1", -signal.SIGSEGV),
        ("__builtin_trap()", -signal.SIGILL),
        ("raise(SIGABRT)", 128 + signal.SIGABRT),
    ],
)
def test_a_crash_ends_where_a_sandbox_refuses_sigaction(crash, status, tmp_path):
    source = f"""
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <signal.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        int main(void) {{
            struct sock_filter rules[] = {{
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigaction, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){{4, rules}});
            {crash};
        }}
    """
    outcome = watch_c(tmp_path, source, timeout=30)
    assert outcome.status == status
    assert outcome.dump.complete


def test_go_keeps_its_signals_off_the_stacks_of_goroutines(tmp_path):
    write(
        tmp_path / "main.go",
        """
        package main

        /*
        #include <signal.h>
        static void note(int n) { volatile char room[8000]; for (n = 8000; n--;) room[n] = 1; }
        static void prepare(void) {
            sigaction(SIGUSR2, &(struct sigaction){.sa_handler = note, .sa_flags = SA_ONSTACK}, 0);
        }
        */
        import "C"
        import ("fmt"; "runtime"; "syscall")

        func read(pointer *int) (recovered int) {
            defer func() { recover(); recovered = 1 }()
            syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGUSR2)
            return *pointer
        }

        func main() {
            C.prepare()
            results, total := make(chan int), 0
            for i := 0; i < 200; i++ { go func() { runtime.GC(); results <- read(nil) }() }
            for i := 0; i < 200; i++ { total += <-results }
            fmt.Println(total)
        }
        """,
    )
    variables = {"CGO_ENABLED": "1", "CC": "gcc", "GOFLAGS": "-buildvcs=false"}
    built = run([tool("go"), "build", "main.go"], cwd=tmp_path, env=variables, timeout=280)
    assert built.returncode == 0, built.stderr
    watch(tmp_path, [tmp_path / "main"]).assert_unharmed("200\n")


@pytest.mark.parametrize(
    "start", ["execv(words[0], words)", "posix_spawn(&(int){0}, words[0], 0, 0, words, 0)"]
)
def test_another_program_inherits_ignored_and_blocked_fault_signals(start, tmp_path):
    source = f"""
        #include <signal.h>
        #include <spawn.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {{
            char *words[] = {{"{tool("grep")}", "^Sig[BI]", "/proc/self/status", 0}};
            sigset_t set = {{0}};
            sigaddset(&set, SIGBUS);
            sigprocmask(SIG_BLOCK, &set, 0);
            signal(SIGFPE, SIG_IGN);
            clearenv();
            {start};
            wait(0);
            *(volatile int *)8 = 1 / (words[3] != 0);
        }}
    """
    program = build(write(tmp_path / "starter.c", source))
    outcome = watch(tmp_path, [program])
    assert outcome.process.stdout == run([program]).stdout != ""
    assert len(outcome.paths) == ("spawn" in start)
