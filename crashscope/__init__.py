"""Crash handler, call-stack symbolizer and heap monitor.

A watched program imports this, so it loads the standard library only, and little of that.
PYTEST_DONT_REWRITE: programs import it before they start pytest, which would warn of that.
"""

import os

from crashscope.deadlines import deadline
from crashscope.errors import CrashscopeError
from crashscope.runtime import DEFAULT_PATH, annotate, heartbeat, install, uninstall, write_dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from crashscope.analysis.model import Allocation as Allocation
    from crashscope.analysis.model import Blame as Blame
    from crashscope.analysis.model import Cause as Cause
    from crashscope.analysis.model import Certainty as Certainty
    from crashscope.analysis.model import Cycle as Cycle
    from crashscope.analysis.model import Diagnosis as Diagnosis
    from crashscope.analysis.model import Finding as Finding
    from crashscope.analysis.model import FindingKind as FindingKind
    from crashscope.analysis.model import Frame as Frame
    from crashscope.analysis.model import Heap as Heap
    from crashscope.analysis.model import HeapSite as HeapSite
    from crashscope.analysis.model import HeapStack as HeapStack
    from crashscope.analysis.model import Report as Report
    from crashscope.analysis.model import Task as Task
    from crashscope.analysis.model import Thread as Thread
    from crashscope.analysis.model import Wait as Wait
    from crashscope.dump.model import Dump as Dump
    from crashscope.leaks import LeakCheck as LeakCheck
    from crashscope.runtime import StrPath
    from crashscope.symbols.model import SourceLine as SourceLine

__all__ = [
    "CrashscopeError",
    "annotate",
    "deadline",
    "dumps",
    "heartbeat",
    "install",
    "leak_check",
    "symbolize",
    "uninstall",
    "write_dump",
]


# The public types, by module. They are imported on first use, and left out of `__all__` so that
# `from crashscope import *` stays cheap and hides no name such as `threading.Thread`.
_TYPES = {
    "crashscope.analysis.model": (
        "Allocation",
        "Blame",
        "Cause",
        "Certainty",
        "Cycle",
        "Diagnosis",
        "Finding",
        "FindingKind",
        "Frame",
        "Heap",
        "HeapSite",
        "HeapStack",
        "Report",
        "Task",
        "Thread",
        "Wait",
    ),
    "crashscope.dump.model": ("Dump",),
    "crashscope.leaks": ("LeakCheck",),
    "crashscope.symbols.model": ("SourceLine",),
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _TYPES.items():
            if name in names:
                from importlib import import_module

                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
    heap level and with nothing installed. `suppressions` names files of leaks to leave out.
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
    """Reads a dump or a core file, and returns its report.

    `symbols` names files, folders or wheels with debug information; `sources` names source trees
    that have moved. Raises CrashscopeError if the file holds no dump that this version can read.
    """
    from pathlib import Path

    from crashscope.dump.files import or_its_snapshot
    from crashscope.outside import dumps_in
    from crashscope.pipeline import Pipeline

    symbol_paths = _paths(symbols)
    pipeline = Pipeline(symbol_paths, _paths(sources), _paths(suppressions))
    return pipeline.report(dumps_in(or_its_snapshot(Path(dump)), symbol_paths)[-1])
