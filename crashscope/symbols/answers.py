"""The cache's record of the addresses that were looked up in one module."""

from collections.abc import Iterable, Mapping
from itertools import islice

from crashscope.symbols import cache
from crashscope.symbols.model import Frames, SourceFrame


def load(key: str, addresses: Iterable[int]) -> dict[int, Frames]:
    """The stored frames for those of the addresses that have some."""
    stored = cache.load("answers", key) or {}
    return {
        address: tuple(map(SourceFrame._make, frames))
        for address in (addresses if stored else ())
        if (frames := stored.get(f"{address:x}")) is not None
    }


def add(key: str, answers: Mapping[int, Frames], limit: int) -> None:
    """Adds to what is stored by now, and drops the oldest beyond `limit`."""
    stored = cache.load("answers", key) or {}
    stored |= {f"{address:x}": frames for address, frames in answers.items()}
    cache.store("answers", key, dict(islice(stored.items(), max(0, len(stored) - limit), None)))
