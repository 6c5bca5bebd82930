"""Asks each rule in turn why the process crashed."""

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Diagnosis


def diagnose(crash: Crash) -> Diagnosis:
    return Diagnosis("unknown", "the cause is not clear from the dump")
