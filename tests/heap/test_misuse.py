"""Bad frees, overflows and uses after free, and the level that catches each."""

import signal

import pytest

import crashscope
from crashscope.report import text
from tests import support
from tests.heap.watching import PROGRAMS, watch
from tests.reports import passes_through

SOURCE = PROGRAMS / "faulty.c"
ABORT, FAULT = -signal.SIGABRT, -signal.SIGSEGV


@pytest.mark.parametrize("level", ["track", "check"])
def test_a_double_free_has_three_stacks_however_late(tmp_path, program, level):
    process, report = watch(tmp_path, level, program("faulty.c"), "late_double_free")
    assert process.returncode == ABORT
    assert (report.diagnosis.cause, report.diagnosis.certainty) == ("double-free", "certain")
    (finding,) = report.findings
    assert (finding.kind, finding.bytes) == ("double-free", 1000)
    assert passes_through(finding.allocated, SOURCE, "allocated long ago")
    assert passes_through(finding.freed, SOURCE, "freed long ago")
    assert passes_through(finding.misused, SOURCE, "freed again")
    assert passes_through(report.threads[0].frames, SOURCE, "freed again")
    assert len(report.dump.text) < 60_000


@pytest.mark.parametrize("level", ["track", "check"])
@pytest.mark.parametrize(
    ("scenario", "kind", "words"),
    [
        ("realloc_of_freed", "double-free", "10 B"),
        ("free_inside", "invalid-free", "150,000 bytes into"),
        ("free_end", "invalid-free", "at the end of a block of 32 B"),
        ("free_header", "invalid-free", "8 bytes before a block of 32 B"),
        ("free_local", "invalid-free", "no live block"),
        ("free_thread_local", "invalid-free", "no live block"),
        ("free_mapping", "invalid-free", "no live block"),
        ("free_static", "invalid-free", "no live block"),
    ],
)
def test_bad_frees_abort(tmp_path, program, level, scenario, kind, words):
    outcome = watch(tmp_path, level, program("faulty.c"), scenario)
    assert (outcome.process.returncode, outcome.kinds) == (ABORT, [kind])
    assert words in outcome.report.diagnosis.summary


def test_mismatches_are_counted_and_the_program_goes_on(tmp_path, program):
    outcome = watch(tmp_path, "track", program("operators.cpp"), "mismatched")
    assert outcome.process.returncode == 0
    assert [finding.summary for finding in outcome.report.findings] == [
        "a block of 16 B from `new[]` was given to `delete` (3 times)",
        "a block of 4 B from `new` was given to `free`",
        "a block of 5 B from `malloc` was given to `delete[]`",
    ]


@pytest.mark.parametrize(
    ("level", "scenario", "kind"),
    [
        ("track", "objects_by_plain_delete", "mismatched-free"),
        ("track", "aligned_objects_by_plain_delete", "mismatched-free"),
        ("track", "object_by_array_delete", "mismatched-free"),
        ("check", "object_by_array_delete", "mismatched-free"),
        ("check", "string_by_array_delete", "mismatched-free"),
        ("check", "zero_before_an_object", "underflow"),
    ],
)
def test_the_place_of_an_arrays_count(tmp_path, program, level, scenario, kind):
    outcome = watch(tmp_path, level, program("operators.cpp"), scenario)
    assert (outcome.process.returncode, outcome.kinds) == (ABORT, [kind])


@pytest.mark.parametrize(
    ("arguments", "status", "kind", "words", "places"),
    [
        (
            ["read_past_guarded"],
            FAULT,
            "overflow",
            "read 6 bytes past the end of a block of 64 B",
            {"allocated": "guarded", "misused": "read past"},
        ),
        (
            ["write_past_canary"],
            ABORT,
            "overflow",
            "just past the end of a block of 13 B",
            {"allocated": "unguarded", "freed": "canary checked"},
        ),
        (["read_before_guarded"], FAULT, "underflow", "2 bytes before", {"misused": "read before"}),
        (["on_older_kernel", "read_past_guarded"], FAULT, "overflow", "read 6 bytes past", {}),
        (["on_older_kernel", "stale_after_realloc"], FAULT, "use-after-free", "offset 0", {}),
        (["write_before_canary"], ABORT, "underflow", "1 byte before", {"allocated": "unguarded"}),
        (["overflow_never_freed"], 0, "overflow", "1 byte past", {"allocated": "unguarded"}),
        (["write_to_poison"], 0, "use-after-free", "offset 8", {"freed": "poisoned"}),
        (["write_to_poison", "on"], ABORT, "use-after-free", "offset 8", {"freed": "poisoned"}),
        (
            ["pointer_from_poison"],
            FAULT,
            "use-after-free",
            "pointer",
            {"misused": "follows poison"},
        ),
        (["stale_read_among_many"], FAULT, "use-after-free", "read", {"misused": "one of many"}),
        (["stale_after_realloc"], FAULT, "use-after-free", "write at offset 0", {}),
        (["write_far_past"], FAULT, "overflow", "6,000 bytes past", {}),
        (["write_far_before"], ABORT, "underflow", "160 bytes before", {}),
        (["kernel_writes_past"], ABORT, "overflow", "write just", {"misused": "by the kernel"}),
        (["stream_writes_past"], ABORT, "overflow", "write just past", {}),
        (["kernel_reads_freed"], ABORT, "use-after-free", "read at offset 0", {}),
        (["overflow_through_neighbours"], ABORT, "overflow", "1,200 B", {"allocated": "in a row"}),
        (["free_of_poison"], ABORT, "use-after-free", "read from a freed block", {}),
    ],
)
def test_check(tmp_path, program, arguments, status, kind, words, places):
    outcome = watch(tmp_path, "check", program("accesses.c", "-O1"), *arguments)
    assert (outcome.process.returncode, outcome.kinds) == (status, [kind])
    (finding,) = outcome.report.findings
    assert words in finding.summary
    assert words in text.render(outcome.report)
    assert finding.fatal == bool(status)
    for event, marker in places.items():
        assert passes_through(getattr(finding, event), PROGRAMS / "accesses.c", marker)


@pytest.mark.parametrize("level", ["track", "check"])
def test_an_ordinary_crash_keeps_its_cause_and_last_allocations(tmp_path, program, level):
    report = watch(tmp_path, level, program("faulty.c"), "ordinary_crash").report
    assert (report.diagnosis.cause, report.findings) == ("null-dereference", ())
    assert (report.allocations[0].operation, report.allocations[0].size) == ("malloc", 4242)
    assert passes_through(report.allocations[0].frames, SOURCE, "last")
    assert report.heap.sites[0].bytes == 4242


def test_a_crash_stays_the_newest_dump_when_its_handler_exits(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "crash_then_exit")
    assert (outcome.process.returncode, outcome.report.dump.kind) == (signal.SIGSEGV, "crash")


def test_a_crash_takes_the_ordinary_name_beside_the_snapshot(tmp_path, program):
    command = "run", "--heap", "track", "--", program("faulty.c"), "crash_after_a_heap_dump"
    result = support.crashscope(*command, cwd=tmp_path)
    assert f"the dump is {tmp_path}/core.txt\n" in result.stderr
    assert result.stderr.count("Cause: null-dereference") == 1
    crash, snapshot = crashscope.dumps(tmp_path)
    dump = crashscope.symbolize(snapshot).dump
    assert (crash.name, dump.kind) == ("core.txt", "heap")
    assert snapshot.name == f"core.running-{dump.process.pid}.txt"
