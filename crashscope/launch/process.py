"""Runs the program as if we were not there, and learns of the dumps that it leaves."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

FORWARDED = {
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGABRT,
    signal.SIGALRM,
}
AWAITED = FORWARDED | {signal.SIGCHLD}
POLL_SECONDS = 0.2
FROM_KERNEL = 0x80


def start(command: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Starts the program with all our descriptors. From then on our signals are meant for it."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    # While SIGCHLD is ignored, the kernel discards the program's status.
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    return subprocess.Popen(command, env=variables, close_fds=False, preexec_fn=restore_signals)


def forward_next_signal(pid: int) -> None:
    """Waits briefly for one of the AWAITED signals, which must be blocked, and passes it on."""
    info = signal.sigtimedwait(AWAITED, POLL_SECONDS)
    if info and info.si_signo in FORWARDED:
        # A terminal sends the keyboard's signals to the program as well.
        typed = info.si_code == FROM_KERNEL and info.si_signo != signal.SIGHUP
        if not typed and info.si_pid != pid:
            os.kill(pid, info.si_signo)


def _entries_until_exit(process: subprocess.Popen[bytes], journal: Path) -> Iterator[str]:
    with journal.open("rb", buffering=0) as file:
        unfinished = b""
        ended = False
        while not ended:
            forward_next_signal(process.pid)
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
