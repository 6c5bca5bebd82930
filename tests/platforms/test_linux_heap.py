"""The heap levels on each Linux port. A program in heap_cases/ says in comments what is wrong."""

import re
from pathlib import Path

import pytest

from tests.capture.test_allocations import summary
from tests.capture.test_cases import marked
from tests.capture.watching import lines_in
from tests.platforms.targets import TARGETS, name_of

CASES = sorted(Path(__file__).with_name("heap_cases").iterdir())
LOST = {"leak", "indirect-leak"}


def header_of(source):
    return dict(re.findall(r"^// (\w+): (.*)$", source.read_text(), re.M))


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

    assert_findings(source, target.watch(tmp_path, [program], heap=level).newest_report.findings)


def assert_findings(source, findings):
    header = header_of(source)
    kind = header["finding"]
    if kind == "none":
        assert [finding.summary for finding in findings] == []
        return
    kinds = {finding.kind for finding in findings}
    assert {kind} <= kinds <= (LOST if kind in LOST else {kind})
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
