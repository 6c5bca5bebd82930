"""`crashscope watch`: a live table of the heap, from a process or from its snapshots."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click
from rich.console import Console
from rich.live import Live

from crashscope.cli.options import suppressions_option, symbols_option
from crashscope.cli.watch_dumps import find_dump, updates
from crashscope.pipeline import Pipeline
from crashscope.report import heap_table
from crashscope.report.heap_table import Shown

ROWS_IN_A_FILE = 30  # the chart, and 20 sites
WIDTH_IN_A_FILE = 200


def updates_of_process(
    pid: int, symbols: tuple[Path, ...], pipeline: Pipeline
) -> Iterator[list[Shown]]:
    """A tracked process's own snapshot is exact, and has the history since its start."""
    from crashscope.cli import watch_process
    from crashscope.launch.procfs import program_behind
    from crashscope.outside.live.files import snapshot_of

    pid = program_behind(pid)
    snapshot = snapshot_of(pid)
    return updates(snapshot, None, pipeline) if snapshot else watch_process.updates(pid, symbols)


@click.command("watch", short_help="Show the live heap of running processes.")
@click.argument("dump", required=False, type=click.Path(path_type=Path), metavar="[PID|DUMP]")
@symbols_option
@suppressions_option
@click.option("--once", is_flag=True, help="Print the table once, and do not follow the dump.")
def command(
    dump: Path | None, symbols: tuple[Path, ...], suppressions: tuple[Path, ...], once: bool
) -> None:
    """Show the live heap of tracked processes by allocation site, until they end.

    PID is any process that has crashscope in it, tracked or not. DUMP is the snapshot of one
    process, or a folder, by default this one. Of a folder it shows every running process, or else
    the newest heap dump.
    """
    console = Console(width=None if sys.stdout.isatty() else WIDTH_IN_A_FILE)
    pipeline = Pipeline(symbols, suppressions=suppressions)
    redraws = console.is_terminal and not console.is_dumb_terminal and not once
    try:
        if str(dump).isdecimal() and sys.platform == "linux" and not os.path.exists(str(dump)):
            changes = updates_of_process(int(str(dump)), symbols, pipeline)
        else:
            path = find_dump(dump, wait=redraws)
            changes = updates(path, None if path == dump else dump or Path.cwd(), pipeline)
        with Live(console=console, auto_refresh=False) if redraws else nullcontext() as live:
            for shown in changes:
                rows = max(3, console.height - heap_table.lines_beside_sites(shown))
                table = heap_table.render(shown, rows if live else ROWS_IN_A_FILE, console.options)
                if live:
                    live.update(table, refresh=True)
                else:
                    console.print(table, "")
                if once:
                    break
    except KeyboardInterrupt:
        pass
