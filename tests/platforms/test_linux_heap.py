"""The heap levels on each Linux port. A program in heap_cases/ says in comments what is wrong."""

from pathlib import Path

import pytest

from tests.capture.test_allocations import summary
from tests.capture.test_cases import marked
from tests.heap.watching import PROGRAMS
from tests.platforms.targets import TARGETS, name_of
from tests.platforms.test_linux_crashes import header_of
from tests.reports import lines_in

CASES = sorted(Path(__file__).with_name("heap_cases").iterdir())
LOST = {"leak", "indirect-leak"}


@pytest.mark.parametrize(
    ("target", "source", "level"),
    [
        (target, source, level)
        for target in TARGETS
        for source in CASES
        for level in header_of(source)["heap"].split()
        if target.compiles(source)
    ],
    ids=name_of,
)
def test_finding(target, source, level, tmp_path):
    header = header_of(source)
    program = target.build(source, *header["build"].split(), output=tmp_path / "program")

    report = target.watch(tmp_path, [program], heap=level).newest_report
    assert_findings(source, report.findings, target.cpu)


def assert_findings(source, findings, cpu="x86_64"):
    header = header_of(source)
    kind = header["finding"]
    if kind == "none":
        assert [finding.summary for finding in findings] == []
        return
    kinds = {finding.kind for finding in findings}
    assert {kind} <= kinds <= (LOST if kind in LOST else {kind})
    if cpu == "i386" and source.stem == "leak_list":
        header["bytes"] = "280"  # each node holds a pointer
    for total in {"bytes", "blocks"} & set(header):
        assert sum(getattr(finding, total) for finding in findings) == int(header[total])
    unseen = {
        event
        for event in ("allocated", "freed", "misused")
        for line in marked(source, event)
        if not any(line in lines_in(getattr(f, event), source.name) for f in findings)
    }
    # A guard page catches a write, and a canary the later free.
    assert not unseen or (kind.endswith("flow") and unseen in ({"freed"}, {"misused"}))


CORRECT = [
    "roots",
    "exit_with_a_local",
    "threads_still_running",
    "many_threads",
    "forks",
    "deep_stack",
]
BAD_FREES = {
    "late_double_free": "double-free",
    "realloc_of_freed": "double-free",
    "free_inside": "invalid-free",
    "free_local": "invalid-free",
    "free_static": "invalid-free",
}


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
def test_scenarios_of_the_heap_tests(target, tmp_path):
    flags = ["-O1", "-pthread", "-fno-builtin"]
    if target.musl:  # it lacks some functions and headers, which other scenarios need
        flags += ["-Dmallopt(...)=0", "-Wl,--unresolved-symbols=ignore-all"]
        flags += ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]
    correct, faulty = (
        target.build(PROGRAMS / f"{name}.c", *flags, output=tmp_path / name)
        for name in ("correct", "faulty")
    )

    def kinds(program, scenario, level):
        outcome = target.watch(tmp_path, [program, scenario], heap=level)
        assert program == faulty or outcome.status == 0, (scenario, outcome.process.stderr)
        # A buffer that is enlarged step by step does grow, if the emulator is slow enough.
        # The allocator's contract is tested with sizes that are absurd on purpose.
        found = [finding.kind for finding in outcome.newest_report.findings]
        return [kind for kind in found if kind not in ("growth", "absurd-size")]

    harmless = CORRECT if target.musl else [*CORRECT, "allocator_contract"]  # which is glibc's
    for level in "track", "check":
        assert {s: found for s in harmless if (found := kinds(correct, s, level))} == {}
        found = {scenario: kinds(faulty, scenario, level) for scenario in BAD_FREES}
        assert found == {scenario: [kind] for scenario, kind in BAD_FREES.items()}


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
def test_strict_keeps_going(target, tmp_path):
    source = """
        #include <fcntl.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(void) {
            char *a = calloc(1, 13), *b = calloc(1, 24), *c = calloc(1, 8);
            int zeros = open("/dev/zero", O_RDONLY), status = ((volatile char *)a)[13];
            memcpy(a + 1, a, 4);
            *b = 5;
            free(b);
            status += *(volatile char *)b + pread(zeros, c, 9, 0);
            free(a), free(c), close(zeros);
            return status;
        }
    """
    options = {"heap": "strict", "env": {"CRASHSCOPE_KEEP_GOING": "1"}}
    outcome = target.watch_c(tmp_path, source, "-fno-builtin", **options)
    kinds = [finding.kind for finding in outcome.report.findings]
    assert (outcome.status, kinds) == (14, ["overflow", "overflow", "use-after-free", "overlap"])


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
def test_a_pointer_in_a_freed_block_does_not_hide_a_leak(target, tmp_path):
    source = """
        #include <stdlib.h>
        void *volatile kept[40];
        void lose(int i) {
            void **holder = malloc(64);
            kept[i] = malloc(64);
            holder[4] = malloc(100);
            kept[20 + i] = holder;
        }
        int main(void) {
            for (int i = 0; i < 20; i++) lose(i);
            for (int i = 20; i < 40; i++) free(kept[i]), kept[i] = 0;
        }
    """
    (finding,) = target.watch_c(tmp_path, source, heap="track").report.findings
    assert (finding.kind, finding.blocks) == ("leak", 20)


CALLS = """
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    __attribute__((noipa)) char *copy(const char *text) { return strdup(text) + 1; }
    int main(void) {
        void *block = malloc(10);
        block = realloc(block, 2000);
        free(block);
        block = calloc(3, 7);
        posix_memalign(&block, 64, 30);
        for (int i = 0; i < 4; i++) copy("four");
        munmap(mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
        abort();
    }
"""


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fomit-frame-pointer"])
def test_recent_records_each_call_once_with_its_whole_stack(target, flags, tmp_path):
    report = target.watch_c(tmp_path, CALLS, "-fno-builtin", *flags.split()).report
    assert summary(report, "program.c") == [
        ("malloc", 10, 6),
        ("realloc", 2000, 7),
        ("free", 2000, 8),
        ("calloc", 21, 9),
        ("memalign", 30, 10),
        *[("malloc", 5, 4)] * 4,
        ("munmap", 8192, 12),
    ]
    copies = [record for record in report.allocations if record.size == 5]
    assert [lines_in(record.frames, "program.c") for record in copies] == [[4, 11]] * 4
    assert {record.stack.end for record in report.dump.allocations if record.size == 5} == {"root"}
