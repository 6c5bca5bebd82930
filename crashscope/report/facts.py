"""The facts about the environment that a maintainer asks for."""

from datetime import datetime, timezone

from crashscope.analysis.model import Report
from crashscope.dump.model import Dump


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
