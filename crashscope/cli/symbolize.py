"""`crashscope symbolize`: a dump or a core file in, a report out."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

import click

from crashscope.cli.options import INPUT_PATH
from crashscope.cli.reporting import Reporting, reporting_options
from crashscope.cli.streams import STANDARD, standard_input, tell
from crashscope.dump.model import Dump
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.outside import dumps_in


@click.command()
@click.argument("paths", nargs=-1, type=INPUT_PATH, metavar="[DUMP]")
@reporting_options
@click.option(
    "--index",
    type=click.IntRange(min=1),
    metavar="N",
    help="Of several dumps in one file, report only the Nth.",
)
def command(paths: tuple[Path, ...], index: int | None, reporting: Reporting) -> None:
    """Turn a dump or a core file into a report.

    DUMP may be a dump, a core file, or a log, mail or issue that holds some dumps; `-` is standard
    input. Without DUMP, reads what is piped in, or else the newest dump in the current folder.
    """
    if len(paths) > 1:
        raise click.UsageError(
            "give one dump. A binary goes after --symbols, and `crashscope triage` reads many dumps"
        )
    source = _source(paths[0] if paths else None)
    found = dumps_in(standard_input() if source == STANDARD else source, reporting.symbols)
    reporting.write(_chosen(found, index, reporting), source)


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


def _chosen(dumps: Dumps, index: int | None, reporting: Reporting) -> Dumps | list[Dump]:
    if index is not None:
        if index > len(dumps):
            raise CrashscopeError(f"there is no dump {index}: the input has only {len(dumps)}")
        return [dumps[index - 1]]
    if len(dumps) > 1 and not reporting.holds_several:
        tell(
            f"The input has {len(dumps)} dumps, and {reporting.format_name} holds one. "
            "This is the last; --index N chooses another."
        )
        return [dumps[-1]]
    return dumps
