"""Lost blocks in C and C++: what counts as lost, and how losses are grouped."""

import pytest

import crashscope
from crashscope.analysis.heap.suppressions import matches
from tests import support
from tests.heap.watching import PROGRAMS, watch
from tests.reports import newest_report, passes_through
from tests.support import write

SOURCE = PROGRAMS / "faulty.c"


def totals(outcome):
    return [(f.kind, f.bytes, f.blocks) for f in outcome.report.findings]


@pytest.mark.parametrize("level", ["track", "check"])
def test_leaks_are_ranked_and_have_patterns(tmp_path, program, level):
    outcome = watch(tmp_path, level, program("faulty.c"), "patterns")
    assert totals(outcome) == [("leak", 4800, 100), ("leak", 1000, 1), ("leak", 640, 10)]
    expected = [("always", "constant"), ("once", "one-time"), ("sometimes", "occasional")]
    for finding, (marker, pattern) in zip(outcome.report.findings, expected, strict=True):
        assert finding.pattern == pattern
        assert passes_through(finding.allocated, SOURCE, marker)
        assert "main" in [frame.function for frame in finding.allocated]
    assert "on 10 of 100 calls" in outcome.report.findings[2].summary


@pytest.mark.parametrize("shape", ["", "ring"])
def test_one_block_of_a_structure_is_lost_directly(tmp_path, program, shape):
    outcome = watch(tmp_path, "track", program("faulty.c"), "list_and_ring", shape)
    assert totals(outcome) == [("leak", 32, 1), ("indirect-leak", 288, 9)]
    assert outcome.report.findings[0].pattern == "one-time"


@pytest.mark.parametrize(
    ("scenario", "size", "marker"),
    [
        ("in_finished_thread", 77, "in thread"),
        ("result_of_joined_thread", 33, "result"),
        ("storage_of_finished_thread", 55, "thread-local"),
        ("member_of_freed", 40, "member"),
        ("pointer_left_in_a_reused_block", 40, "left behind"),
        ("over_a_split_chunk", 50000, "over the split"),
    ],
)
def test_stale_pointers_in_dead_memory_hide_nothing(tmp_path, program, scenario, size, marker):
    outcome = watch(tmp_path, "track", program("faulty.c"), scenario)
    assert totals(outcome) == [("leak", size, 1)]
    assert passes_through(outcome.report.findings[0].allocated, SOURCE, marker)


@pytest.mark.parametrize("way", ["", "quick"])
def test_an_immediate_exit_is_scanned(tmp_path, program, way):
    (finding,) = watch(
        tmp_path, "track", program("faulty.c"), "immediate_exit", way
    ).report.findings
    assert finding.blocks >= 49


def test_one_line_counts_once_however_it_is_reached(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "many_paths", "100")
    assert totals(outcome) == [("leak", 25600, 256)]


def test_every_form_of_new(tmp_path, program):
    outcome = watch(tmp_path, "track", program("operators.cpp"), "lost")
    assert [finding.bytes for finding in outcome.report.findings] == [128, 100, 8, 4]


def test_descriptors_and_mappings(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "resources")
    kinds = [("mapping-leak", 1 << 20, 1), ("descriptor-leak", 0, 2), ("descriptor-leak", 0, 1)]
    assert totals(outcome) == kinds
    for finding, marker in zip(outcome.report.findings, ["mapping", "pipe", "socket"], strict=True):
        assert passes_through(finding.allocated, SOURCE, marker)
        assert marker in finding.summary


def test_a_program_that_ends_with_no_descriptor_to_spare(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "all_descriptors")
    assert totals(outcome) == [("descriptor-leak", 0, 61)]
    assert "scanned=1" in outcome.report.dump.text


def test_rarer_ways_to_open(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "rarer_descriptors")
    assert totals(outcome) == [("descriptor-leak", 0, 1)] * 2


def test_run_fails_for_a_leak_that_is_dumped_to_standard_error(tmp_path, program):
    command = "run", "--heap", "track", "--dump", "-", "--", program("faulty.c"), "patterns"
    result = support.crashscope(*command, cwd=tmp_path)
    assert (result.returncode, result.stderr.count(" crashscope-dump ")) == (23, 1)
    assert "from patterns (faulty.c:" in result.stderr
    assert not list(tmp_path.iterdir())


def test_run_reports_a_leak_though_the_program_closed_standard_error(tmp_path, program):
    closing = "sh", "-c", 'exec "$0" patterns 2>&-', program("faulty.c")
    result = support.crashscope("run", "--heap", "track", "--dump", "-", "--", *closing)
    assert (result.returncode, "from patterns (faulty.c:" in result.stderr) == (23, True)


@pytest.mark.parametrize(("scenario", "blocks"), [("patterns", 100), ("large_blocks", 12)])
def test_leaks_under_a_preloaded_jemalloc(tmp_path, program, scenario, blocks):
    preload = {"LD_PRELOAD": "libjemalloc.so.2"}
    if support.run(["true"], env=preload).stderr:
        support.missing("libjemalloc.so.2")
    command = "run", "--heap", "track", "--", program("faulty.c"), scenario
    result = support.crashscope(*command, cwd=tmp_path, env=preload)
    assert result.returncode == 23
    findings = newest_report(tmp_path).findings
    assert (findings[0].blocks, {finding.kind for finding in findings}) == (blocks, {"leak"})


def test_a_shim_leaves_no_dump_and_no_finding(tmp_path, program):
    outcome = watch(tmp_path, "track", program("faulty.c"), "shim")
    assert outcome.report.dump.process.program.endswith("true")
    assert (outcome.kinds, len(crashscope.dumps(tmp_path))) == ([], 1)


def test_suppressions_take_indirect_leaks_along(tmp_path, program):
    watch(tmp_path, "track", program("faulty.c"), "list_and_ring")
    for pattern, left in ("^list_*_ring$", 0), ("faulty.c", 0), ("faulty_c", 0), ("^ring", 2):
        rules = write(tmp_path / "rules", f"\ufeff# known\r\n\r\nleak:{pattern}\r\n")
        report = newest_report(tmp_path, suppressions=[rules])
        assert (len(report.findings), len(report.suppressed)) == (left, 2 - left)
    with pytest.raises(crashscope.CrashscopeError, match=r"rules, line 2: .*leak:PATTERN"):
        newest_report(tmp_path, suppressions=[write(tmp_path / "rules", "leak:a\nrace:b")])
    with pytest.raises(crashscope.CrashscopeError, match="cannot read"):
        newest_report(tmp_path, suppressions=[tmp_path / "absent"])


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("b", True), ("^b", False), ("^abc$", True), ("^ab$", False), ("a*c$", True), ("c*a", False)],
)
def test_suppression_patterns(pattern, expected):
    assert matches(pattern, "abc") is expected


@pytest.mark.parametrize(("scenario", "status"), [("patterns", 23), ("resources", 0)])
def test_run_fails_for_lost_memory_and_not_for_warnings(tmp_path, program, scenario, status):
    command = "run", "--heap", "track", "--", program("faulty.c"), scenario
    result = support.crashscope(*command, cwd=tmp_path)
    assert result.returncode == status
    assert "leak: " in result.stderr
    assert f"from {scenario} (faulty.c:" in result.stderr
