"""What each port says of a native program's memory: its profile, account, holders and limit."""

from pathlib import Path

import pytest

import crashscope
from tests.heap.test_account import MB, about, site_at
from tests.heap.test_holders import paths
from tests.heap.test_sampling import megabytes
from tests.platforms.targets import TARGETS, name_of
from tests.support import marked_line

SOURCE = Path(__file__).with_name("programs") / "memory.c"
EVERY_PORT = pytest.mark.parametrize("port", [*TARGETS, "windows"], ids=name_of, indirect=True)


@EVERY_PORT
def test_the_default_level_estimates_the_heap_and_its_peak(port, tmp_path):
    report = port.run_linked(tmp_path, SOURCE, "sampled").report
    assert report.heap.estimated
    assert megabytes(report, SOURCE, "small") == pytest.approx(64, rel=0.3)
    assert [megabytes(report, SOURCE, marker) for marker in ("large", "freed")] == [30, 0]
    assert report.heap.peak.sites[0].frame.line == marked_line(SOURCE, "peak")


@pytest.mark.parametrize("target", TARGETS, ids=name_of)
def test_resident_memory_is_accounted_for(target, tmp_path):
    report = target.run_linked(tmp_path, SOURCE, "account").report
    account = report.heap.account
    assert sum(account) == report.heap.resident_bytes
    assert account.mappings == site_at(report, SOURCE, "mapped").mapped_bytes == about(30)
    assert account.unexplained < MB
    if not target.emulated_cpu:  # the emulator's own memory counts for the program
        assert (account.heap, account.globals) == (about(40), about(12))


@EVERY_PORT
def test_holders_are_named(port, tmp_path):
    report = port.run_linked(tmp_path, SOURCE, "holders").report
    expected = {"global": "queue", "field": "server.jobs", "local": "rows, a local of holders()"}
    assert paths(report, SOURCE, expected) == expected


@EVERY_PORT
def test_only_a_kill_leaves_the_snapshot_of_a_process_near_its_limit(port, tmp_path):
    assert port.run_linked(tmp_path, SOURCE, "survives").status == 0
    assert not crashscope.dumps(tmp_path)
    crash = port.run_linked(tmp_path, SOURCE, "crashes").path
    assert crashscope.dumps(tmp_path) == [crash]
    crash.unlink()
    port.run_linked(tmp_path, SOURCE, "killed")
    (snapshot,) = crashscope.dumps(tmp_path)
    report = crashscope.symbolize(snapshot, symbols=[tmp_path])
    assert report.diagnosis.cause == "out-of-memory"
    assert report.blame.frame.line == marked_line(SOURCE, "fills")
