"""The reports of public bugs stay right. README.md says where they come from."""

import pytest

from tests.field.recordings import PROGRAMS, conclusion, replay, shortfalls


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_recording(program):
    report = replay(program)
    assert not shortfalls(program, report), conclusion(report)
