"""What a rule for one kind of hang returns, for diagnosis.py to word."""

from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Certainty, Thread
from crashscope.analysis.rules.hang import graph


class Explanation(NamedTuple):
    summary: str
    advice: Sequence[str | None]
    evidence: Sequence[str | None] = ()  # beyond what the threads are doing
    threads: Sequence[Thread] | None = None  # those to describe, if not the usual ones
    certainty: Certainty = "certain"
    is_deadlock: bool = False
    is_lasting: bool = True  # false if a healthy program could be seen like this for a moment


def culprit(crash: Crash) -> Thread:
    """The thread at the end of the chain of waits that begins with the report's first thread.

    The two differ if the first has missed its deadline only because it waits for another.
    """
    return graph.chain(crash.threads, crash.thread)[-1]
