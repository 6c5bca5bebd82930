"""Sets a job beside its peer, round by round, and judges the ratio against a target."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# A cost of n log n, as of a sort, has a ratio of 1.33 from 1,000 items to 10,000.
GROWTH_ALLOWED = 1.4
LEAST_NOISE, LEAST_NOISE_MS = 0.02, 0.1

most_rounds: int | None = None  # set by --rounds, for a quick trial


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` have a figure for each round. A single one stands for every round."""

    label: str
    ours: Sequence[float]
    peer: str
    theirs: Sequence[float]
    unit: str
    target: float | None = None  # the largest ratio that meets it
    table: str | None = None  # if not that of its job's module

    @property
    def ratios(self) -> list[float]:
        theirs = [*self.theirs] * len(self.ours) if len(self.theirs) == 1 else self.theirs
        # A peer's figure that noise has brought to nothing must not pass for a good ratio.
        return [a / b if b > 0 else math.inf for a, b in zip(self.ours, theirs, strict=True)]

    @property
    def ratio(self) -> float:
        """The two runs of a round meet much the same load, so it cancels in their ratio."""
        return statistics.median(self.ratios)

    @property
    def uncertainty(self) -> float | None:
        """Half of the median's 95% interval, as the notch of a box plot gives it."""
        if len(self.ours) < 5:
            return None
        lower, _, upper = statistics.quantiles(self.ratios, method="inclusive")
        return 1.58 * (upper - lower) / math.sqrt(len(self.ours))

    @property
    def is_missed(self) -> bool:
        return self.target is not None and not self.ratio <= self.target


Job = Callable[[], Iterator[Row]]


def in_turn(*runs: Callable[[], T], rounds: int, warm_up: bool = True) -> list[list[T]]:
    """The results of each run. Every other round goes backwards, so that none is always first."""
    if warm_up:
        for each in runs:
            each()
    results: list[list[T]] = [[] for _ in runs]
    turns = list(zip(runs, results, strict=True))
    for _ in range(min(rounds, most_rounds or rounds)):
        for each, found in turns:
            found.append(each())
        turns.reverse()
    return results


def growth_sizes(usual_size: int) -> tuple[int, int, int]:
    """A trivial size, and then the usual size and ten times that on top of it."""
    return 1, 1 + usual_size, 1 + 10 * usual_size


def growth_row(label: str, costs: Sequence[Sequence[float]], usual_size: int) -> Row:
    """Compares the work beyond start-up, given the costs at the sizes of `growth_sizes`.

    The ratio is 1 for a linear cost and 10 for a quadratic one. Noise only ever adds to a cost, so
    the least of each counts, and how far the next is above it tells the noise.
    """
    trivial, usual, large = (sorted(each) for each in costs)
    gaps = [each[1] - each[0] for each in (trivial, usual) if each[1:]]
    noise = max(*gaps, LEAST_NOISE * usual[0], LEAST_NOISE_MS)
    work = max(usual[0] - trivial[0], noise)
    peer = f"10 times {usual_size:,}" + (", which is within noise" if work == noise else "")
    target = round(GROWTH_ALLOWED + noise / work, 2)
    return Row(label, [large[0] - trivial[0]], peer, [10 * work], "ms", target)


def beyond(figures: Sequence[float], base: Sequence[float]) -> list[float]:
    """What each round adds to the base's figure of the same round."""
    return [figure - less for figure, less in zip(figures, base, strict=True)]
