"""What `run` was started with, before the shell and Python changed it for themselves.

command.sh notes it in variables. `python -m crashscope` starts with no shell and has no notes.
"""

import base64
import os
from contextlib import suppress
from pathlib import Path

_NOTE = "CRASHSCOPE_GIVEN_"


def _environment_block() -> bytes:
    if parts := sorted(name for name in os.environ if name.startswith(f"{_NOTE}ENVIRON_")):
        with suppress(ValueError):  # a library that the user preloads may have printed into it
            return base64.b64decode("".join(os.environ[name] for name in parts), validate=True)
    try:
        # Unlike os.environ, this lacks the LC_CTYPE that Python sets in the C locale.
        return Path("/proc/self/environ").read_bytes()
    except OSError:
        return b"\0".join(b"=".join(pair) for pair in os.environb.items())


def variables() -> dict[str, str]:
    given: dict[str, str] = {}
    for entry in os.fsdecode(_environment_block()).split("\0"):
        name, equals, value = entry.partition("=")
        if name and equals and not name.startswith(_NOTE):
            given.setdefault(name, value)  # of two with one name, getenv() finds the first
    return given


def was_ignored(signal_number: int) -> bool:
    """The note is the mask from /proc/PID/status, in which bit 0 stands for signal 1."""
    return bool(int(os.environ.get(f"{_NOTE}IGNORED", "0"), 16) >> (signal_number - 1) & 1)
