"""Decides whether the live bytes of a site keep rising.

The tests are mostly of proportions, so that a run of seconds and one of weeks are judged alike.
They work on the floor of the history: at each time, the lowest level from then on, which is the
memory that was never given back. tests/heap/test_growth.py has the shapes that the thresholds must
tell apart.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

# A shorter rise cannot be told from a program that is starting up.
_SHORTEST_MS = 1500
# A few jumps are the phases of a program, and do not make a trend.
_FEWEST_STEPS = 5
# Smaller gains are the ordinary drift of buffers and tables.
_LEAST_BYTES = 128 << 10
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


def _deepest_fall(values: Sequence[int]) -> int:
    """The largest drop from a peak to any later value."""
    peaks = itertools.accumulate(values, max)
    return max((peak - value for peak, value in zip(peaks, values, strict=True)), default=0)


def _without_stalls(times: Sequence[int]) -> list[int]:
    """The times, with each gap cut to twice the longer of its neighbours.

    While the process was stopped or the machine asleep, nothing could rise or level off.
    """
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    usual = [max(pair) for pair in zip([0, *gaps], [*gaps[1:], 0], strict=False)]
    kept = (min(gap, 2 * near or gap) for gap, near in zip(gaps, usual, strict=False))
    return list(itertools.accumulate(kept, initial=0))


def _still_stepping(times: Sequence[int], floor: Sequence[int]) -> bool:
    """Whether the floor has risen in several steps, and the pause since the last is no end.

    A table that doubles waits twice as long for each step, so twice the last wait is allowed. So is
    a sixth of the run, for uneven work, but never more than half of it.
    """
    # A step of under half a per cent of the gain is noise.
    least_step, level, steps = (floor[-1] - floor[0]) / 200, floor[0], []
    for time, value in zip(times, floor, strict=True):
        if value > level + least_step:
            level = value
            steps.append(time)
    if len(steps) < _FEWEST_STEPS:
        return False
    pause, span = times[-1] - steps[-1], times[-1] - times[0]
    return pause <= min(max(2 * (steps[-1] - steps[-2]), span / 6), span / 2)


def _rises(times: Sequence[int], floor: Sequence[int], fall: int, late_share: float) -> bool:
    """Whether the floor has risen for long enough, by enough, and up to the end.

    The gain must be 2% of the level, or a large stable site would be flagged for its drift. It must
    also clearly exceed the deepest `fall`, or the last tooth of a sawtooth would count.
    """
    gain, middle = floor[-1] - floor[0], (times[0] + times[-1]) / 2
    halfway = next(value for time, value in zip(times, floor, strict=True) if time >= middle)
    return (
        times[-1] - times[0] >= _SHORTEST_MS
        and gain >= max(_LEAST_BYTES, floor[-1] / 50, 1.5 * fall)
        and floor[-1] - halfway >= late_share * gain
        and _still_stepping(times, floor)
    )


def find_rise(times: Sequence[int], values: Sequence[int], ended: bool) -> Rise | None:
    """The rise in a site's history, or None if the site is not growing.

    If the program has `ended`, what it freed on its way out does not count.
    """
    if not values or len(times) != len(values):
        return None
    final = values[-1]
    peak = max(range(len(values)), key=lambda index: (values[index], index))
    # Clean-up at exit is cut off. A backlog may take long to drain, so a deep release may fill the
    # last two fifths of the run. Any other gets two periods, as the last sample may catch it
    # halfway.
    longest_release = max(2, len(values) * 2 // 5 if final < values[peak] / 2 else 0)
    if ended and len(values) - 1 - peak <= longest_release:
        times, values = times[: peak + 1], values[: peak + 1]
    # A sawtooth leaves the floor flat, except for its last tooth.
    floor = list(itertools.accumulate(reversed(values), min))[::-1]
    quarter = len(values) // 4
    # Falls in the first quarter are the clean-up after start-up, and say nothing of the rest.
    fall = _deepest_fall(values[quarter:])
    start = floor.count(floor[0]) - 1
    # A rise that began in the last quarter may be only the newest phase of the program.
    if start > 3 * quarter:
        return None
    running = _without_stalls(times)
    later_start = start + (len(values) - start) // 4
    # A large gain at the start would hide slow growth after it, so a second try leaves that out.
    for first, late_share in (start, _LATE_SHARE), (later_start, _LATE_SHARE_AFTER_START):
        if _rises(running[first:], floor[first:], fall, late_share):
            return Rise(floor[first], floor[-1], times[-1] - times[first], final < floor[-1] / 2)
    return None


def recent_rate(times: Sequence[int], values: Sequence[int]) -> float:
    """The change in bytes a second over the last quarter of the run."""
    first = len(values) * 3 // 4 - 1
    if first < 0 or len(times) != len(values) or times[-1] <= times[first]:
        return 0
    return 1000 * (values[-1] - values[first]) / (times[-1] - times[first])
