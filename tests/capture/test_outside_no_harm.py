"""A process that is dumped from outside notices nothing, whatever becomes of the one that looks."""

import os
import random
import signal
import sys
import time
from pathlib import Path

from crashscope.outside.live import dump_process
from tests.reports import report_of
from tests.running import running, states
from tests.support import build, write

DUMPS = int(os.environ.get("CRASHSCOPE_DUMP_ROUNDS", 30))
# No call here is ever repeated or continued, so one that is interrupted shows.
SERVER = """
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/epoll.h>
    #include <sys/socket.h>
    #include <unistd.h>
    #define CHECK(condition) if (!(condition)) perror(#condition), exit(1)
    enum { BULK = 1 << 20 };
    static int calls[2], bulk[2];
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    static long compute(long number) {
        for (volatile int i = 0; i < 3000 << number % 8; i++) {}
        return number * 3 + 1;
    }
    static void *serve(void *unused) {
        int poller = epoll_create(1);
        struct epoll_event event = {EPOLLIN};
        epoll_ctl(poller, EPOLL_CTL_ADD, calls[1], &event);
        for (long number;;) {
            CHECK(epoll_wait(poller, &event, 1, -1) == 1);
            CHECK(read(calls[1], &number, sizeof number) == sizeof number);
            pthread_mutex_lock(&first);
            number = compute(number);
            pthread_mutex_unlock(&first);
            CHECK(write(calls[1], &number, sizeof number) == sizeof number);
        }
    }
    static void *ask(void *unused) {
        struct timeval limit = {999};
        setsockopt(calls[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
        for (long number = 0, answer;; number++) {
            CHECK(write(calls[0], &number, sizeof number) == sizeof number);
            CHECK(read(calls[0], &answer, sizeof answer) == sizeof answer);
            CHECK(answer == number * 3 + 1);
        }
    }
    static void *send_bulk(void *unused) {
        static char bytes[BULK];
        for (;;) CHECK(write(bulk[1], bytes, BULK) == BULK);
    }
    static void *take_bulk(void *unused) {
        static char bytes[BULK];
        for (;;) CHECK(read(bulk[0], bytes, BULK) > 0 && usleep(100) == 0);
    }
    static volatile long handled;
    static void count(int number) { handled++; }
    static void *take_signals(void *unused) {
        for (long sent = 1;; sent++) {
            raise(SIGUSR1);
            CHECK(handled == sent);
            if (sent % 99 == 0) pthread_mutex_lock(&first), pthread_mutex_unlock(&first);
        }
    }
    int main(void) {
        void *(*jobs[])(void *) = {serve, ask, send_bulk, take_bulk, take_signals};
        socketpair(AF_UNIX, SOCK_STREAM, 0, calls);
        pipe(bulk);
        signal(SIGUSR1, count);
        for (int i = 0; i < 5; i++) pthread_create(&(pthread_t){0}, 0, jobs[i], 0);
        write(1, "!", 1);
        return getchar() != EOF;
    }
"""
SPINNER = """
    print("!", end="", flush=True)
    while True: pass
"""


def test_dumps_change_no_answer_of_a_busy_server(tmp_path):
    server = build(write(tmp_path / "server.c", SERVER), "-O2", "-pthread")
    with running([server], tmp_path) as process:
        reports = [report_of(dump_process(process.pid)) for _ in range(DUMPS)]
        process.stdin.close()
        assert process.wait() == 0
    assert {len(report.threads) for report in reports} == {6}
    assert [report.diagnosis for report in reports if report.diagnosis] == []


def test_killing_the_dump_never_leaves_the_process_stopped(tmp_path):
    """Every other kill waits until the thread is held, which is otherwise seldom hit."""
    chance = random.Random(1)
    with running([sys.executable, write(tmp_path / "script.py", SPINNER)], tmp_path) as process:
        dump_process(process.pid)
        for number in range(DUMPS):
            if not (dumper := os.fork()):
                try:
                    while True:
                        dump_process(process.pid)
                finally:
                    os._exit(1)
            time.sleep(chance.random() / 100)
            while number % 2 and states(process.pid) != ["t"]:
                pass
            os.kill(dumper, signal.SIGKILL)
            assert os.waitpid(dumper, 0)[1] == signal.SIGKILL
            assert "TracerPid:\t0\n" in Path(f"/proc/{process.pid}/status").read_text()
            assert states(process.pid) in (["R"], ["S"])


def test_a_stopped_process_stays_stopped(tmp_path):
    with running([sys.executable, write(tmp_path / "script.py", SPINNER)], tmp_path) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        (thread,) = report_of(dump_process(process.pid)).threads
        while states(process.pid) != ["T"]:  # it passes through the kernel's stop once more
            time.sleep(0.01)
    assert "<module>" in [frame.function for frame in thread.frames]
