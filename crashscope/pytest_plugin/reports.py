"""Reports as a test run shows them. Imported only when there is something to report."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from crashscope.analysis.model import Finding, Frames
from crashscope.dump.model import Dump
from crashscope.pipeline import Pipeline
from crashscope.report.finding_text import finding_lines
from crashscope.report.plain import printable
from crashscope.report.text import render
from crashscope.report.text_stack import Pen

_PLUGGY = re.compile(r"[/\\]pluggy[/\\]")
_PYTEST = re.compile(r"[/\\](_pytest|crashscope[/\\]pytest_plugin)[/\\]")


def without_pytest(frames: Frames) -> Frames:
    """Ends a stack at the test or fixture, as pytest's own tracebacks do."""
    hook = next((n for n, frame in enumerate(frames) if _PLUGGY.search(frame.file or "")), None)
    own = [
        n
        for n, frame in enumerate(frames[:hook])
        if frame.language == "python" and not _PYTEST.search(frame.file or "")
    ]
    return frames[: own[-1] + 1] if own and hook else frames


def describe_findings(findings: Sequence[Finding]) -> str:
    return "\n".join(finding_lines([f.with_stacks(without_pytest) for f in findings], Pen()))


def describe_crash(path: Path, dump: Dump, colour: bool = False) -> str:
    notes = dump.annotations
    test, phase = notes.get("pytest_test"), notes.get("pytest_phase")
    place = f"in {test} ({phase})" if test else f"during pytest's {phase}"
    others = {key: value for key, value in notes.items() if not key.startswith("pytest_")}
    report = Pipeline().report(dump._replace(annotations=others))
    threads = tuple(each._replace(frames=without_pytest(each.frames)) for each in report.threads)
    event = "crashed" if dump.kind == "crash" else "ran out of time"
    return "\n".join(
        [
            printable(f"Process {dump.process.pid} {event} {place}") + "\n",
            render(report._replace(threads=threads), colour=colour),
            printable(f"Read it again: crashscope symbolize {shlex.quote(str(path))}"),
        ]
    )
