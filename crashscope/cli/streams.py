"""Where a command's input comes from, and where its result goes."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import click

from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable

STANDARD = Path("-")


def standard_input() -> io.BufferedReader:
    if sys.stdin is None:
        raise CrashscopeError("standard input is closed")
    return cast(io.BufferedReader, sys.stdin.buffer)


def input_arrives(seconds: float) -> bool:
    """Whether standard input has data or ends within this time."""
    import select

    with suppress(OSError):  # Windows cannot wait for a pipe
        return bool(select.select([sys.stdin], [], [], seconds)[0])
    return False


def wants_colour(descriptor: int = 1) -> bool:
    terminal = os.isatty(descriptor) and os.environ.get("TERM") != "dumb"
    return terminal and not os.environ.get("NO_COLOR")


def tell(message: str) -> None:
    """Writes a line that is no part of the result to standard error."""
    click.echo(printable(message), err=True)


def encoded(pieces: Iterable[str | bytes]) -> Iterable[bytes]:
    return (p.encode(errors="backslashreplace") if isinstance(p, str) else p for p in pieces)


def write_result(pieces: Iterable[str | bytes]) -> None:
    """Writes UTF-8 to standard output, as the pieces are made."""
    if not sys.stdout:
        raise CrashscopeError("standard output is closed")
    for piece in encoded(pieces):
        sys.stdout.buffer.write(piece)
    sys.stdout.buffer.flush()
