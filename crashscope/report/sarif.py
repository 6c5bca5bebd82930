"""Reports as one SARIF 2.1.0 log, with which a CI service annotates the lines of a pull request."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote

from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap_model import WARNINGS
from crashscope.analysis.model import Frame, Frames, Report
from crashscope.analysis.names import basename, describe, label
from crashscope.report import finding_text
from crashscope.report.captions import bugs, headline

Object = dict[str, Any]

_MOST_FRAMES = 50


def _message(text: str) -> Object:
    """SARIF takes square brackets for a link, and braces for an argument."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}


def _artifact(file: str) -> Object:
    """A path that was relative in the build stays so. A dump writes the home folder as `~`."""
    if file.startswith("~/"):
        return {"uri": quote(file[2:], errors="replace"), "uriBaseId": "HOME"}
    if PureWindowsPath(file).drive.endswith(":"):
        file = "/" + PureWindowsPath(file).as_posix()
    scheme = "file://" * file.startswith("/")
    return {"uri": scheme + quote(str(PurePosixPath(file)), errors="replace")}


def _location(frame: Frame, text: str) -> Object:
    """A code scanning service refuses a location without a file, so the module stands in."""
    place: Object = {"artifactLocation": _artifact(frame.file or frame.module or "unknown")}
    if frame.file and frame.line:
        place["region"] = {"startLine": frame.line}
    return {"physicalLocation": place, "message": _message(text)}


def _stack(title: str, frames: Frames) -> Object:
    shown = [{"location": _location(frame, describe(frame))} for frame in frames[:_MOST_FRAMES]]
    return {"message": _message(title), "frames": shown}


def _result(rule: str, text: str, stacks: Mapping[str, Frames], report: Report) -> Object:
    """The user's line in the first stack that there is gets the annotation."""
    sites = Sites(report.dump)
    lines = {title: sites.site(frames) for title, frames in stacks.items() if frames}
    program = Frame("native", None, None, None, basename(report.dump.process.program))
    locations = [_location(line, title) for title, line in lines.items()]
    first, *others = locations or [_location(program, rule)]
    names = "\n".join([rule, *map(label, lines.values())]).encode(errors="replace")
    return {
        "ruleId": rule,
        "level": "warning" if rule in WARNINGS else "error",
        "message": _message(text),
        "locations": [first],
        "relatedLocations": [{"id": number, **each} for number, each in enumerate(others, 1)],
        "stacks": [_stack(title, frames) for title, frames in stacks.items() if frames],
        "partialFingerprints": {"functions/v1": f"{zlib.crc32(names):08x}"},
    }


def _results(report: Report) -> Iterator[Object]:
    running = report.threads[0].frames if report.threads else ()
    if report.diagnosis and not any(finding.fatal for finding in report.findings):
        text = " ".join([f"{headline(report)}.", *report.diagnosis.advice])
        blamed = (report.blame.frame,) if report.blame else ()
        yield _result(report.diagnosis.cause, text, {"Stack": running or blamed}, report)
    for finding in bugs(report.findings):
        stacks = {"Used": finding.misused} if finding.fatal else {}
        stacks |= {title: getattr(finding, event) for event, title in finding_text.events(finding)}
        yield _result(finding.kind, f"{finding.kind}: {finding.summary}", stacks, report)


def render_all(reports: Iterable[Report]) -> str:
    results: list[Object] = []
    unchecked: list[str] = []
    for report in reports:
        results += _results(report)
        unchecked += report.unchecked
    rules = [
        {"id": rule, "shortDescription": {"text": rule.replace("-", " ").capitalize()}}
        for rule in sorted({result["ruleId"] for result in results})
    ]
    notes = [{"level": "warning", "message": _message(f"Not checked: {s}")} for s in unchecked]
    run = {
        "tool": {
            "driver": {"name": "crashscope", "version": version("crashscope"), "rules": rules}
        },
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
