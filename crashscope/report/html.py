"""The report as one HTML file that needs no network. The page itself is in templates/."""

import base64
import hashlib
import re
from importlib.resources import files

import jinja2
from markupsafe import Markup

from crashscope.analysis import names, ownership, wording
from crashscope.analysis.heap_model import LOST, WARNINGS
from crashscope.analysis.model import Frame, Report
from crashscope.report import (
    breakdown,
    captions,
    charts,
    facts,
    finding_text,
    folding,
    heap_text,
    task_text,
    timeline_text,
)
from crashscope.report.redaction import shareable


def _asset(name: str) -> str:
    return (files("crashscope.report") / "templates" / name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    """Every value that a template prints passes through here, and is then escaped."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return shareable(str(value)) if is_text else value


def _sentence(text: str) -> Markup:
    """Sets what stands between backticks as code."""
    parts = enumerate(re.split("`([^`]+)`", shareable(text)))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in parts)


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        breakdown=breakdown,
        captions=captions,
        charts=charts,
        facts=facts,
        finding_text=finding_text,
        folding=folding,
        task_text=task_text,
        names=names,
        ownership=ownership,
        heap_text=heap_text,
        timeline_text=timeline_text,
        warning_kinds=WARNINGS,
    )
    environment.filters.update(
        size=wording.size, counted=wording.count, hex=hex, sentence=_sentence
    )
    environment.tests["frame"] = lambda row: isinstance(row, Frame)
    script = _asset("report.js")
    lost = [finding for finding in report.findings if finding.kind in LOST]
    return environment.get_template("report.html").render(
        report=report,
        dump=report.dump,
        leaked=charts.flame_graph(
            breakdown.Part(breakdown.path_of(each.allocated), each.bytes) for each in lost
        ),
        raw_dump=Markup.escape(report.dump.text),
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
