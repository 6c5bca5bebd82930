"""Decides whether the live bytes of a site keep rising.

The tests are mostly of proportions, so that a run of seconds and one of weeks are judged alike.
They work on the floor of the history: at each time, the lowest level from then on, which is the
memory that was never given back. Periods differ in length, so the proportions are of time and never
of their number. tests/heap/test_trend.py has the shapes that the thresholds must tell apart.
"""

import itertools
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.heap.clocks import Clock, running_time, working_time
from crashscope.dump.model import Periods

# A shorter rise cannot be told from a program that is starting up.
_SHORTEST_MS = 1500
# A rise in a smaller part of the run may be only the newest phase of the program.
_LEAST_SHARE_OF_RUN = 1 / 6
# A few jumps are the phases of a program, and do not make a trend.
_FEWEST_STEPS = 4
# Smaller gains are the ordinary drift of buffers and tables.
_LEAST_BYTES = 128 << 10
# A service that has started and awaits its first request looks just like a leak that has paused. On
# such weak evidence, only a larger gain is worth a warning.
_LEAST_BYTES_IF_IDLE = 4 << 20
# The least part of the gain that must come in the second half of the time. Steady growth makes half
# of it there, and a cache that levels off makes little.
_LATE_SHARE = 0.25
# The same with the first quarter left out. A cache looks straighter without its steep start, so
# this demands more.
_LATE_SHARE_AFTER_START = 0.38


class Rise(NamedTuple):
    first: int
    last: int
    duration_ms: int
    released: bool  # most of it was freed in the last moments of the run
    pause_ms: int = 0  # how long it has been level since, if that is unusually long
    is_idle: bool = False  # the program did so little in the pause that it shows no bound

    @property
    def bytes_per_second(self) -> float:
        return 1000 * (self.last - self.first) / self.duration_ms


def _index_at(clock: Clock, share: float, first: int = 0) -> int:
    """The first period by which this share of the time from period `first` on has passed."""
    return bisect_left(clock, clock[first] + share * (clock[-1] - clock[first]), first)


def _deepest_fall(values: Sequence[int]) -> int:
    """The largest drop from a peak to any later value."""
    peaks = itertools.accumulate(values, max)
    return max((peak - value for peak, value in zip(peaks, values, strict=True)), default=0)


def _before_clean_up(running: Clock, values: Sequence[int]) -> Sequence[int]:
    """The values without what a program freed on its way out.

    A backlog may take long to drain, so a deep release may fill the last two fifths of the run. Any
    other gets two periods, as the last sample may catch it halfway.
    """
    top = max(values)
    peak = max(index for index, value in enumerate(values) if value >= top - top // 100)
    is_drained = values[-1] < top / 2 and running[peak] >= running[-1] * 3 / 5
    return values[: peak + 1] if is_drained or len(values) - 1 - peak <= 2 else values


def _steps(floor: Sequence[int], first: int) -> list[int]:
    """The periods after `first` in which the floor rose. Half a per cent of the gain is noise."""
    least_step, level, steps = (floor[-1] - floor[first]) / 200, floor[first], []
    for index in range(first, len(floor)):
        if floor[index] > level + least_step:
            level = floor[index]
            steps.append(index)
    return steps


def _goes_on(clock: Clock, first: int, steps: Sequence[int]) -> bool:
    """Whether the pause since the last step is too short to be the end.

    A table that doubles waits twice as long for each step, so twice the last wait is allowed. So is
    a sixth of the time, for uneven work, but never more than half of it.
    """
    pause, span = clock[-1] - clock[steps[-1]], clock[-1] - clock[first]
    return pause <= min(max(2 * (clock[steps[-1]] - clock[steps[-2]]), span / 6), span / 2)


def _start_of_rise(clock: Clock, running: Clock, floor: Sequence[int], fall: int) -> int | None:
    """The period from which the floor has risen for long enough, by enough, and up to the end.

    The gain must be 2% of the level, or a large stable site would be flagged for its drift. It must
    also clearly exceed the deepest `fall`, or the last tooth of a sawtooth would count.
    """
    start = floor.count(floor[0]) - 1
    if clock[-1] - clock[start] < clock[-1] * _LEAST_SHARE_OF_RUN:
        return None
    # A large gain at the start would hide slow growth after it, so a second try leaves that out.
    later = _index_at(clock, 1 / 4, start)
    for first, late_share in (start, _LATE_SHARE), (later, _LATE_SHARE_AFTER_START):
        gain, steps = floor[-1] - floor[first], _steps(floor, first)
        if (
            len(steps) >= _FEWEST_STEPS
            and running[steps[-1]] - running[first] >= _SHORTEST_MS
            and gain >= max(_LEAST_BYTES, floor[-1] / 50, 1.5 * fall)
            and floor[-1] - floor[_index_at(clock, 1 / 2, first)] >= late_share * gain
            and _goes_on(clock, first, steps)
        ):
            return first
    return None


def find_rise(periods: Periods, history: Sequence[int], ended: bool) -> Rise | None:
    """The rise in a site's history, or None if the site is not growing.

    If the program has `ended`, what it freed on its way out does not count.
    """
    times = periods.times_ms
    if len(times) != len(history) or max(history, default=0) < _LEAST_BYTES:
        return None
    running = running_time(times)
    values = _before_clean_up(running, history) if ended else history
    running = running[: len(values)]
    # A sawtooth leaves the floor flat, except for its last tooth.
    floor = list(itertools.accumulate(reversed(values), min))[::-1]
    if not (steps := _steps(floor, 0)):
        return None
    # Falls in the first quarter are the clean-up after start-up, and say nothing of the rest.
    fall = _deepest_fall(values[_index_at(running, 1 / 4) :])
    first = _start_of_rise(running, running, floor, fall)
    if first is None:
        working = working_time(periods, running, steps[0] - 1, steps[-1])
        first = _start_of_rise(working, running, floor, fall)
    if first is None:
        return None
    steps, end = _steps(floor, first), len(values) - 1
    is_idle = not _goes_on(running, first, steps)
    if is_idle and floor[-1] - floor[first] < _LEAST_BYTES_IF_IDLE:
        return None
    longest_wait = max(running[later] - running[step] for step, later in itertools.pairwise(steps))
    has_paused = is_idle or running[end] - running[steps[-1]] > 2 * longest_wait
    last = steps[-1] if has_paused else end
    return Rise(
        floor[first],
        floor[-1],
        max(1, times[last] - times[first]),
        history[-1] < floor[-1] / 2,
        times[end] - times[last],
        is_idle,
    )


def recent_rate(times: Sequence[int], values: Sequence[int]) -> float:
    """The change in bytes a second over the last quarter of the run."""
    if len(times) != len(values) or len(times) < 2:
        return 0
    first = min(_index_at(times, 3 / 4), len(times) - 2)
    span = times[-1] - times[first]
    return 1000 * (values[-1] - values[first]) / span if span > 0 else 0
