"""`crashscope dump`: the dump of a running process or of a core file, and its report."""

import os
import sys
from pathlib import Path

import click

from crashscope.cli.reporting import Reporting, reporting_options
from crashscope.cli.streams import STANDARD, standard_input, tell
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.library import DEFAULT_PATH


@click.command(short_help="Dump a running process or a core file, and report it.")
@click.argument("subject", metavar="PID|CORE")
@click.option("--children", is_flag=True, help="Also dump every descendant of the process.")
@reporting_options
def command(subject: str, children: bool, reporting: Reporting) -> None:
    """Dump a running process, or turn a core file into a dump that is safe to post.

    The process need not have crashscope in it, and goes on unharmed. The dump is written to the
    current folder, and its report is printed. CORE may be compressed; `-` is standard input.
    """
    if sys.platform != "linux":
        raise CrashscopeError("`crashscope dump` works only on Linux")
    if subject.isascii() and subject.isdigit():
        _report_processes(int(subject), children, reporting)
        return
    if children:
        raise click.UsageError("--children needs a process ID")
    from crashscope.outside.core import dump_core

    path = Path(subject)
    text = dump_core(standard_input() if path == STANDARD else path, reporting.symbols)
    _save(text, subject)
    reporting.write(Dumps.of_text(text), path)


def _report_processes(pid: int, children: bool, reporting: Reporting) -> None:
    from crashscope.cli.processes import reports_of

    reports = reports_of(pid, children, reporting)
    paths = [_save(report.dump.text, f"process {each}") for each, report in reports.items()]
    if len(reports) > 1 and not reporting.holds_several:
        pid = next(iter(reports))
        tell(f"A {reporting.format_name} report holds one process. This is that of {pid}.")
        reports = {pid: reports[pid]}
    reporting.write_reports(reports.values(), len(reports), paths[0])


def _save(text: str, subject: str) -> Path:
    try:
        path = _create(Path(DEFAULT_PATH), text)
    except OSError:  # the folder is often another user's, or read-only
        import tempfile

        path = _create(Path(tempfile.gettempdir(), DEFAULT_PATH), text)
    tell(f"The dump of {'the input' if subject == '-' else subject} is in {path}")
    return path


def _create(first: Path, text: str) -> Path:
    """Like the library, it overwrites nothing, and lets only the owner read the file."""
    path, number = first, 0
    while True:
        try:
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)
            return path
        except FileExistsError:
            number += 1
            path = first.with_stem(f"{first.stem}.{number}")
