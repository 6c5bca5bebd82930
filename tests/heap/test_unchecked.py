"""A heap report names whatever was out of sight, and gives no all-clear then."""

import json
import sys

import pytest

import crashscope
from crashscope.report import html, markdown, text
from crashscope.report import json as json_report
from tests import support
from tests.heap.watching import variables, watch
from tests.support import build, run, write

HEADERS = "#include <stdlib.h>\n#include <string.h>\n#include <sys/mman.h>\n"
POOL = """
    char *pool;
    void %s(size_t size) {
        pool = mmap(0, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(pool, 1, size);
    }
    int main(void) { %s(%d); }
"""


def pool(name, size):
    return POOL % (name, name, size)


def report_of(folder, source, level="track", **options):
    program = build(write(folder / "main.c", HEADERS + source), "-fno-builtin")
    return watch(folder, level, program, **options).report


@pytest.mark.parametrize("source", ["int main(void) { free(malloc(9)); }", pool("map", 1 << 20)])
@pytest.mark.parametrize("level", ["track", "check"])
def test_an_all_clear_when_all_was_seen(tmp_path, source, level):
    report = report_of(tmp_path, source, level)
    assert (report.unchecked, report.has_faults) == ((), False)
    assert text.render(report).startswith("Heap report: 0 findings")


def test_a_malloc_of_the_programs_own_is_named_in_every_format(tmp_path):
    source = """
        void *malloc(size_t size) { static char arena[1 << 20], *top = arena; return top += size; }
        void free(void *block) {}
        int main(void) { malloc(16); }
    """
    report = report_of(tmp_path, source)
    (sentence,) = report.unchecked
    assert "own `malloc`" in sentence
    assert json.loads(json_report.render(report))["unchecked"] == [sentence]
    for form in text, markdown, html:
        assert "Not checked:" in form.render(report)
        assert "0 findings" not in form.render(report)


@pytest.mark.parametrize(
    ("function", "size", "expected"),
    [
        ("map", 8 << 20, "8 MiB is outside the heap, mapped by a pool or an allocator in main"),
        ("mi_reserve", 1 << 20, "1 MiB is outside the heap, mapped by an allocator linked into"),
    ],
)
def test_memory_outside_the_heap(tmp_path, function, size, expected):
    # Huge pages would count more than was written.
    source = pool(function, size).replace("memset", "madvise(pool, 64 << 20, 15); memset")
    (sentence,) = report_of(tmp_path, source).unchecked
    assert expected in sentence


def test_frees_under_another_allocator(tmp_path):
    preload = {"LD_PRELOAD": "libjemalloc.so.2"}
    if run(["true"], env=preload).stderr:
        support.missing("libjemalloc.so.2")
    preload["LD_PRELOAD"] = variables(tmp_path, "track")["LD_PRELOAD"] + ":libjemalloc.so.2"
    (sentence,) = report_of(tmp_path, "int main(void) {}", env=preload).unchecked
    assert "Bad frees, because jemalloc" in sentence


def test_guard_pages_that_do_not_fit_a_limit(tmp_path):
    source = """
        #include <sys/resource.h>
        int main(void) {
            setrlimit(RLIMIT_AS, &(struct rlimit){400 << 20, 400 << 20});
            free(malloc(40 << 20));
        }
    """
    (sentence,) = report_of(tmp_path, source, "check").unchecked
    assert "guard pages" in sentence


def test_a_snapshot_has_had_no_scan_and_install_judges_no_frees(tmp_path):
    source = """
        import crashscope, os, time
        crashscope.install(heap="track")
        while not any(" end " in path.read_text() for path in crashscope.dumps()):
            time.sleep(0.02)
        os.kill(os.getpid(), 9)
    """
    run([sys.executable, write(tmp_path / "main.py", source)], cwd=tmp_path)
    leaks, frees = crashscope.symbolize(crashscope.dumps(tmp_path)[0]).unchecked
    assert leaks.startswith("Leaks, because the scan")
    assert "crashscope run" in frees


def test_a_leak_check_warns_of_objects_that_it_could_not_follow(tmp_path):
    source = """
        import crashscope, tracemalloc
        for traces in False, True:
            with crashscope.leak_check() as check:
                if traces:
                    tracemalloc.start()
            print(len(check.unchecked))
            check.findings
    """
    result = run([sys.executable, write(tmp_path / "main.py", source)], cwd=tmp_path)
    assert result.stdout.split() == ["0", "1"]
    assert result.stderr.count("RuntimeWarning: Not checked: Leaks of Python objects") == 1
