"""`crashscope run`: watch any dynamically linked program."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crashscope import library
from crashscope.cli.options import suppressions_option, symbols_option
from crashscope.cli.streams import wants_colour
from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable
from crashscope.runtime import DEFAULT_PATH

if TYPE_CHECKING:
    from crashscope.analysis.model import Report

HEAP_FAULT_STATUS = 23
NOT_EXECUTABLE_STATUS = 126
NOT_FOUND_STATUS = 127


def say(text: str) -> None:
    """If nobody reads standard error, we must still wait for the program and give its status."""
    try:
        click.echo(text, err=True)
    except OSError:
        sys.stderr = None  # or the last flush fails too, and sets the status


def warn(message: str) -> None:
    say(f"crashscope: {printable(message)}")


def print_report(
    dump: Path, symbols: Sequence[Path], suppressions: Sequence[Path], after_crash: bool
) -> "Report | None":
    import crashscope
    from crashscope.report import text

    try:
        report = crashscope.symbolize(dump, symbols=symbols, suppressions=suppressions)
    except CrashscopeError as error:
        warn(str(error))
        return None
    if after_crash and report.dump.kind == "heap" and not report.findings:
        return report  # it would only push the crash off the screen
    say(f"\n{text.render(report, colour=wants_colour(descriptor=2)).rstrip()}")
    return report


def has_heap_faults(report: "Report") -> bool:
    from crashscope.analysis.heap_model import WARNINGS

    return any(finding.kind not in WARNINGS for finding in report.findings)


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option(
    "--heap",
    type=click.Choice(library.HEAP_LEVELS),
    default="recent",
    show_default=True,
    help="What to record about allocations: track finds leaks, growth and bad frees; "
    "check also finds overflows and use after free.",
)
@click.option(
    "--dump",
    type=click.Path(allow_dash=True),
    default=DEFAULT_PATH,
    show_default=True,
    help="Where dumps go. An existing file is never overwritten; - is standard error.",
)
@click.option(
    "--hang-timeout",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="SECONDS",
    help="Dump every thread after this long without a heartbeat. The program goes on.",
)
@symbols_option
@suppressions_option
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    heap: str,
    dump: str,
    hang_timeout: float | None,
    symbols: tuple[Path, ...],
    suppressions: tuple[Path, ...],
    program: tuple[str, ...],
) -> None:
    """Run a program, and report its crashes, hangs and heap faults.

    The exit status is the program's: 128+N after signal N, and 23 if it exited with 0 but lost
    memory or misused the heap.
    """
    if library.ON_WINDOWS:
        raise CrashscopeError(
            "Windows cannot preload a library, so `run` is not available. Call "
            "crashscope.install() in Python or crashscope_install() in C and C++, and read the "
            "dump with `crashscope symbolize`."
        )
    from crashscope.launch import environment, preloading, process

    if not dump or dump.endswith("/") or os.path.isdir(dump):
        dump = os.path.join(dump, DEFAULT_PATH)
    with tempfile.TemporaryDirectory(prefix="crashscope-run-") as folder:
        journal = Path(folder, "journal")
        journal.touch()
        variables = environment.variables(dump, heap, hang_timeout, journal)
        if obstacle := preloading.obstacle(program[0]):
            warn(f"{obstacle.reason}, so crashscope cannot be preloaded and does not watch it")
            if obstacle.stops_the_program:
                variables = environment.inherited_variables()
        try:
            child = process.start(program, variables)
        except OSError as error:
            warn(f"cannot run {program[0]}: {error.strerror}")
            missing = isinstance(error, FileNotFoundError)
            sys.exit(NOT_FOUND_STATUS if missing else NOT_EXECUTABLE_STATUS)

        heap_faults = crashed = False
        for path in process.dumps_until_exit(child, journal):
            report = print_report(path, symbols, suppressions, crashed)
            if report and report.dump.process.pid == child.pid:
                heap_faults |= has_heap_faults(report)
                crashed |= report.dump.kind == "crash"
    sys.exit(process.exit_status(child) or (HEAP_FAULT_STATUS if heap_faults else 0))
