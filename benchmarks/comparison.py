"""Sets a job beside its peer, round by round, and judges the ratio against a target."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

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


def beyond(figures: Sequence[float], base: Sequence[float]) -> list[float]:
    """What each round adds to the base's figure of the same round."""
    return [figure - less for figure, less in zip(figures, base, strict=True)]
