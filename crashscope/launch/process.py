"""Runs the program as if we were not there, and learns of the dumps that it leaves."""

import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from crashscope.launch.forwarding import AWAITED, Forwarder


def start(command: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Starts the program with all our descriptors. From then on our signals are meant for it."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    # While SIGCHLD is ignored, the kernel discards the program's status.
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def execute(*words: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(words, env=variables, close_fds=False, preexec_fn=restore_signals)

    try:
        return execute(*command)
    except OSError as error:
        script = shutil.which(command[0])
        if error.errno != errno.ENOEXEC or not script or not _is_text(script):
            raise
        return execute("/bin/sh", script, *command[1:])  # as a shell runs a script with no #!


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.readline(256)


def _entries_until_exit(process: subprocess.Popen[bytes], journal: Path) -> Iterator[str]:
    with journal.open("rb", buffering=0) as file, closing(Forwarder(process.pid)) as signals:
        unfinished = b""
        ended = False
        while not ended:
            signals.forward_next()
            ended = process.poll() is not None
            *entries, unfinished = (unfinished + file.readall()).split(b"\0")
            yield from map(os.fsdecode, entries)


def dumps_until_exit(process: subprocess.Popen[bytes], journal: Path) -> Iterator[Path]:
    """Yields each dump that is entered in the journal, until the program has ended.

    An entry that starts with "+" is a heap dump that is still being rewritten. It is the last word
    only of a program that was killed and could leave no other.
    """
    unfinished: list[Path] = []
    finished: set[Path] = set()
    for entry in _entries_until_exit(process, journal):
        if entry.startswith("+"):
            unfinished.append(Path(entry[1:]))
        else:
            finished.add(Path(entry))
            yield Path(entry)
    yield from (path for path in unfinished if path not in finished and path.exists())


def exit_status(process: subprocess.Popen[bytes]) -> int:
    """As a shell gives it."""
    return 128 - process.returncode if process.returncode < 0 else process.returncode
