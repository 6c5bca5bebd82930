"""`crashscope triage`: many dumps, grouped by bug."""

import io
import json
import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from crashscope.analysis.wording import count
from crashscope.cli.options import (
    INPUT_PATH,
    suppressions_option,
    symbols_option,
    text_or_json_option,
)
from crashscope.cli.streams import STANDARD, standard_input, tell, wants_colour, write_result
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report.facts import utc
from crashscope.report.text_stack import Pen
from crashscope.triage import Group, Triage

_VERSIONS_SHOWN = 4
_FILES_NAMED = 5


@click.command()
@click.argument("paths", nargs=-1, required=True, type=INPUT_PATH)
@text_or_json_option
@symbols_option
@suppressions_option
def command(
    paths: tuple[Path, ...],
    format_name: str,
    symbols: tuple[Path, ...],
    suppressions: tuple[Path, ...],
) -> None:
    """Group many dumps by bug, the commonest first.

    Each of PATHS is a dump, a log that holds dumps, a folder to search, or `-` for standard input.
    """
    triage = Triage(Pipeline(symbols, suppressions=suppressions))
    files = triage.files_in(paths)
    with click.progressbar(
        files,
        label="Reading dumps",
        file=sys.stderr or io.StringIO(),
        hidden=not os.isatty(2),
        show_pos=True,
        update_min_steps=max(1, len(files) // 200),
    ) as progress:
        for path in progress:
            triage.add(standard_input() if path == STANDARD else path)
    for _, message in triage.errors:
        tell(f"Skipped: {message}")
    if not triage.groups():
        raise CrashscopeError(f"found no dump that can be read in {count(len(files), 'file')}")
    if format_name == "json":
        write_result([json.dumps(_document(triage), indent=2), "\n"])
    else:
        write_result(f"{line}\n" for line in _lines(triage, Pen(colour=wants_colour())))


def _document(triage: Triage) -> dict[str, Any]:
    return {
        "groups": [
            {
                "signature": group.bug.signature,
                "count": len(group.dumps),
                "cause": group.bug.cause,
                "title": group.bug.title,
                "first_seen": utc(min(group.times)) if group.times else None,
                "last_seen": utc(max(group.times)) if group.times else None,
                "versions": group.versions,
                "example": str(group.example),
                "example_index": group.example_index,
                "dumps": list(map(str, group.dumps)),
            }
            for group in triage.groups()
        ],
        "errors": [{"path": str(path), "message": message} for path, message in triage.errors],
        "without_dump": list(map(str, triage.without_dump)),
    }


def _lines(triage: Triage, pen: Pen) -> Iterator[str]:
    groups = triage.groups()
    total = sum(len(group.dumps) for group in groups)
    yield pen(f"{count(total, 'dump')} in {count(len(groups), 'group')}", bold=True)
    width = len(f"{len(groups[0].dumps):,}")
    for group in groups:
        yield ""
        yield pen(f"{len(group.dumps):>{width},}  {group.bug.title}", bold=True)
        for label, value in _facts(group):
            yield " " * (width + 2) + pen(f"{label:<11}", dim=True) + pen(value)
    if others := triage.without_dump:
        names = ", ".join(map(str, others[:_FILES_NAMED])) + ", ..." * (len(others) > _FILES_NAMED)
        yield ""
        yield pen(f"{count(len(others), 'file')} with no dump: {names}", dim=True)


def _facts(group: Group) -> Iterator[tuple[str, str]]:
    yield "signature", group.bug.signature
    if group.times:
        yield "seen", " to ".join(dict.fromkeys([utc(min(group.times)), utc(max(group.times))]))
    if group.versions:
        listed = "; ".join(f"{name} {_version_counts(n)}" for name, n in group.versions.items())
        yield "versions", listed.removeprefix("version ")  # the annotation of that name comes first
    index = f" --index {group.example_index}" if group.example_index else ""
    yield "example", f"crashscope symbolize {shlex.quote(str(group.example))}{index}"


def _version_counts(versions: Counter[str]) -> str:
    shown = [f"{version} ({times:,})" for version, times in versions.most_common(_VERSIONS_SHOWN)]
    rest = len(versions) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
