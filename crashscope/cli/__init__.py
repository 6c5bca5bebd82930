"""The `crashscope` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Imports and reports make many objects and little garbage, so collecting as often as Python
    # does by default would be a tenth of a report's time.
    gc.set_threshold(200_000)
    from crashscope.cli.commands import group

    try:
        group(prog_name="crashscope")
    except SystemExit as end:
        if isinstance(end.code, int):
            _exit_at_once(end.code)
        raise


def _exit_at_once(status: int) -> None:
    """Python would first free every object, which adds a twentieth to a report's time."""
    atexit._run_exitfuncs()
    try:
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()
    except OSError:
        return  # the ordinary exit reports this
    os._exit(status)
