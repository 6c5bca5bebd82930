"""Findings and the live heap, from the heap records of a dump."""

from collections.abc import Sequence

from crashscope.analysis.model import Diagnosis, Finding, FramesOf, Heap
from crashscope.dump.model import Dump


def findings(dump: Dump, frames_of: FramesOf) -> tuple[Finding, ...]:
    """Misuse, leaks and warnings, worst first."""
    return ()


def snapshot(dump: Dump, frames_of: FramesOf) -> Heap | None:
    """Live memory by site, if the heap was tracked."""
    return None


def misuse_diagnosis(dump: Dump, findings: Sequence[Finding]) -> Diagnosis | None:
    """The diagnosis, if misuse that the heap monitor caught is what killed the process."""
    return None
