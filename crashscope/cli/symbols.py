"""`crashscope symbols`: the store of builds that later dumps are matched against."""

from pathlib import Path

import click

from crashscope.cli.streams import tell
from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable
from crashscope.symbols.search.store_layout import default_store
from crashscope.symbols.store import Store, StoredBuild

store_option = click.option(
    "--store",
    "root",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_store,
    help="Use this folder instead of your own store. Read it with `symbolize --symbols`.",
)


@click.group("symbols")
def command() -> None:
    """Keep builds' debug information for later dumps."""


@command.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@store_option
def add(paths: tuple[Path, ...], root: Path) -> None:
    """Copy binaries and debug files into the store.

    Each of PATHS is an executable, a library, a debug file, a wheel, or a folder of those.
    """
    added, unchanged, problems = Store(root).add(paths)
    for verb, builds in (("added", added), ("already there", unchanged)):
        for build in builds:
            click.echo(f"{verb}: {_line(build)}")
    if not added and not unchanged and not problems:
        problems = [f"no executable, library or debug file in {', '.join(map(str, paths))}"]
    if problems:
        raise CrashscopeError("\n".join(problems))
    click.echo(printable(f"The store is {root}"))
    if all(build.detail != "debug information" for build in added + unchanged):
        tell("These files give no source lines. Build with -g, and add them before stripping.")


@command.command("list")
@store_option
def list_builds(root: Path) -> None:
    """Show the builds in the store."""
    builds = Store(root).builds()
    for build in builds:
        click.echo(_line(build))
    if not builds:
        tell(f"{root} holds no builds")


@command.command()
@click.argument("ids", nargs=-1, required=True)
@store_option
def remove(ids: tuple[str, ...], root: Path) -> None:
    """Delete builds from the store, by the IDS that `list` shows."""
    for build in Store(root).remove(ids):
        click.echo(f"removed: {_line(build)}")


def _line(build: StoredBuild) -> str:
    size = f"{build.size / 1e6:.1f} MB" if build.size >= 1e6 else f"{build.size / 1e3:.0f} kB"
    return f"{build.identity.value}  {printable(build.name)}  ({build.detail}, {size})"
