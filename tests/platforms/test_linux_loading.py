"""The ways into a process other than preloading, and programs that `run` cannot enter."""

import signal

import pytest

from tests.platforms.targets import I386, MUSL, TARGETS, name_of
from tests.reports import crashed_frames, lines_in
from tests.support import crashscope, marked_line

PROGRAM = """
    #include <dlfcn.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <string.h>

    const char *crashscope_install(const char *path, int heap, double hang_timeout);
    static void *volatile block;

    static void on_fault(int number) { signal(number, SIG_DFL); }

    static int recurse(int depth) {
        volatile char room[256] = {depth};
        return recurse(depth + 1) + room[0]; // recursion
    }

    static void *work(void *unused) {
        block = strdup("eleven long"); // copied
        return (void *)(long)recurse(0); // entered
    }

    int main(int count, char **arguments) {
        enum { RECENT = 1 };
    #ifdef LOADED
        __typeof__(crashscope_install) *crashscope_install =
            dlsym(dlopen(LOADED, RTLD_NOW), "crashscope_install");
    #endif
        if (crashscope_install("core.txt", RECENT, 0)) return 1;
        signal(SIGSEGV, on_fault);
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL); // starts
        pthread_join(thread, NULL); // waits
    }
"""


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
@pytest.mark.parametrize("way", ["loaded", "linked"])
def test_threads_handlers_and_allocations_are_all_seen(target, way, tmp_path):
    flags = target.linked if way == "linked" else [f'-DLOADED="{target.library}"']
    outcome = target.run(tmp_path, [target.build_c(tmp_path, PROGRAM, *flags)])

    def line(marker):
        return marked_line(tmp_path / "program.c", marker)

    assert outcome.status == -signal.SIGSEGV
    report = outcome.report
    assert report.dump.process.interposed == (way == "linked")
    assert report.diagnosis.cause == "stack-overflow"
    assert lines_in(crashed_frames(report), "program.c")[-2:] == [
        line("recursion"),
        line("entered"),
    ]
    (main,) = report.threads[1:]
    assert lines_in(main.frames, "program.c") in ([line("starts")], [line("waits")])
    (copy,) = [record for record in report.allocations if record.size == 12]
    assert lines_in(copy.frames, "program.c") == [line("copied")]


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (I386, "is built for another architecture (i386)"),
        (MUSL, "uses musl, and this build of crashscope glibc"),
    ],
    ids=name_of,
)
def test_run_says_that_a_program_is_foreign_and_still_runs_it(target, reason, tmp_path):
    program = target.build_c(tmp_path, "int main(void) { return 5; }")
    result = crashscope("run", "--", program)
    assert result.returncode == 5
    assert f"{program} {reason}" in result.stderr
