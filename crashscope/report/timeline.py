"""Memory over time as bands that lie on one another, for every format that draws it."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from crashscope.analysis.model import Heap
from crashscope.analysis.names import describe

# A band with less of the chart's height would not be seen.
_LEAST_SHARE = 0.02
# A higher limit would flatten the chart, and is only named.
_FARTHEST_LIMIT = 3


class Band(NamedTuple):
    kind: Literal["site", "imports", "heap", "outside"]
    name: str
    tops: tuple[int, ...]  # its upper edge: its own bytes and those of the bands below


class Timeline(NamedTuple):
    times_ms: tuple[int, ...]
    bands: tuple[Band, ...]  # from the bottom
    resident: tuple[int, ...]  # may be empty
    limit: int | None  # if it is near enough to be drawn

    @property
    def top(self) -> int:
        return max(1, self.limit or 0, *self.resident, *self.bands[-1].tops)


def _raised(tops: Sequence[int], values: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(sum, zip(tops, values, strict=True)))


def timeline(heap: Heap, most_sites: int) -> Timeline | None:
    """Growing sites come first, and then those that were largest at any time."""
    times, resident = heap.sample_times_ms, heap.resident_history
    if len(times) < 2:
        return None
    known = [site for site in heap.sites if len(site.history) == len(times)]
    least = _LEAST_SHARE * max([1, *resident, *(max(site.history) for site in known)])
    known.sort(key=lambda site: (not site.growing, -max(site.history)))
    visible = (site for site in known if max(site.history) >= least)
    bands: list[Band] = []
    tops = (0,) * len(times)
    for site in itertools.islice(visible, most_sites):
        tops = _raised(tops, site.history)
        bands.append(Band("site", describe(site.frame), tops))
    if max(heap.import_history, default=0) >= least:
        tops = _raised(tops, heap.import_history)
        bands.append(Band("imports", "imports", tops))
    # These two are totals, of which the bands so far are a part.
    for band in (
        Band("heap", "other lines" if bands else "the heap", heap.live_history),
        Band("outside", "outside the heap, or briefly live", resident),
    ):
        if any(total - top >= least for total, top in zip(band.tops, tops, strict=False)):
            tops = tuple(map(max, tops, band.tops))
            bands.append(band._replace(tops=tops))
    if not bands:
        return None
    is_near = (heap.limit_bytes or 0) <= _FARTHEST_LIMIT * max(*tops, *resident)
    return Timeline(times, tuple(bands), resident, heap.limit_bytes if is_near else None)
