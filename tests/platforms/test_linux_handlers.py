"""On each Linux port, a program's own signal handlers run as they would without us."""

import pytest

from tests.capture.test_own_handlers import PROGRAMS
from tests.platforms.targets import TARGETS, name_of

# Debian's unwinder is built for glibc.
PAIRS = [
    (target, source)
    for target in TARGETS
    for source in PROGRAMS
    if not (target.musl and source.stem == "own_backtrace")
]


@pytest.mark.parametrize(("target", "source"), PAIRS, ids=name_of)
def test_a_handler_sees_what_it_sees_without_us(target, source, tmp_path):
    program = target.build(source, "-pthread", "-rdynamic", output=tmp_path / "program")
    alone = target.run(tmp_path, [program]).process
    assert alone.returncode == 0, alone.stderr
    target.watch(tmp_path, [program]).assert_unharmed(alone.stdout)
