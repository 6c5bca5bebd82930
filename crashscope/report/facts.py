"""What a maintainer asks a reporter for, and the care that a report needs to be passed on."""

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
    """Labels and values, without those that the dump lacks."""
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
    """Debug information and notes name local files, so the home folder is hidden as in a dump."""
    for mark, folder in (("~", os.path.expanduser("~")), ("~user", invokers_home())):
        for home in _spellings(folder) if folder else ():
            if home in text:
                text = re.sub(rf"(?<![\w/.-]){re.escape(home)}(?![\w-])", mark, text)
    return text


@cache
def _spellings(folder: str) -> list[str]:
    """A compiler records where links lead. The longer comes first, as it may hold the other."""
    paths = {path.rstrip("/\\") for path in (folder, os.path.realpath(folder))}
    return sorted(filter(None, paths), key=len, reverse=True)


def shareable(text: str) -> str:
    """Text to stand beside the raw dump in a file that others get.

    No message may pass for the start of a second dump when the file is read again.
    """
    return printable(without_home(text)).replace(
        f"{HEADER} ", HEADER.replace("-", "\N{HYPHEN}") + " "
    )
