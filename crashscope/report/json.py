"""The report for scripts. docs/reports.md has the schema."""

import json
from collections.abc import Mapping
from typing import Any

from crashscope.analysis.model import Report

# Written in hexadecimal, as text: many readers of JSON round numbers above 2**53.
_ADDRESSES = frozenset({"address", "offset", "start", "end", "bias"})
_FROM_DUMP = (
    "kind",
    "process",
    "signal",
    "exception",
    "abort_message",
    "python",
    "system",
    "annotations",
    "distributions",
    "modules",
    "other_modules",
)


def plain(value: Any, key: str = "") -> Any:
    """Any part of a report as dictionaries and lists."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return hex(value) if key in _ADDRESSES else value
    if hasattr(value, "_fields"):
        return {name: plain(item, name) for name, item in zip(value._fields, value, strict=True)}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    return value


def render(report: Report) -> str:
    dump = report.dump
    document = {name: plain(part) for name, part in report._asdict().items() if name != "dump"}
    document |= {name: plain(getattr(dump, name)) for name in _FROM_DUMP}
    document["registers"] = {name: plain(word, "address") for name, word in dump.registers.items()}
    return json.dumps(document, indent=2) + "\n"
