"""`crashscope symbolize`: a dump in, a report out."""

import importlib
import io
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from crashscope.cli.output import wants_colour, write_result
from crashscope.dump.model import Dump
from crashscope.dump.reader import read_dumps
from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable

FORMATS = ("text", "json", "markdown", "html", "sentry")
_FORMAT_OF_SUFFIX = {".json": "json", ".md": "markdown", ".html": "html"}

symbols_option = click.option(
    "--symbols",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder with binaries or debug information. May be repeated.",
)
suppressions_option = click.option(
    "--suppressions",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of leaks to leave out, in LeakSanitizer's format. May be repeated.",
)


@click.command()
@click.argument("dump", required=False, type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    help="By default text, or what the name of the output file implies.",
)
@symbols_option
@suppressions_option
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A source tree to quote from. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report to this file.",
)
@click.option(
    "--index",
    type=click.IntRange(min=1),
    metavar="N",
    help="Of several dumps in one file, report only the Nth.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show the frames that are folded away.")
@click.option("--all-threads", is_flag=True, help="Show the stack of every thread.")
def command(
    dump: Path | None,
    format_name: str | None,
    symbols: tuple[Path, ...],
    suppressions: tuple[Path, ...],
    sources: tuple[Path, ...],
    output: Path | None,
    index: int | None,
    verbose: bool,
    all_threads: bool,
) -> None:
    """Turn a dump into a report.

    DUMP may be a dump, or a log, mail or issue that holds some; `-` is standard input. Without
    DUMP, reads what is piped in, or else the newest dump in the current folder.
    """
    from crashscope.pipeline import Pipeline

    output = None if output == Path("-") else output
    format_name = format_name or _FORMAT_OF_SUFFIX.get(output.suffix if output else "", "text")
    dumps = _chosen(_read(dump, output), index, format_name)
    pipeline = Pipeline(symbols, sources, suppressions)
    render = importlib.import_module(f"crashscope.report.{format_name}").render
    detail = {"verbose": verbose, "all_threads": all_threads}  # the other formats hold everything
    styled = {**detail, "colour": wants_colour(output)}
    options = {"text": styled, "markdown": detail}.get(format_name, {})
    reports = (render(pipeline.report(each), **options) for each in dumps)
    write_result(_joined(reports, len(dumps), format_name), output)


def _read(path: Path | None, output: Path | None) -> list[Dump]:
    if path == Path("-") or (path is None and _input_is_piped()):
        if sys.stdin is None:
            raise CrashscopeError("standard input is closed")
        return read_dumps(sys.stdin.buffer)
    if path is None or os.path.isdir(path):
        path = _newest_in(path or Path())
    dumps = read_dumps(path)
    if output is not None and os.path.exists(output) and output.samefile(path):
        raise CrashscopeError(f"the report would overwrite the dump {path}; choose another name")
    return dumps


def _input_is_piped() -> bool:
    """Scripts often give their commands an empty pipe, which does not count."""
    stream = sys.stdin and sys.stdin.buffer
    if not isinstance(stream, io.BufferedReader):
        return False
    mode = os.fstat(stream.fileno()).st_mode
    return (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and bool(stream.peek(1))


def _newest_in(folder: Path) -> Path:
    from crashscope.dump.files import dumps

    found = dumps(folder)
    if not found:
        raise CrashscopeError(f"there is no dump in {folder.absolute()}; name one, or pipe it in")
    newest = folder / found[0].name
    click.echo(f"Reading {printable(str(newest))}", err=True)
    return newest


def _chosen(dumps: list[Dump], index: int | None, format_name: str) -> list[Dump]:
    if index is not None:
        if index > len(dumps):
            raise CrashscopeError(f"there is no dump {index}: the input has only {len(dumps)}")
        return [dumps[index - 1]]
    if len(dumps) > 1 and format_name not in ("text", "json"):
        click.echo(
            f"The input has {len(dumps)} dumps, and {format_name} holds one. "
            "This is the last; --index N chooses another.",
            err=True,
        )
        return dumps[-1:]
    return dumps


def _joined(reports: Iterator[str], total: int, format_name: str) -> str:
    if total == 1:
        return next(reports)
    if format_name == "json":
        import json

        return "\n".join(json.dumps(json.loads(report)) for report in reports)
    return "\n\n".join(
        f"=== Dump {number} of {total} ===\n\n{report.rstrip()}"
        for number, report in enumerate(reports, 1)
    )
