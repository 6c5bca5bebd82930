"""The default level estimates where the heap was allocated.

Each tolerance is at least five standard errors of the sampling.
"""

import pytest

import crashscope
from crashscope.report import html, text
from tests.capture.watching import run_python, watch, watch_c
from tests.support import PYTHON_VERSIONS, marked_line, python, write

MB = 1 << 20


def megabytes(report, source, marker):
    line = marked_line(source, marker)
    return sum(site.bytes for site in report.heap.sites if site.frame.line == line) / MB


def test_blocks_of_every_size_and_short_threads_are_estimated(tmp_path):
    outcome = watch_c(
        tmp_path,
        """
        #include <pthread.h>
        #include <stdlib.h>
        static void *volatile last;
        static void *work(void *unused) {
            last = malloc(25 << 10); // short threads
            return unused;
        }
        int main(void) {
            for (int i = 0; i < 1 << 20; i++) {
                last = malloc(100); // small
                free(last = malloc(900)); // freed
            }
            for (int i = 0; i < 512; i++) last = malloc(200 << 10); // middle
            for (int i = 0; i < 30; i++) last = calloc(3, 1 << 20); // large
            void *buffer = NULL;
            for (size_t size = 4096; size <= 40 << 20; size += 4096)
                last = buffer = realloc(buffer, size); // grown
            for (int i = 0; i < 4096; i++) {
                pthread_t thread;
                pthread_create(&thread, NULL, work, NULL);
                pthread_join(thread, NULL);
            }
            abort();
        }
        """,
    )
    report, source = outcome.report, tmp_path / "program.c"
    assert report.heap.estimated
    for marker in "small", "middle", "short threads":
        assert megabytes(report, source, marker) == pytest.approx(100, rel=0.25), marker
    exact = {marker: megabytes(report, source, marker) for marker in ("large", "grown", "freed")}
    assert exact == {"large": 90, "grown": 40, "freed": 0}


def test_blocks_that_other_threads_free_leave_no_samples(tmp_path):
    outcome = watch_c(
        tmp_path,
        """
        #include <pthread.h>
        #include <stdlib.h>
        static void *_Atomic slots[2000];
        static void *work(void *seed) {
            unsigned state = (unsigned)(long)seed;
            for (int i = 0; i < 100000; i++)
                free(__atomic_exchange_n(&slots[rand_r(&state) % 2000],
                                         malloc(rand_r(&state) % 100000), __ATOMIC_ACQ_REL));
            return NULL;
        }
        int main(void) {
            pthread_t threads[4];
            for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)i);
            for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
            for (int i = 0; i < 2000; i++) free(slots[i]);
            abort();
        }
        """,
    )
    # The C library's own few blocks may have met a mark.
    assert outcome.report.heap.live_bytes <= MB


OBJECTS = """
    import crashscope
    crashscope.install()
    ZEROED, SMALL, GROWN = [None] * 150_000, [None] * 150_000, [None] * 150_000
    def fill(i):
        SMALL[i] = b"x" * (400 - 33 + i % 1)  # small
        ZEROED[i] = bytes(400 - 33)  # zeroed
        scratch = b"x" * (300 + i % 1)  # freed
        GROWN[i] = row = []
        for _ in range(36): row.append(None)  # grown
    for i in range(150_000):
        fill(i)
    crashscope.write_dump()
"""


def assert_objects_estimated(outcome):
    report, source = outcome.report, outcome.folder / "program.py"
    # A list of 36 has room for 40.
    for marker, size in ("small", 400), ("zeroed", 400), ("grown", 320):
        assert megabytes(report, source, marker) == pytest.approx(150_000 * size / MB, rel=0.4)
    assert megabytes(report, source, "freed") == 0


@pytest.mark.parametrize("version", [v for v in PYTHON_VERSIONS if not v.endswith("t")])
def test_pythons_small_objects_are_estimated(version, tmp_path):
    assert_objects_estimated(run_python(tmp_path, OBJECTS, python=python(version)))


@pytest.mark.parametrize(("version", "allocator"), [("3.12", "default"), ("3.13", "malloc")])
def test_they_count_once_under_a_preload(version, allocator, tmp_path):
    command = [python(version), write(tmp_path / "program.py", OBJECTS)]
    variables = {"PYTHONMALLOC": allocator} if allocator != "default" else {}
    assert_objects_estimated(watch(tmp_path, command, variables))


def test_samples_outlast_a_leak_check_and_the_names_of_recent_records(tmp_path):
    outcome = run_python(
        tmp_path,
        """
        import crashscope
        crashscope.install()
        KEPT = b"x" * (20 << 20)  # before
        for n in range(6000):
            exec(compile("bytearray(1000)", f"{n:0200}.py", "exec"))
        GONE = b"x" * (30 << 20)  # gone
        with crashscope.leak_check():
            ALSO = b"x" * (40 << 20)  # during
            del GONE
        crashscope.write_dump()
        """,
    )
    report, source = outcome.report, tmp_path / "program.py"
    found = [round(megabytes(report, source, mark)) for mark in ("before", "gone", "during")]
    assert found == [20, 0, 40]


def test_tracemalloc_sees_the_true_sizes(tmp_path):
    run_python(
        tmp_path,
        """
        import tracemalloc, crashscope
        tracemalloc.start()
        crashscope.install()
        rows = [None] * 100_000
        before = tracemalloc.get_traced_memory()[0]
        for i in range(100_000):
            rows[i] = bytes(67)
        assert abs(tracemalloc.get_traced_memory()[0] - before - 100 * 100_000) < 2000
        print("ok")
        """,
    ).assert_unharmed()


@pytest.mark.parametrize(("held", "is_shown"), [(1, False), (100, True)])
def test_a_crash_report_mentions_only_a_large_heap(held, is_shown, tmp_path):
    program = f"""
        import os, crashscope
        crashscope.install()
        KEPT = b"x" * ({held} << 20)
        os.abort()
    """
    report = run_python(tmp_path, program).report
    assert report.heap.estimated
    assert ("100 MiB  <module> (program.py:3)" in text.render(report)) == is_shown
    assert ("Live heap" in text.render(report)) == is_shown


@pytest.mark.parametrize("level", ["recent", "track"])
def test_a_peak_that_has_passed_is_reported(level, tmp_path):
    program = f"""
        import crashscope
        crashscope.install(heap="{level}")
        KEPT = b"x" * (20 << 20)  # kept
        len(b"x" * (50 << 20))
        len(b"x" * (100 << 20))  # peak
        len(b"x" * (70 << 20))
        crashscope.write_dump()
    """
    run_python(tmp_path, program)
    report = crashscope.symbolize(tmp_path / "core.txt")
    largest = [(site.frame.line, round(site.bytes / MB)) for site in report.heap.peak.sites[:2]]
    assert largest == [(5, 100), (3, 20)]
    for form in text, html:
        assert "(program.py:5)" in form.render(report).partition("At its peak")[2]


def test_the_peak_of_a_tracked_child_leaves_out_its_parents_blocks(tmp_path):
    program = """
        import os, crashscope
        crashscope.install(heap="track")
        KEPT, FREED = b"x" * (60 << 20), b"x" * (50 << 20)
        if os.fork() == 0:
            del FREED
            len(b"x" * (30 << 20))
            os.rename(crashscope.write_dump(), "child.txt")
            os._exit(0)
        os.wait()
    """
    run_python(tmp_path, program)
    peak = crashscope.symbolize(tmp_path / "child.txt").heap.peak
    assert (round(peak.bytes / MB), peak.sites[0].frame.line) == (30, 6)


def test_a_program_in_the_strictest_sandbox_may_still_allocate(tmp_path):
    watch_c(
        tmp_path,
        r"""
        #include <stdlib.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static void churn(int times) {
            for (void *volatile block; times--;) free(block = malloc(1));
        }
        int main(void) {
            for (int round = 0; round < 2; round++) {
                churn(round ? 2000000 : 2);
                if (!round) prctl(PR_SET_SECCOMP, 1);
            }
            write(1, "ok\n", 3);
            syscall(SYS_exit, 0);
        }
        """,
    ).assert_unharmed()


def test_the_level_off_has_no_estimate(tmp_path):
    program = "import crashscope; crashscope.install(); crashscope.install(heap='off')"
    run_python(tmp_path, program + "; crashscope.write_dump()")
    assert crashscope.symbolize(tmp_path / "core.txt").heap is None
