"""What a circumstance has to say."""

from collections.abc import Callable
from typing import NamedTuple

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Diagnosis
from crashscope.tables.libraries import Culprit


class Clue(NamedTuple):
    """A clue that names a culprit explains the crash, and its advice replaces all other."""

    evidence: str | None
    advice: tuple[str | None, ...] = ()
    culprit: Culprit | None = None
    summary: str | None = None  # takes the place of the rule's
    casts_doubt: bool = False  # it explains nothing, but the crashed code may well be innocent


Circumstance = Callable[[Crash, Diagnosis], Clue | None]
