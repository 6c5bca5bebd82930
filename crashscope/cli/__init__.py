"""The `crashscope` command. Each subcommand is `command` in the module of its name."""

import gc
import importlib
from typing import Any

import click

from crashscope.errors import CrashscopeError

COMMANDS = ("symbolize", "run", "watch", "triage", "symbols", "resolve", "flags")


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, since imports are most of a short command's time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrashscopeError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crashscope")
def group() -> None:
    """Find out where and why a program crashed, hung or leaked."""


def main() -> None:
    # A report builds many objects and no garbage, and collections would be a tenth of its time.
    gc.set_threshold(200_000)
    try:
        group(prog_name="crashscope")
    finally:
        gc.freeze()
