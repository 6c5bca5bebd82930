"""Where a command's result goes."""

import os
import sys
from pathlib import Path

from crashscope.errors import CrashscopeError


def wants_colour(output: Path | None) -> bool:
    terminal = output is None and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return terminal and not os.environ.get("NO_COLOR")


def write_result(text: str, output: Path | None) -> None:
    """Writes UTF-8 to the file, or else to standard output."""
    data = (text.removesuffix("\n") + "\n").encode(errors="backslashreplace")
    if output is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        raise CrashscopeError(f"cannot write {output}: {error.strerror}") from error
