"""`crashscope run`: watch any dynamically linked program."""

import atexit
import mmap
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from crashscope import library
from crashscope.background import Background
from crashscope.cli.options import suppressions_option, symbols_option
from crashscope.cli.streams import wants_colour
from crashscope.errors import CrashscopeError
from crashscope.library import DEFAULT_PATH
from crashscope.packages import package_list
from crashscope.report.plain import printable
from crashscope.runtime import make_folder_for
from crashscope.sizes import parse_size

HEAP_FAULT_STATUS = 23
NOT_EXECUTABLE_STATUS = 126
NOT_FOUND_STATUS = 127
# After these we exit with 128+N. To die of one would have the shell say that crashscope crashed.
CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS")
_LONGEST_TIMEOUT = 10**9
_UNTRACKED = ("off", "recent")
_FORMATS = ("text", "json", "markdown", "sarif", "suppressions")
_ALIGNMENTS = {"1": 1, "2": 2, "4": 4, "8": 8, "16": 16, "page": mmap.PAGESIZE}


def say(text: str) -> None:
    """If nobody reads standard error, we must still wait for the program and give its status."""
    try:
        click.echo(text, err=True)
    except OSError:
        sys.stderr = None  # or the last flush fails too, and sets the status


def warn(message: str) -> None:
    say(f"crashscope: {printable(message)}")


def become(program: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    from crashscope.launch import process, systemd

    status = NOT_EXECUTABLE_STATUS
    try:
        process.execute(program, systemd.readdressed(variables))
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            status = NOT_FOUND_STATUS
        warn(f"cannot run {program[0]}: {error.strerror}")
    finally:
        os._exit(status)  # the clean-up that is pending in this fork is the supervisor's


def _joined_packages(
    _context: click.Context, _option: click.Parameter, names: Sequence[str]
) -> str:
    try:
        return package_list(names)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(text)) <= _LONGEST_TIMEOUT:
            return seconds
    raise ValueError(f"{text!r} is not a number of seconds above 0 and up to {_LONGEST_TIMEOUT:,}")


def _check_level(heap: str, keep_going: bool, align: str | None) -> None:
    if align and heap != "strict":
        raise click.UsageError("--align needs --heap strict")
    if keep_going and heap in _UNTRACKED:
        raise click.UsageError("--keep-going needs --heap track, check or strict")


def _check_suppressions(paths: Sequence[Path]) -> None:
    """A bad file would otherwise cost the report, and with it the status that fails the run."""
    if paths:
        from crashscope.pipeline import Pipeline

        Pipeline(suppressions=paths)


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option(
    "--heap",
    type=click.Choice(library.HEAP_LEVELS),
    default="recent",
    show_default=True,
    help="What to record about allocations: track finds leaks, growth and bad frees; "
    "check also finds most overflows and uses after free; strict guards every block.",
)
@click.option(
    "--keep-going",
    is_flag=True,
    help="Carry on after misuse of the heap where that is possible, and report each bug once.",
)
@click.option(
    "--align",
    type=click.Choice(list(_ALIGNMENTS)),
    help="At strict, the least alignment of any block. 16 is what malloc promises; page finds "
    "reads before a block instead of those after it.",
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
    type=_seconds,
    metavar="SECONDS",
    help="Report a process that shows no progress for this long. The program goes on.",
)
@click.option(
    "--memory-limit",
    type=parse_size,
    metavar="SIZE",
    help="Near this much resident memory, such as 4G, a process keeps a dump in case it is killed. "
    "By default the limit is the cgroup's or the machine's.",
)
@click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="NAME",
    callback=_joined_packages,
    help="An installed package that is your own code. That of the entry point is found by itself.",
)
@click.option(
    "--children/--no-children",
    default=True,
    show_default=True,
    help="Whether --heap and --hang-timeout apply to the program's descendants too.",
)
@click.option(
    "-q",
    "--quiet",
    is_flag=True,
    help="Say nothing, and leave no dump, unless there is something to fix.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(_FORMATS),
    help="By default text, or what the name of the output file implies.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write the reports to this file too, at the end. %p stands for the ID of this process.",
)
@click.option(
    "--error-exitcode",
    type=click.IntRange(0, 255),
    default=HEAP_FAULT_STATUS,
    show_default=True,
    metavar="N",
    help="The status if the program succeeds, but loses memory or misuses the heap.",
)
@symbols_option
@suppressions_option
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    heap: str,
    keep_going: bool,
    align: str | None,
    dump: str,
    hang_timeout: float | None,
    memory_limit: int | None,
    packages: str,
    children: bool,
    quiet: bool,
    format_name: str | None,
    output: Path | None,
    error_exitcode: int,
    symbols: tuple[Path, ...],
    suppressions: tuple[Path, ...],
    program: tuple[str, ...],
) -> None:
    """Run a program, and report its crashes, hangs and heap faults.

    The exit status is the program's: 128+N after a crash by signal N, and 23 if it exited with 0
    but it or a descendant lost memory or misused the heap.
    """
    if library.ON_WINDOWS:
        raise CrashscopeError(
            "Windows cannot preload a library, so `run` is not available. Call "
            "crashscope.install() in Python or crashscope_install() in C and C++, and read the "
            "dump with `crashscope symbolize`."
        )
    _check_level(heap, keep_going, align)
    from crashscope.launch import (
        descriptors,
        environment,
        inheritance,
        preloading,
        process,
        supervisor,
    )
    from crashscope.launch.follower import Follower, Run
    from crashscope.launch.journal import Event, Journal
    from crashscope.launch.systemd import NotifyRelay

    if not dump or dump.endswith("/") or os.path.isdir(dump):
        dump = os.path.join(dump, DEFAULT_PATH)
    make_folder_for(dump)
    tracks = heap not in _UNTRACKED
    suppressions += tuple(environment.sanitizer_suppressions() if tracks else ())
    _check_suppressions(suppressions)
    collected = None
    if format_name or output:
        from crashscope.cli.run_output import RunOutput

        collected = RunOutput(format_name, output, _FORMATS, symbols + suppressions)
    process.drop_interrupt_handler()
    descriptors.fill_standard_streams()
    journal = Journal()
    try:
        variables = environment.variables(
            *(dump, heap, hang_timeout, journal.path, children, memory_limit or 0, packages),
            keep_going=keep_going,
            alignment=_ALIGNMENTS.get(align or "", 0),
        )
        if obstacle := preloading.obstacle(program[0]):
            warn(f"{obstacle.reason}, so crashscope cannot be preloaded and does not watch it")
            if obstacle.stops_the_program:
                variables = inheritance.variables()
        if relay := NotifyRelay.if_needed():
            variables = {**variables, "NOTIFY_SOCKET": relay.address}
        child = supervisor.Supervisor(clean_up=journal.remove)
        if not child.pid:
            become(program, variables)
        descriptors.release_inherited()
        readers = journal.readers | (relay.start(child.pid) if relay else {})
        colour = wants_colour(descriptor=2)
        run = Run(child.pid, program[0], dump, children, symbols, suppressions, colour, say, quiet)
        if collected:
            run = run._replace(shows_reports=not collected.replaces_text, reports=collected.reports)
        follower = Follower(run, journal)
        if obstacle and tracks:
            follower.tree.note(Event("exec", child.pid, program[0]))
        # A report may take seconds, or block on standard error, and signals must not wait for it.
        faults = Background(follower.follow)
        status = 1  # if the wait fails
        try:
            try:
                status = child.wait(readers)
            finally:
                journal.end(status)
            if relay:
                relay.close()
            child.allow_interruption()
        finally:
            faults.join()
        if faults.result() and not status:
            status = error_exitcode
        if collected and not collected.finish(say):
            status = status or 1
    finally:
        journal.remove()
    atexit._run_exitfuncs()  # death by a signal would leave the symbolizer's temporary files
    supervisor.end_with(status, only_as_status=[signal.Signals[name] for name in CRASH_SIGNALS])
