"""On each Linux port, a program's own signal handlers run as they would without us."""

import signal

import pytest

from tests.capture import test_blocked_abort
from tests.capture.test_own_handlers import PROGRAMS
from tests.platforms.targets import MUSL_TARGETS, TARGETS, name_of
from tests.support import write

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


@pytest.mark.parametrize("way", test_blocked_abort.ABORTS)
@pytest.mark.parametrize("target", MUSL_TARGETS, ids=name_of)
def test_an_abort_with_its_signal_blocked_is_dumped(target, way, tmp_path):
    text = test_blocked_abort.SOURCE % test_blocked_abort.ABORTS[way]
    source = write(tmp_path / "program.c", text)
    program = target.build(source, "-pthread", output=tmp_path / "program")
    alone, outcome = target.run(tmp_path, [program]).process, target.watch(tmp_path, [program])
    assert (outcome.status, outcome.process.stdout) == (-signal.SIGABRT, alone.stdout)
    assert outcome.dump.complete
