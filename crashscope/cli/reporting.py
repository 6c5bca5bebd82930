"""The options that say what a report is made from and where it goes, and the writing of it."""

import functools
import importlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from crashscope.analysis.model import Report
from crashscope.cli.options import suppressions_option, symbols_option
from crashscope.cli.streams import STANDARD, wants_colour, write_result
from crashscope.dump.model import Dump
from crashscope.dump.reader import Dumps
from crashscope.pipeline import Pipeline

FORMATS = ("text", "json", "markdown", "html", "sentry", "pprof", "sarif", "suppressions")
# All reports together make one document of these.
_JOINED_FORMATS = ("sarif", "suppressions")
_FORMAT_OF_SUFFIX = {
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".pprof": "pprof",
    ".sarif": "sarif",
    ".supp": "suppressions",
}
_OPTIONS = (
    click.option(
        "--format",
        "format_name",
        type=click.Choice(FORMATS),
        help="By default text, or what the name of the output file implies.",
    ),
    symbols_option,
    suppressions_option,
    click.option(
        "--source",
        "sources",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A source tree to quote from. May be repeated.",
    ),
    click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the report to this file.",
    ),
    click.option(
        "-v",
        "--verbose",
        is_flag=True,
        help="Also show folded frames, registers, the stacks of allocations, and packages.",
    ),
    click.option("--all-threads", is_flag=True, help="Show the stack of every thread."),
)


class Reporting(NamedTuple):
    format_name: str
    symbols: tuple[Path, ...]
    suppressions: tuple[Path, ...]
    sources: tuple[Path, ...]
    output: Path | None
    verbose: bool
    all_threads: bool

    @property
    def holds_several(self) -> bool:
        return self.format_name in ("text", "json", *_JOINED_FORMATS)

    def write(self, dumps: Dumps | Sequence[Dump], source: Path) -> None:
        pipeline = Pipeline(self.symbols, self.sources, self.suppressions, may_fork=True)
        self.write_reports(map(pipeline.report, dumps), len(dumps), source)

    def write_reports(self, reports: Iterable[Report], total: int, source: Path) -> None:
        """`source` is where the dumps came from, which the report must not overwrite."""
        if self.format_name == "pprof" and not self.output and os.isatty(1):
            raise click.UsageError("a pprof profile is binary; give a file, as in -o heap.pprof")
        # The other formats hold everything.
        detail = {"verbose": self.verbose, "all_threads": self.all_threads}
        styled = {**detail, "colour": not self.output and wants_colour()}
        options = {"text": styled, "markdown": detail}.get(self.format_name, {})
        pieces = rendered(reports, total, self.format_name, options)
        if self.output:
            from crashscope.cli.output import check_overwrite, write_file

            inputs = self.symbols + self.suppressions
            check_overwrite(self.output, 0 if source == STANDARD else source, inputs)
            write_file(pieces, self.output)
        else:
            write_result(pieces)


def implied_format(output: Path | None) -> str:
    return _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "text")


def reporting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which gets them as one argument, `reporting`."""

    @functools.wraps(command)
    def with_reporting(**arguments: Any) -> None:
        given = Reporting(*map(arguments.pop, Reporting._fields))
        output = None if given.output == STANDARD else given.output
        reporting = given._replace(
            output=output, format_name=given.format_name or implied_format(output)
        )
        command(reporting=reporting, **arguments)

    decorated: Callable[..., None] = with_reporting
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def rendered(
    reports: Iterable[Report], total: int, format_name: str, options: dict[str, bool]
) -> Iterator[str | bytes]:
    renderer = importlib.import_module(f"crashscope.report.{format_name}")
    if format_name in _JOINED_FORMATS:
        yield renderer.render_all(reports)
        return
    for number, report in enumerate(reports, 1):
        if format_name == "json":
            yield from renderer.pieces(report, one_line=total > 1)
            continue
        if format_name == "pprof":
            yield renderer.render(report)
            continue
        if total > 1:
            yield "\n" * (number > 1) + f"=== Dump {number} of {total} ===\n\n"
        yield renderer.render(report, **options).removesuffix("\n") + "\n"
