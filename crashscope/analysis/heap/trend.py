"""Whether live bytes keep rising. Mostly proportions count, so any length of run will do."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

_SHORTEST_MS = 1500
_FEWEST_STEPS = 5
_LEAST_BYTES = 128 << 10


class Rise(NamedTuple):
    first: int
    last: int
    duration_ms: int
    released: bool  # most of it was freed in the last moments of the run


def _deepest_fall(values: Sequence[int]) -> int:
    peaks = itertools.accumulate(values, max)
    return max((peak - value for peak, value in zip(peaks, values, strict=True)), default=0)


def _without_stalls(times: Sequence[int]) -> list[int]:
    """While the process was stopped or the machine asleep, nothing could rise or level off."""
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    usual = [max(pair) for pair in zip([0, *gaps], [*gaps[1:], 0], strict=False)]
    kept = (min(gap, 2 * near or gap) for gap, near in zip(gaps, usual, strict=False))
    return list(itertools.accumulate(kept, initial=0))


def _still_stepping(times: Sequence[int], floor: Sequence[int]) -> bool:
    """A table that doubles waits twice as long for each step, so that much of a pause is no end."""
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
    """A cache that levels off makes little of its gain in the second half."""
    gain, middle = floor[-1] - floor[0], (times[0] + times[-1]) / 2
    halfway = next(value for time, value in zip(times, floor, strict=True) if time >= middle)
    return (
        times[-1] - times[0] >= _SHORTEST_MS
        and gain >= max(_LEAST_BYTES, floor[-1] / 50, 1.5 * fall)
        and floor[-1] - halfway >= late_share * gain
        and _still_stepping(times, floor)
    )


def find_rise(times: Sequence[int], values: Sequence[int], ended: bool) -> Rise | None:
    """If the program has `ended`, what it freed on its way out does not count."""
    if not values or len(times) != len(values):
        return None
    final = values[-1]
    peak = max(range(len(values)), key=lambda index: (values[index], index))
    # A backlog may take long to drain, and the last sample may catch a quick release halfway.
    longest_release = max(2, len(values) * 2 // 5 if final < values[peak] / 2 else 0)
    if ended and len(values) - 1 - peak <= longest_release:
        times, values = times[: peak + 1], values[: peak + 1]
    # What was never freed again. The teeth of a saw leave it flat, all but the last.
    floor = list(itertools.accumulate(reversed(values), min))[::-1]
    quarter = len(values) // 4
    fall = _deepest_fall(values[quarter:])
    start = floor.count(floor[0]) - 1
    if start > 3 * quarter:
        return None
    running = _without_stalls(times)
    # The second try passes over what the site took at its start, and so must be more even.
    for first, late_share in (start, 0.25), (start + (len(values) - start) // 4, 0.38):
        if _rises(running[first:], floor[first:], fall, late_share):
            return Rise(floor[first], floor[-1], times[-1] - times[first], final < floor[-1] / 2)
    return None


def recent_rate(times: Sequence[int], values: Sequence[int]) -> float:
    """Bytes a second over the last quarter."""
    first = len(values) * 3 // 4 - 1
    if first < 0 or len(times) != len(values) or times[-1] <= times[first]:
        return 0
    return 1000 * (values[-1] - values[first]) / (times[-1] - times[first])
