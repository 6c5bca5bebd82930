"""The JSON report follows its published schema, and the package exports the report's types."""

import json
import re
import sys
from importlib.resources import files
from typing import get_args

import jsonschema
import pytest
from hypothesis import assume, given, settings

import crashscope
from crashscope.pipeline import Pipeline
from crashscope.report.json import render
from tests import support
from tests.analysis.crashing import Crasher
from tests.dump.samples import FULL, dump_of, mangled_dumps, read
from tests.released.files import DUMPS, SOURCES, STORE

SCHEMA = json.loads((files("crashscope.report") / "report.schema.json").read_text())
MANUAL = "".join((support.ROOT / "docs" / name).read_text() for name in ("reports.md", "json.md"))


def closed(schema):
    """The published schema allows later fields. Here, one that it does not list is an error."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    return copy | {"additionalProperties": False} if "properties" in schema else copy


VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


def validated(report):
    document = json.loads(render(report))
    VALIDATOR.validate(document)
    return document


def test_the_schema_is_valid_and_refuses_a_changed_report():
    VALIDATOR.check_schema(SCHEMA)
    document = validated(crashscope.symbolize(DUMPS / "null.txt"))
    assert not VALIDATOR.is_valid(document | {"new": 1})
    del document["threads"][0]["frames"][0]["owner"]
    assert not VALIDATOR.is_valid(document)


@pytest.mark.parametrize("symbols", [[STORE], []], ids=["symbols", "none"])
@pytest.mark.parametrize("path", sorted(DUMPS.iterdir()), ids=lambda path: path.stem)
def test_reports_of_released_dumps(path, symbols):
    report = crashscope.symbolize(path, symbols=symbols, sources=[SOURCES])
    assert validated(report)["signature"] == report.signature


def test_report_of_a_new_dump_with_recursion(tmp_path):
    report = Crasher(tmp_path).c("int main(void) { return main() + 1; }", "-O0")
    assert any(frame["cycle"] for frame in validated(report)["threads"][0]["frames"])


@pytest.mark.parametrize("text", [FULL, dump_of()], ids=["every record", "no record"])
def test_reports_of_made_up_dumps(text):
    assert validated(Pipeline().report(read(text)[0]))["complete"]


@settings(max_examples=40)
@given(mangled_dumps(FULL))
def test_reports_of_damaged_dumps(text):
    try:
        dump = read(text)[0]
    except crashscope.CrashscopeError:
        assume(False)
    assert validated(Pipeline().report(dump))["kind"] == dump.kind


def test_the_schema_and_the_manual_list_every_cause_and_kind():
    causes, kinds = set(get_args(crashscope.Cause)), set(get_args(crashscope.FindingKind))
    assert set(SCHEMA["$defs"]["diagnosis"]["properties"]["cause"]["enum"]) == causes
    assert set(SCHEMA["$defs"]["finding"]["properties"]["kind"]["enum"]) == kinds
    table = MANUAL.partition("| Cause | Rests on |")[2].partition("\n\n")[0]
    assert {"unknown", *re.findall(r"^\| `([\w-]+)`", table, re.M)} == causes


def test_the_types_in_the_manual_are_exported():
    names = re.findall(
        r"`([A-Z]\w+)`", MANUAL.partition("For type annotations")[2].split("\n\n")[0]
    )
    assert all(hasattr(crashscope, name) for name in names)
    assert "Report" in names
    assert type(crashscope.symbolize(DUMPS / "null.txt")) is crashscope.Report
    assert not hasattr(crashscope, "Pipeline")


def test_types_are_imported_on_first_use_and_need_only_the_standard_library():
    script = """
import sys
from crashscope import *
assert not {"typing", "crashscope.analysis"} & set(sys.modules)
from crashscope import Dump, LeakCheck, Report, SourceLine
"""
    done = support.run([sys.executable, "-S", "-c", script])
    assert done.returncode == 0, done.stderr
