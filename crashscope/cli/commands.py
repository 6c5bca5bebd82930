"""The group of subcommands. Each is `command` in the module of its name."""

import importlib
import sys
from contextlib import suppress
from typing import Any

import click

from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable

COMMANDS = ("symbolize", "run", "dump", "watch", "triage", "symbols", "resolve", "flags")


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, since imports are most of a short command's time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrashscopeError as error:
            raise _failure(str(error)) from error
        except BrokenPipeError:  # the reader has seen enough, and click ends quietly
            raise
        except OSError as error:
            with suppress(OSError, AttributeError):
                sys.stdout.close()  # or what it could not write would fail again at exit
            subject = f"{error.filename}: " if error.filename else ""
            raise _failure(f"{subject}{error.strerror or error}") from error


def _failure(message: str) -> click.ClickException:
    """Messages name files, which a stranger may have named."""
    return click.ClickException("\n".join(map(printable, message.split("\n"))))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crashscope")
def group() -> None:
    """Find out where and why a program crashed, hung or leaked."""
