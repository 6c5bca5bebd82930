"""Crash handler, call-stack symbolizer and heap monitor.

A watched program imports this, so it loads the standard library only, and little of that.
PYTEST_DONT_REWRITE: programs import it before they start pytest, which would warn of that.
"""

import os

from crashscope.errors import CrashscopeError
from crashscope.runtime import DEFAULT_PATH, annotate, heartbeat, install, uninstall, write_dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from crashscope.analysis.model import Report
    from crashscope.leaks import LeakCheck
    from crashscope.runtime import StrPath

__all__ = [
    "CrashscopeError",
    "annotate",
    "dumps",
    "heartbeat",
    "install",
    "leak_check",
    "symbolize",
    "uninstall",
    "write_dump",
]


def _paths(given: "Iterable[StrPath]") -> "list[Path]":
    from pathlib import Path

    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def dumps(path: "StrPath" = DEFAULT_PATH) -> "list[Path]":
    """The dumps that `install(path)` left in this and earlier runs, newest first."""
    from crashscope.dump import files

    return files.dumps(path)


def leak_check(
    *, symbols: "Iterable[StrPath]" = (), suppressions: "Iterable[StrPath]" = ()
) -> "LeakCheck":
    """Finds what any thread allocates inside a `with` block and loses there.

    That includes Python objects whose reference count an extension has leaked. It works at any
    heap level and with nothing installed. `suppressions` names files in LeakSanitizer's format.
    """
    from crashscope.leaks import LeakCheck

    return LeakCheck(_paths(symbols), _paths(suppressions))


def symbolize(
    dump: "StrPath",
    *,
    symbols: "Iterable[StrPath]" = (),
    sources: "Iterable[StrPath]" = (),
    suppressions: "Iterable[StrPath]" = (),
) -> "Report":
    """Reads a dump and returns its report.

    `symbols` names files, folders or wheels with debug information; `sources` names source trees
    that have moved. Raises CrashscopeError if the file holds no dump that this version can read.
    """
    from pathlib import Path

    from crashscope.dump.reader import read_dump
    from crashscope.pipeline import Pipeline

    pipeline = Pipeline(_paths(symbols), _paths(sources), _paths(suppressions))
    return pipeline.report(read_dump(Path(dump)))
