"""Which shapes of a site's history are growth."""

import itertools
import math
import random

import pytest

from crashscope.analysis.heap.trend import find_rise
from crashscope.dump.model import Periods

MB = 1 << 20
NOISE = random.Random(1)

# Megabytes at each share of the run.
RISING = {
    "steady": lambda t: 80 + 720 * t,
    "noisy": lambda t: 100 * t + NOISE.uniform(0, 8),
    "from half time": lambda t: 50 + 100 * max(0, t - 0.5),
    "a table that doubles": lambda t: 2 ** math.ceil(math.log2(1 + 90 * t)),
    "in steps": lambda t: 10 * int(t * 7),
    "in four steps": lambda t: 10 * int(t * 4.6),
    "a saw that climbs": lambda t: 100 * t + 15 * (t * 9 % 1),
    "slowly, after a large start": lambda t: 0 if t < 0.03 else 500 + 60 * t,
    "drained faster than it filled": lambda t: min(100 * t, 400 * (1 - t)),
    "drained for a third of the run": lambda t: min(100 * t, 200 * (1 - t)),
    "last seen half freed": lambda t: 100 * t if t < 1 else 55,
    "freed at the end": lambda t: 100 * t if t < 0.95 else 0,
}
NOT_RISING = {
    "flat": lambda t: 500,
    "a cache": lambda t: min(100, 400 * t),
    "a slow cache": lambda t: min(100, 130 * t),
    "a cache that fills ever more slowly": lambda t: 100 * (1 - math.exp(-5 * t)),
    "a fine saw": lambda t: 100 * (t * 7.9 % 1),
    "a coarse saw": lambda t: 100 * (t * 1.9 % 1),
    "one step": lambda t: 100 * (t > 0.6),
    "three phases": lambda t: 10 * int(t * 3.6),
    "a last surge": lambda t: 5 + 1000 * max(0, t - 0.9),
    "a hump": lambda t: 100 * math.sin(math.pi * t),
    "noise": lambda t: NOISE.uniform(50, 100),
    "a trifle": lambda t: 0.1 * t,
}


@pytest.mark.parametrize("seconds", [4, 28 * 86_400])
@pytest.mark.parametrize("shape", RISING | NOT_RISING)
def test_trends_at_any_length_of_run(shape, seconds):
    for periods in 33, 48, 64:
        shares = [period / (periods - 1) for period in range(periods)]
        values = [int(MB * (RISING | NOT_RISING)[shape](share)) for share in shares]
        times = [int(share * seconds * 1000) for share in shares]
        assert (find_rise(Periods(times), values, ended=True) is not None) == (shape in RISING)


@pytest.mark.parametrize("stall_after", range(0, 40, 3))
@pytest.mark.parametrize("shape", ["steady", "freed at the end", "a cache", "a slow cache"])
def test_a_stall_changes_no_verdict(shape, stall_after):
    values = [int(MB * (RISING | NOT_RISING)[shape](period / 40)) for period in range(41)]
    times = [100 * period + 9000 * (period > stall_after) for period in range(41)]
    assert (find_rise(Periods(times), values, ended=True) is not None) == (shape in RISING)


@pytest.mark.parametrize("shape", RISING | NOT_RISING)
def test_periods_that_lengthen_change_no_verdict(shape):
    """The monitor samples a large heap ever less often."""
    times = [int(1000 * 1.06**period) - 1000 for period in range(50)]
    values = [int(MB * (RISING | NOT_RISING)[shape](time / times[-1])) for time in times]
    assert (find_rise(Periods(times), values, ended=True) is not None) == (shape in RISING)


def phase(seconds, megabytes=0, cpu=0.1, waits=50, imports=0):
    """What each tenth of a second adds. The site's megabytes and the rest are for a second."""
    added = 100, cpu * 100_000, waits / 10, imports * MB / 10, megabytes * MB / 10
    return [added] * int(seconds * 10)


def rise_in(*phases, ended=True):
    columns = zip(*itertools.chain(*phases), strict=True)
    times, cpu, waits, imports, values = (
        tuple(map(int, itertools.accumulate(column, initial=0))) for column in columns
    )
    return find_rise(Periods(times, cpu, waits, imports=imports), values, ended)


GROWTH = phase(4, megabytes=24)
COMPUTED_GROWTH = phase(4, megabytes=24, cpu=1, waits=1)
ASLEEP = {"cpu": 0, "waits": 0}


@pytest.mark.parametrize("ended", [True, False])
@pytest.mark.parametrize(
    ("growth", "pause"),
    [
        (GROWTH, phase(3, **ASLEEP)),
        (GROWTH, phase(600, **ASLEEP)),
        (GROWTH, phase(3, cpu=0.002, waits=5)),
        (COMPUTED_GROWTH, phase(3, cpu=0.001, waits=1)),
    ],
    ids=["sleep", "long sleep", "polling", "heartbeat"],
)
def test_growth_that_paused_with_the_program_keeps_its_own_rate(growth, pause, ended):
    rise = rise_in(growth, pause, ended=ended)
    assert (rise.is_idle, rise.duration_ms, rise.pause_ms) == (True, 4000, 100 * len(pause))
    assert rise.bytes_per_second == pytest.approx(24 * MB)


@pytest.mark.parametrize(
    "phases",
    [
        (GROWTH, phase(3)),
        (GROWTH, phase(3, cpu=0.001)),
        (COMPUTED_GROWTH, phase(3, cpu=0.4, waits=0)),
        (GROWTH, phase(1.5), phase(20, **ASLEEP)),
        (GROWTH, phase(60, cpu=0.005, waits=3)),
        (phase(1, megabytes=90), phase(5, **ASLEEP)),
        (phase(4, megabytes=0.5), phase(3, **ASLEEP)),
        (phase(30), GROWTH),
    ],
    ids=[
        *("evictions", "cheap hits", "a busier machine", "full before it slept"),
        *("long light use", "a quick start", "a small start", "the newest phase"),
    ],
)
def test_what_stays_level_while_the_program_works_is_no_growth(phases):
    assert rise_in(*phases) is None


@pytest.mark.parametrize(
    "phases",
    [
        (phase(40, cpu=1, imports=10), GROWTH),
        (phase(40, **ASLEEP), GROWTH),
        (GROWTH, phase(30, **ASLEEP), phase(0.5, megabytes=24)),
        (phase(0.1, megabytes=100), phase(2, **ASLEEP)) * 5,
    ],
    ids=["after imports", "after a wait", "resumed", "in bursts"],
)
def test_time_without_work_hides_no_growth(phases):
    assert not rise_in(*phases).is_idle


def test_a_short_pause_in_a_working_program_is_told_as_such():
    rise = rise_in(GROWTH, phase(0.6))
    assert (rise.is_idle, rise.pause_ms) == (False, 600)
