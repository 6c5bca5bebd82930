"""Runs a program with the library preloaded, so that the figures are the program's own.

`crashscope run` adds a fixed cost, and the time for its report. Those have rows of their own.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Command, FailureError, Result, Variables, run
from crashscope import library

BARE = "bare"
LEVELS = "recent", "track", "check", "strict"


@contextmanager
def preloading(level: str) -> Iterator[Variables]:
    """The variables for a level. One that tracks must leave a dump which names that level."""
    if level == BARE:
        yield {}
        return
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        dump = Path(folder, "core.txt")
        yield {
            "LD_PRELOAD": library.PATH,
            "CRASHSCOPE_DUMP": dump,
            "CRASHSCOPE_HEAP": level,
            # Otherwise it takes itself for a descendant, which does less at its exit.
            "CRASHSCOPE_RUNNER": "%p",
        }
        if level != "recent" and not (dump.exists() and f" heap={level} " in dump.read_text()):
            raise FailureError(f"the program left no dump of its heap at {level}")


def run_at(level: str, command: Command, sign: str) -> Result:
    with preloading(level) as variables:
        return run(command, sign, env=variables)
