"""The report for scripts. docs/reports.md has the schema."""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from crashscope.analysis.model import Frame, Report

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


def render(report: Report) -> str:
    return "".join(pieces(report))


def pieces(report: Report, *, one_line: bool = False) -> Iterator[str]:
    """The text as it is made. Threads and allocations share stacks, so it can be vast."""
    dump = report.dump
    document = {name: part for name, part in report._asdict().items() if name != "dump"}
    document |= {name: getattr(dump, name) for name in _FROM_DUMP}
    document["registers"] = {name: _hexadecimal(word) for name, word in dump.registers.items()}
    yield from _pieces(document, "" if one_line else "\n")
    yield "\n"


def _hexadecimal(value: Any) -> Any:
    return hex(value) if isinstance(value, int) else value


def _pieces(value: Any, margin: str) -> Iterator[str]:
    """As `json.dumps` indents, but with a frame a line, each of which is encoded only once."""
    if isinstance(value, Frame):
        yield _frame(value)
    elif not value or not isinstance(value, tuple | list | Mapping):
        yield json.dumps(value)
    else:
        if hasattr(value, "_fields"):
            fields = zip(value._fields, value, strict=True)
            value = {key: _hexadecimal(item) if key in _ADDRESSES else item for key, item in fields}
        is_object = isinstance(value, Mapping)
        inner, before = margin and margin + "  ", "{" if is_object else "["
        for item in value:
            yield f"{before}{inner}{json.dumps(item)}: " if is_object else before + inner
            yield from _pieces(value[item] if is_object else item, inner)
            before = ","
        yield margin + ("}" if is_object else "]")


@functools.lru_cache(maxsize=4096)
def _frame(frame: Frame) -> str:
    fields = frame._asdict()
    fields["address"], fields["offset"] = _hexadecimal(frame.address), _hexadecimal(frame.offset)
    fields["source"] = [line._asdict() for line in frame.source]
    fields["cycle"] = frame.cycle and frame.cycle._asdict()
    return json.dumps(fields)
