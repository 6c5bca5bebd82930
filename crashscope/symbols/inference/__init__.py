"""Names for the functions of stripped extension modules."""

from collections.abc import Iterable
from pathlib import Path


def infer_names(binary: Path, addresses: Iterable[int]) -> dict[int, str]:
    """The names that can be told for these file addresses."""
    return {}
