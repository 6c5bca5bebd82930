"""The level `strict`, keeping going, uninitialised memory, and the arguments of the C library."""

import platform
import signal
import sys

import pytest

from tests.heap.watching import PROGRAMS, watch
from tests.reports import passes_through

SOURCE = PROGRAMS / "strict.c"
ABORT, FAULT = -signal.SIGABRT, -signal.SIGSEGV
KEEP_GOING = {"CRASHSCOPE_KEEP_GOING": "1"}
KERNELS = pytest.mark.parametrize("kernel", [[], ["on_older_kernel"]], ids=["new", "older"])


@pytest.fixture
def strict(tmp_path, program):
    return lambda *arguments, level="strict", env=None: watch(
        tmp_path, level, program("strict.c", "-O2"), *arguments, env=env
    )


@pytest.mark.parametrize("size", [0, 13, 24, 100, 4096, 100_000_001])
def test_one_byte_too_many_faults(strict, size):
    outcome = strict("read_past", str(size))
    assert (outcome.process.returncode, outcome.kinds) == (FAULT, ["overflow"])
    assert "read just past the end" in outcome.report.findings[0].summary
    assert passes_through(outcome.report.findings[0].misused, SOURCE, "one too many")


@KERNELS
def test_a_string_from_the_c_library_is_the_users(strict, kernel):
    assert strict(*kernel, "read_past_copy").kinds == ["overflow"]


def test_aligned_to_a_page_a_read_before_faults(strict):
    assert strict("read_before", env={"CRASHSCOPE_ALIGNMENT": "65536"}).kinds == ["underflow"]


def test_the_quarantine_outlasts_many_blocks(strict):
    assert strict("old_stale_read").kinds == ["use-after-free"]


def test_what_has_no_guard_is_not_called_checked(strict):
    (sentence,) = strict("over_aligned").report.unchecked
    assert "no guard page" in sentence


def test_python_objects_are_sampled_unless_all_are_asked_for(tmp_path):
    command = sys.executable, "-S", "-c", "for n in range(5000): bytes(n % 9 + 2)"
    (sentence,) = watch(tmp_path, "strict", *command).report.unchecked
    assert "PYTHONMALLOC=malloc" in sentence
    outcome = watch(tmp_path, "strict", *command, env={"PYTHONMALLOC": "malloc"})
    assert (outcome.process.returncode, outcome.kinds, outcome.report.unchecked) == (0, [], ())


def test_an_older_kernel_runs_out_of_guards_and_says_so(strict):
    with open("/proc/sys/vm/max_map_count") as limit:
        runs_out = int(limit.read()) * 2 // 5 < 30_000
    outcome = strict("on_older_kernel", "many_live")
    assert (outcome.process.returncode, outcome.kinds) == (0, [])
    assert bool(outcome.report.unchecked) == runs_out


@pytest.mark.parametrize(
    "scenario", ["chain_of_odd_blocks", "aligned_vector", "small_alignment", "data_like_the_fill"]
)
def test_correct_programs_get_no_finding(strict, scenario):
    outcome = strict(scenario)
    assert (outcome.process.returncode, outcome.kinds, outcome.report.unchecked) == (0, [], ())


@pytest.mark.parametrize(
    "scenario", ["roots", "disguised_pointers", "pointer_to_the_end", "short_transfers"]
)
def test_nor_do_those_of_the_other_levels(tmp_path, program, scenario):
    outcome = watch(tmp_path, "strict", program("correct.c", "-O1"), scenario)
    assert (outcome.process.returncode, outcome.kinds) == (0, [])


def test_a_crash_that_alignment_may_have_caused_says_so(strict):
    assert any("--align 16" in note for note in strict("tagged_pointer").report.notes)
    assert strict("tagged_pointer", env={"CRASHSCOPE_ALIGNMENT": "16"}).process.returncode == 0


@KERNELS
def test_keeping_going_reports_each_bug_once(strict, kernel):
    process, report = strict(*kernel, "several_bugs", env=KEEP_GOING)
    assert (process.returncode, process.stdout) == (0, "100 72\n")
    found = [f for f in report.findings if f.kind != "descriptor-leak"]
    assert {f.kind for f in found} == {"double-free", "invalid-free", "overflow", "use-after-free"}
    assert not any(f.fatal for f in found)
    can_step = platform.machine() != "aarch64"
    assert len(found) == 5 + can_step
    for marker in ["writes past", "reads past"][: 1 + can_step]:
        (finding,) = (f for f in found if passes_through(f.misused, SOURCE, marker))
        assert finding.blocks == 3


@KERNELS
def test_pages_that_a_bug_has_touched_are_used_again(strict, kernel):
    outcome = strict(*kernel, "reuse_after_bug", level="check", env=KEEP_GOING)
    assert (outcome.process.returncode, outcome.kinds) == (0, ["use-after-free"])


@pytest.mark.parametrize(
    ("scenario", "status", "kind", "words"),
    [
        ("pread_past", ABORT, "overflow", "just past the end of a block of 13 B, by `pread`"),
        ("readv_past", ABORT, "overflow", "64 B, by `readv`"),
        ("recvfrom_freed", ABORT, "use-after-free", "by `recvfrom`"),
        ("stat_of_freed_path", ABORT, "use-after-free", "offset 0"),
        ("open_of_freed_path", ABORT, "use-after-free", "by `open`"),
        ("overlapping_copy", 0, "overlap", "of `memcpy` overlap, which only `memmove` allows"),
        ("overlapping_string", 0, "overlap", "`strcpy`"),
        ("negative_size", 0, "absurd-size", "negative size"),
    ],
)
def test_bad_arguments(strict, scenario, status, kind, words):
    if scenario == "stat_of_freed_path" and platform.libc_ver()[1] < "2.33":
        pytest.skip("this C library has no function named stat")
    outcome = strict(scenario, level="check")
    assert (outcome.process.returncode, outcome.kinds) == (status, [kind])
    (finding,) = outcome.report.findings
    assert words in finding.summary
    assert finding.blocks == 1


def test_below_check_copies_are_not_hooked(strict):
    assert strict("overlapping_copy", level="track").kinds == []


@pytest.mark.parametrize(
    ("scenario", "status", "words"),
    [
        ("unset_pointer", FAULT, "an uninitialised pointer was read from a block of 24 B"),
        ("unset_function", FAULT, "an uninitialised pointer"),
        ("unset_freed", ABORT, "an uninitialised pointer"),
        ("unset_written", 0, "uninitialised bytes from a block of 24 B, at offset 16"),
    ],
)
def test_uninitialised_memory_names_its_block(strict, scenario, status, words):
    process, report = strict(scenario, level="check")
    finding = report.findings[0]
    assert (process.returncode, finding.kind) == (status, "uninitialised")
    assert words in finding.summary
    assert passes_through(finding.allocated, SOURCE, "half set")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [("through_base", "104 B was given to `delete` as one of 4 B"), ("without_alignment", "align")],
)
def test_delete_must_match_its_new(tmp_path, program, scenario, words):
    outcome = watch(tmp_path, "track", program("operators.cpp"), scenario)
    assert (outcome.process.returncode, outcome.kinds) == (0, ["mismatched-free"])
    assert words in outcome.report.findings[0].summary
