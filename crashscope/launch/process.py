"""Turns the supervisor's child into the program, as a shell would."""

import errno
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from typing import NoReturn

from crashscope.launch import inheritance


def drop_interrupt_handler() -> None:
    """Python takes SIGINT only if that had its default action, so an ignored one stays ignored."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _restore_write_signals() -> None:
    """Python ignores these two without a look. Only command.sh, which ran first, saw them."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN if inheritance.was_ignored(number) else signal.SIG_DFL)


def execute(command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Raises OSError if the program cannot be started."""
    if not command[0]:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    _restore_write_signals()
    try:
        os.execvpe(command[0], list(command), variables)
    except OSError as error:
        script = shutil.which(command[0])
        if error.errno != errno.ENOEXEC or not script or not _is_text(script):
            raise
        os.execve("/bin/sh", ["/bin/sh", script, *command[1:]], variables)  # it has no #! line


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.readline(256)
