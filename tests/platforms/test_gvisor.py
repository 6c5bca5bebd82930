"""Under gVisor, whose /proc does not say where a thread is blocked."""

from tests.capture.watching import LINKED, Outcome, preloaded
from tests.reports import lines_in
from tests.support import build, marked_line, missing, run, tool, write

BLOCKED = """
    #define _GNU_SOURCE
    #include <poll.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/epoll.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #include <crashscope.h>

    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int ends[2];
    static _Atomic int ids[4];

    static void *work(void *number) {
        struct epoll_event event = {EPOLLIN};
        int set = epoll_create1(0), result;
        epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
        ids[(long)number] = gettid();
        switch ((long)number) {
        case 0: result = pthread_mutex_lock(&lock) == 0; break; // mutex
        case 1: result = poll(&(struct pollfd){ends[0], POLLIN}, 1, -1); break; // poll
        case 2: result = epoll_wait(set, &event, 1, -1); break; // epoll
        case 3: sleep(1000); // sleep
            abort();
        }
        return (void *)(long)result;
    }

    static int sleeps(int id) {
        char path[64], state = 0;
        sprintf(path, "/proc/self/task/%d/stat", id);
        FILE *file = fopen(path, "r");
        if (file) fscanf(file, "%*d %*s %c", &state), fclose(file);
        return state == 'S';
    }

    int main(void) {
        pthread_t threads[4];
        pipe(ends);
        pthread_mutex_lock(&lock);
        for (long i = 0; i < 4; i++) {
            pthread_create(&threads[i], 0, work, (void *)i);
            while (!sleeps(ids[i])) usleep(1000);
        }
        signal(SIGCHLD, (void *)abort);
        crashscope_write_dump(0, 0);
        write(ends[1], "", 1);
        pthread_mutex_unlock(&lock);
        for (int i = 0; i < 3; i++) {
            void *result;
            pthread_join(threads[i], &result);
            printf("%ld ", (long)result);
        }
        printf("%d\\n", waitpid(-1, 0, __WALL));
    }
"""


def test_blocked_threads_have_stacks_and_notice_nothing(tmp_path):
    sandbox = [tool("runsc"), f"--root={tmp_path}/state", "--network=none", "--ignore-cgroups"]
    sandbox += ["do", "--force-overlay=false"]
    if run([*sandbox, "true"]).returncode:
        missing("permission to run gVisor")
    source = write(tmp_path / "blocked.c", BLOCKED)
    program = build(source, *LINKED)
    variables = [f"{name}={value}" for name, value in preloaded(tmp_path).items()]
    outcome = Outcome(run([*sandbox, "env", *variables, program], cwd=tmp_path), tmp_path)
    assert (outcome.status, outcome.process.stdout) == (0, "1 1 1 -1\n"), outcome.process.stderr
    seen = {line for t in outcome.report.threads for line in lines_in(t.frames, source.name)}
    assert {marked_line(source, call) for call in ("mutex", "poll", "epoll", "sleep")} <= seen
    assert [t.waits_for for t in outcome.dump.threads if t.waits_for] == [outcome.dump.process.pid]
