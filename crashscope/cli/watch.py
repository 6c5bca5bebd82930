"""`crashscope watch`: follow the dump of a tracked process."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import click
from rich.console import Console
from rich.live import Live

from crashscope.analysis.model import Heap, Report
from crashscope.cli.options import suppressions_option, symbols_option
from crashscope.dump import files
from crashscope.dump.heap import read_heap
from crashscope.dump.model import Dump
from crashscope.dump.reader import read_dump
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report import heap_table

POLL_SECONDS = 0.25
FRESH_SECONDS = 3
ROWS_IN_A_FILE = 20
WIDTH_IN_A_FILE = 200
HOW_TO_TRACK = "crashscope run --heap track -- COMMAND"


def is_heap_dump(path: Path) -> bool:
    try:
        return read_dump(path).kind == "heap"
    except CrashscopeError:
        return False


def find_dump(given: Path | None, wait: bool) -> Path:
    """A program that has only just started has no dump yet."""
    told = False
    while True:
        if given and not given.is_dir() and (path := files.or_its_snapshot(given)).exists():
            return path
        if not given or given.is_dir():
            newest = next(filter(is_heap_dump, files.dumps(given or Path.cwd())), None)
            if newest:
                return newest
        missing = f"no heap dump {'at' if given else 'in'} {given or 'this folder'}"
        if not wait:
            raise CrashscopeError(f"there is {missing}; one is kept by: {HOW_TO_TRACK}")
        if not told:
            click.echo(f"Waiting: there is {missing} yet ({HOW_TO_TRACK})", err=True)
        told = True
        time.sleep(POLL_SECONDS)


def state_of(dump: Dump) -> str:
    summary = read_heap(dump).summary
    if dump.kind != "heap" or not summary or summary.occasion != "running":
        return {"crash": "crashed", "heap": "ended"}.get(dump.kind, "a single dump")
    # A process in another container has an ID that means nothing here, but keeps writing.
    is_fresh = time.time() - (dump.process.time or 0) < FRESH_SECONDS
    return (
        "running" if is_fresh or process_exists(dump.process.pid) else "ended without a last dump"
    )


def process_exists(pid: int) -> bool:
    if os.name != "posix":
        return True
    try:
        os.getpgid(pid)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def read_when_written(path: Path) -> Dump:
    """A process's first dump is written in place, and only the later ones atomically."""
    for _ in range(int(FRESH_SECONDS / POLL_SECONDS)):
        if path.stat().st_size and (dump := read_dump(path)).complete:
            return dump
        time.sleep(POLL_SECONDS)
    return read_dump(path)


def last_dump_of(pid: int, snapshot: Path) -> Path:
    """A process that ends writes its last dump beside its snapshot, and then removes that."""
    for path in files.dumps(snapshot.parent):
        with suppress(CrashscopeError):
            if read_dump(path).process.pid == pid:
                return path
    return snapshot


def updates(path: Path, pipeline: Pipeline) -> Iterator[tuple[Report, Heap, str]]:
    """Yields whenever the file or the process's state changes, until the process has ended."""
    version, state, pid = None, "", 0
    while True:
        if version and not path.exists():
            path = last_dump_of(pid, path)
        try:
            status = path.stat()
            if changed := version != (status.st_ino, status.st_mtime_ns):
                version = status.st_ino, status.st_mtime_ns
                report = pipeline.report(read_when_written(path))
                pid = report.dump.process.pid
        except OSError as error:
            raise CrashscopeError(f"cannot read {path}: {error.strerror}") from error
        if report.heap is None:
            why = " ".join(report.dump.notes) or f"Track the heap with: {HOW_TO_TRACK}"
            raise CrashscopeError(f"{path} has no record of the live heap. {why}")
        before, state = state, state_of(report.dump)
        if changed or state != before:
            yield report, report.heap, state
        if state != "running":
            return
        time.sleep(POLL_SECONDS)


@click.command("watch")
@click.argument("dump", required=False, type=click.Path(path_type=Path))
@symbols_option
@suppressions_option
@click.option("--once", is_flag=True, help="Print the table once, and do not follow the dump.")
def command(
    dump: Path | None, symbols: tuple[Path, ...], suppressions: tuple[Path, ...], once: bool
) -> None:
    """Show the live heap of a tracked process by allocation site, until the process ends.

    DUMP is the dump that it keeps up to date, or a folder; by default the newest heap dump here.
    """
    console = Console(width=None if sys.stdout.isatty() else WIDTH_IN_A_FILE)
    pipeline = Pipeline(symbols, suppressions=suppressions)
    redraws = console.is_terminal and not console.is_dumb_terminal and not once
    try:
        path = find_dump(dump, wait=redraws)
        with Live(console=console, auto_refresh=False) if redraws else nullcontext() as live:
            for report, heap, state in updates(path, pipeline):
                rows = max(3, console.height - heap_table.LINES_BESIDE_SITES)
                table = heap_table.render(
                    report,
                    heap,
                    state,
                    rows if live else ROWS_IN_A_FILE,
                    console.options,
                )
                if live:
                    live.update(table, refresh=True)
                else:
                    console.print(table, "")
                if once:
                    break
    except KeyboardInterrupt:
        pass
