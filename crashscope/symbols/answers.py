"""The cache's record of the addresses that were looked up in one module."""

from collections.abc import Iterable, Mapping

from crashscope.symbols import cache
from crashscope.symbols.model import Frames, SourceFrame


def load(key: str, addresses: Iterable[int]) -> dict[int, Frames]:
    """The stored frames for those of the addresses that have some."""
    stored = dict(cache.load("answers", key) or ())
    return {
        address: tuple(map(SourceFrame._make, stored[address]))
        for address in stored.keys() & addresses
    }


def add(key: str, answers: Mapping[int, Frames], limit: int) -> None:
    """Adds to what is stored by now, and drops the oldest beyond `limit`."""
    stored = {**dict(cache.load("answers", key) or ()), **answers}
    cache.store("answers", key, list(stored.items())[-limit:])
