"""What each kind of hang has to say for itself."""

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
    """With a deadline, the first thread may be one that only waits for it."""
    return graph.chain(crash.threads, crash.thread)[-1]
