"""Blocked threads on the ports that run natively. test_arm_kernel.py does the same for aarch64."""

from pathlib import Path

import pytest

from tests.platforms.targets import TARGETS, name_of
from tests.reports import lines_in, said
from tests.support import marked_line

DEADLOCK = Path(__file__).with_name("programs") / "deadlock.c"


def assert_is_deadlock(outcome):
    source, report = DEADLOCK, outcome.report
    assert (outcome.status, report.dump.kind) == (0, "hang")
    assert "deadlock" in said(report)
    # glibc's loader allocates for each thread, and the vDSO lies between its segments.
    assert "frame-pointer" not in {f.found_by for each in report.allocations for f in each.frames}
    waits, called, sleeps = (marked_line(source, mark) for mark in ("waits", "called", "sleeps"))
    stacks = sorted(lines_in(thread.frames, source.name) for thread in report.threads)
    assert stacks == [[waits, called], [waits, called + 1], [sleeps]]


@pytest.mark.parametrize("target", [each for each in TARGETS if not each.emulated_cpu], ids=name_of)
def test_a_deadlock(target, tmp_path):
    program = target.build(DEADLOCK, "-O2", "-pthread", output=tmp_path / "program")
    assert_is_deadlock(target.watch(tmp_path, [program], env={"CRASHSCOPE_HANG_MS": "1000"}))
