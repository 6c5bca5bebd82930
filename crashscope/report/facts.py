"""The facts about the environment that a maintainer asks for, and helpers that make a report safe
to pass on.
"""

import os
import re
from collections.abc import Callable
from datetime import datetime, timezone
from functools import cache

from crashscope.analysis.model import Finding, FindingKind, Frames, Report
from crashscope.dump.model import Dump
from crashscope.dump.scan import HEADER
from crashscope.report.plain import printable
from crashscope.symbols.files.safe import invokers_home

LOST: tuple[FindingKind, ...] = (
    "leak",
    "indirect-leak",
)  # the kinds of finding whose bytes count as leaked


def utc(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def environment(report: Report) -> list[tuple[str, str]]:
    """The rows of the report's environment section, without those that the dump lacks."""
    dump, blame = report.dump, report.blame
    process, system, python = dump.process, dump.system, dump.python
    kernel = f"{process.os} {system.get('kernel', '')}".strip()
    uptime = process.uptime_ms
    facts = {
        "Package": blame and blame.distribution and f"{blame.distribution} {blame.version}",
        "Program": process.program,
        "Python": python and python.version + " free-threaded" * python.free_threaded,
        "System": _joined(system.get("distribution"), kernel, system.get("libc")),
        "CPU": _joined(process.arch, system.get("cpu")),
        "Time": _joined(
            None if process.time is None else utc(process.time),
            None if uptime is None else f"after {uptime / 1000:,.1f} s",
        ),
        "crashscope": _joined(system.get("crashscope"), f"heap level {process.heap}"),
        "Signature": report.signature,
    }
    return [(label, value) for label, value in facts.items() if value]


def packages(dump: Dump) -> list[str]:
    return sorted({f"{each.name}=={each.version}" for each in dump.distributions}, key=str.lower)


def with_stacks(finding: Finding, change: Callable[[Frames], Frames]) -> Finding:
    return finding._replace(
        allocated=change(finding.allocated),
        freed=change(finding.freed),
        misused=change(finding.misused),
    )


def without_home(text: str) -> str:
    """Writes the home folder as `~`, as a dump does.

    Debug information and notes name local files, which would give away the user's name.
    """
    for mark, folder in (("~", os.path.expanduser("~")), ("~user", invokers_home())):
        for home in _spellings(folder) if folder else ():
            if home in text:
                text = re.sub(rf"(?<![\w/.-]){re.escape(home)}(?![\w-])", mark, text)
    return text


@cache
def _spellings(folder: str) -> list[str]:
    """The folder as it is named and with links resolved, since a compiler may record either.

    The longer comes first, because it may contain the other.
    """
    paths = {path.rstrip("/\\") for path in (folder, os.path.realpath(folder))}
    return sorted(filter(None, paths), key=len, reverse=True)


def shareable(text: str) -> str:
    """Prepares text that will stand beside the raw dump in a file for other people.

    That file may be read as a dump again, so a look-alike hyphen keeps any message from passing for
    the header of a second dump.
    """
    return printable(without_home(text)).replace(
        f"{HEADER} ", HEADER.replace("-", "\N{HYPHEN}") + " "
    )
