"""A benchmark fails when its command does, when a target is missed and when a peer is absent."""

import sys

import pytest

from benchmarks import harness, page, watching
from benchmarks.comparison import Row, growth_row
from benchmarks.runner import run_jobs
from tests.support import tool


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    tool("gcc")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("echo done; echo why >&2; exit 3", r"(?s)status 3, not 0.*done\nwhy"),
        ("echo done; kill $$", "status -15, not 0"),
        ("echo something else", r"(?s)did not print '\^done'.*\nsomething else"),
    ],
)
def test_a_command_that_goes_wrong_fails_with_its_output(script, complaint):
    with pytest.raises(harness.FailureError, match=complaint):
        harness.run(["sh", "-c", script], "^done")


def test_an_expected_status_passes():
    assert harness.run(["sh", "-c", "echo 1.5; exit 23"], harness.FIGURE, status=23).figure == 1.5


def test_a_library_that_was_not_preloaded_fails():
    with pytest.raises(harness.FailureError, match="ran without the library"):
        harness.run(["true"], "", env={"LD_PRELOAD": "/nowhere/libcrashscope.so"})


def test_a_tracked_program_must_leave_its_dump():
    with pytest.raises(harness.FailureError, match="no dump"), watching.preloading("track"):
        harness.run(["true"], "")


def test_peak_memory_is_the_commands_own():
    large_parent = b"x" * (100 << 20)
    assert harness.run(["true"], "").peak_bytes < len(large_parent) / 10
    assert harness.run([sys.executable, "-c", "b'x' * (50 << 20)"], "").peak_bytes > 50 << 20


def test_every_job_runs_and_each_shortfall_is_named():
    jobs = {
        "slow": ("t", lambda: [Row("Slow", [3, 30, 3], "peer", [2, 20, 9], "ms", 1.2)]),
        "broken": ("t", lambda: [harness.run(["false"], "")]),
        "alone": ("t", lambda: [harness.tool("no-such-peer")]),
        "fast": ("t", lambda: [Row("Fast", [1], "peer", [2], "ms", 1)]),
    }
    lines, shortfalls = run_jobs(jobs)
    assert [line.job for line in lines] == list(jobs)
    assert shortfalls == [
        "slow: missed 1.2: Slow",
        "broken: the command ended with status 1, not 0",
        "alone: needs no-such-peer",
    ]


@pytest.mark.parametrize(("power", "is_missed"), [(0, False), (1, False), (2, True)])
def test_a_quadratic_cost_misses_though_start_up_is_most_of_the_usual_run(power, is_missed):
    works = 0, 5, 5 * 10**power
    costs = [[200 + work + noise for noise in (3, 0, 40)] for work in works]
    assert growth_row("What", costs, 30).is_missed == is_missed


def test_writing_replaces_only_the_rows_of_the_jobs_that_ran():
    def line(job, figure):
        return page.measured("t", job, Row("What", [figure], "peer", [1], "ms"))

    empty = "Before\n\n<!-- table: t -->\n\nAfter\n"
    first = page.updated(empty, [line("a", 1), line("b", 2), line("gone", 3)], ["a", "b", "gone"])
    second = page.updated(first, [line("a", 4)], ["a", "b"])
    table = page.HEADER + line("a", 4).text + line("b", 2).text
    assert second == f"Before\n\n<!-- table: t -->\n\n{table}\nAfter\n"
