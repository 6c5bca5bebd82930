"""`crashscope symbolize`: a dump in, a report out."""

import importlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from crashscope.analysis.model import Report
from crashscope.cli.options import INPUT_PATH, suppressions_option, symbols_option
from crashscope.cli.streams import STANDARD, standard_input, tell, wants_colour, write_result
from crashscope.dump.model import Dump
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline

FORMATS = ("text", "json", "markdown", "html", "sentry")
_FORMAT_OF_SUFFIX = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}


@click.command()
@click.argument("paths", nargs=-1, type=INPUT_PATH, metavar="[DUMP]")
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
    paths: tuple[Path, ...],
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
    if len(paths) > 1:
        raise click.UsageError(
            "give one dump. A binary goes after --symbols, and `crashscope triage` reads many dumps"
        )
    output = None if output == STANDARD else output
    suffix = output.suffix.lower() if output else ""
    format_name = format_name or _FORMAT_OF_SUFFIX.get(suffix, "text")
    source = _source(paths[0] if paths else None)
    found = Dumps(standard_input() if source == STANDARD else source)
    dumps = _chosen(found, index, format_name)
    reports = map(Pipeline(symbols, sources, suppressions).report, dumps)
    detail = {"verbose": verbose, "all_threads": all_threads}  # the other formats hold everything
    styled = {**detail, "colour": not output and wants_colour()}
    options = {"text": styled, "markdown": detail}.get(format_name, {})
    pieces = _rendered(reports, len(dumps), format_name, options)
    if output:
        from crashscope.cli.output import check_overwrite, write_file

        check_overwrite(output, 0 if source == STANDARD else source, symbols + suppressions)
        write_file(pieces, output)
    else:
        write_result(pieces)


def _source(path: Path | None) -> Path:
    if path and (path == STANDARD or os.path.isfile(path)):
        return path
    from crashscope.dump import files

    if path and not os.path.isdir(path):
        if (snapshot := files.or_its_snapshot(path)) != path:
            tell(f"Reading {snapshot}")
        return snapshot
    folder = path or Path()
    found = files.dumps(folder, unreadable=True)
    if path is None and _input_is_given():
        if found:
            tell("Reading standard input; `crashscope symbolize .` takes the newest dump here.")
        if standard_input().peek(1):
            return STANDARD
    if not found:
        raise CrashscopeError(
            f"there is no dump in {path or 'this folder'}; name one, or - for standard input"
        )
    newest = folder / found[0].name
    tell(f"Reading {newest}")
    return newest


def _input_is_given() -> bool:
    """Whether standard input is a pipe or a file that was meant for this command.

    One that the whole login session shares is not: CI runners and remote shells leave theirs open
    and silent, and a shell may be reading its own script from there.
    """
    if sys.stdin is None or stat.S_ISCHR((ours := os.fstat(0)).st_mode):
        return False
    with suppress(OSError):
        if sys.platform == "linux" and (leader := os.getsid(0)) != os.getpid():
            return not os.path.samestat(ours, os.stat(f"/proc/{leader}/fd/0"))
    return True


def _chosen(dumps: Dumps, index: int | None, format_name: str) -> Dumps | list[Dump]:
    if index is not None:
        if index > len(dumps):
            raise CrashscopeError(f"there is no dump {index}: the input has only {len(dumps)}")
        return [dumps[index - 1]]
    if len(dumps) > 1 and format_name not in ("text", "json"):
        tell(
            f"The input has {len(dumps)} dumps, and {format_name} holds one. "
            "This is the last; --index N chooses another."
        )
        return [dumps[-1]]
    return dumps


def _rendered(
    reports: Iterator[Report], total: int, format_name: str, options: dict[str, bool]
) -> Iterator[str]:
    renderer = importlib.import_module(f"crashscope.report.{format_name}")
    for number, report in enumerate(reports, 1):
        if format_name == "json":
            yield from renderer.pieces(report, one_line=total > 1)
            continue
        if total > 1:
            yield "\n" * (number > 1) + f"=== Dump {number} of {total} ===\n\n"
        yield renderer.render(report, **options).removesuffix("\n") + "\n"
