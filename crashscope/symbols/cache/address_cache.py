"""Caches the frames at the addresses that were looked up in one module, as one entry."""

from collections.abc import Iterable, Mapping

from crashscope.symbols.cache import results
from crashscope.symbols.model import SourceFrame, SourceFrames


def load(key: str, addresses: Iterable[int]) -> dict[int, SourceFrames]:
    """The stored frames for those of the addresses that have some."""
    stored = dict(results.load("answers", key) or ())
    return {
        address: tuple(map(SourceFrame._make, stored[address]))
        for address in stored.keys() & addresses
    }


def add(key: str, limit: int, answers: Mapping[int, SourceFrames]) -> None:
    """Keeps the newest `limit` addresses, among them any that another process has added."""
    stored = {**dict(results.load("answers", key) or ()), **answers}
    results.store("answers", key, list(stored.items())[-limit:])
