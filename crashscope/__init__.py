"""Crash handler, call-stack symbolizer and heap monitor.

A watched program imports this, so it loads the standard library only, and little of that.
PYTEST_DONT_REWRITE: programs import it before they start pytest, which would warn of that.
"""

from crashscope.errors import CrashscopeError
from crashscope.runtime import annotate, heartbeat, install, uninstall, write_dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from crashscope.analysis.model import Report
    from crashscope.runtime import StrPath

__all__ = [
    "CrashscopeError",
    "annotate",
    "dumps",
    "heartbeat",
    "install",
    "symbolize",
    "uninstall",
    "write_dump",
]


def dumps(path: "StrPath" = "core.txt") -> "list[Path]":
    """The dumps that `install(path)` left in this and earlier runs, newest first."""
    from crashscope.dump import files

    return files.dumps(path)


def symbolize(
    dump: "StrPath", *, symbols: "Iterable[StrPath]" = (), sources: "Iterable[StrPath]" = ()
) -> "Report":
    """Reads a dump and returns its report.

    `symbols` names files, folders or wheels with debug information; `sources` names source trees
    that have moved. Raises CrashscopeError if the file holds no dump that this version can read.
    """
    import os
    from pathlib import Path

    from crashscope.dump.reader import read_dump
    from crashscope.pipeline import Pipeline

    def paths(given: "Iterable[StrPath]") -> list[Path]:
        return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))

    return Pipeline(paths(symbols), paths(sources)).report(read_dump(Path(dump)))
