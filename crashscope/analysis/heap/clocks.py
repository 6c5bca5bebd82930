"""Ways to measure the time of a run, so that time in which nothing could grow is left out.

Each clock gives a reading in milliseconds for each period of the history, beginning with 0.
"""

import itertools
from collections.abc import Sequence

from crashscope.dump.model import Periods

Clock = Sequence[float]

# A program that works at less than this share of its earlier pace is idle. The share is low, as
# a busy machine alone can halve the pace.
_IDLE_SHARE = 0.25
# Timers and heartbeats wake an idle program too. So a pace of waits counts as at least this many a
# millisecond, or they would pass for the work of a program that otherwise never waits.
_SLOWEST_WAITS = 0.02
# A period that adds more than this to the memory of imports was spent importing.
_MUCH_IMPORTED = 64 << 10


def _gaps(values: Sequence[float]) -> list[float]:
    return [max(0, later - earlier) for earlier, later in itertools.pairwise(values)]


def running_time(times: Sequence[int]) -> Clock:
    """Leaves out the time in which the process was stopped or the machine asleep.

    No sample is taken then, so each gap is cut to twice the longer of its neighbours.
    """
    gaps = _gaps(times)
    usual = [max(pair) for pair in zip([0, *gaps], [*gaps[1:], 0], strict=False)]
    kept = (min(gap, 2 * near or gap) for gap, near in zip(gaps, usual, strict=False))
    return list(itertools.accumulate(kept, initial=0))


def _time_needed(
    work: Sequence[int], running: Clock, first: int, last: int, slowest: float = 0
) -> list[float]:
    """How long each period's work would have taken at the pace between `first` and `last`."""
    pace = max(slowest, (work[last] - work[first]) / (running[last] - running[first]))
    return [done / pace if pace > 0 else 0 for done in _gaps(work)]


def working_time(periods: Periods, running: Clock, first: int, last: int) -> Clock:
    """Also leaves out idle time, and the imports before a rise from period `first` to `last`.

    A full cache and a leak in an idle program both stay level. But the cache does so while the
    program works, and the leak only because it does not. So an idle period counts for as long as
    its work would have taken during the rise. Work is measured in CPU time and in waits, and the
    measure that shows more is believed: hits in a cache take far less CPU time than misses did, but
    the program wakes as often.
    """
    gaps = _gaps(running)
    if any(periods.cpu_us) and periods.waits and running[last] > running[first]:
        by_cpu = _time_needed(periods.cpu_us, running, first, last)
        by_waits = _time_needed(periods.waits, running, first, last, _SLOWEST_WAITS)
        needed = zip(map(max, by_cpu, by_waits), gaps, strict=False)
        gaps = [time if time < gap * _IDLE_SHARE else gap for time, gap in needed]
    for period, imported in enumerate(_gaps(periods.imports[: first + 1])):
        if imported > _MUCH_IMPORTED:
            gaps[period] = 0
    return list(itertools.accumulate(gaps, initial=0))
