"""Passes the signals that a waiting parent is sent on to its child, once each."""

import os
import re
import signal
import subprocess
from contextlib import suppress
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


class Forwarder:
    """The AWAITED signals must be blocked while this is in use.

    A signal to the whole process group, from the keyboard or `kill %1`, reaches the child by
    itself, and many programs take a second one as an order to skip their clean-up. Nothing in a
    signal says where it was aimed, so an idle `cat` in our group stands witness.
    """

    def __init__(self, child: int) -> None:
        self._child = child
        self._witness = _start_witness()
        self._sent_to_group: set[int] = set()

    def forward_next(self) -> None:
        """Waits briefly for a signal, or for the child's end."""
        info = signal.sigtimedwait(AWAITED, POLL_SECONDS)
        if not info or info.si_signo not in FORWARDED:
            return
        if not self._child_has_it(info.si_signo) and info.si_pid != self._child:
            os.kill(self._child, info.si_signo)

    def close(self) -> None:
        if self._witness:
            self._witness.kill()
            self._witness.communicate()

    def _child_has_it(self, number: int) -> bool:
        if self._witness and (seen := _pending_in(self._witness.pid)):
            self._sent_to_group |= seen
            self.close()
            self._witness = _start_witness()
        if number not in self._sent_to_group:
            return False
        self._sent_to_group.remove(number)
        return os.getpgid(self._child) == os.getpgrp()


def _start_witness() -> subprocess.Popen[bytes] | None:
    """It inherits our mask, so signals stay pending in it; and it ends with us, as its pipe does.

    The kernel signals the newest member of a group first.
    """
    with suppress(OSError):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
    return None


def _pending_in(pid: int) -> set[int]:
    with suppress(OSError):
        if found := re.search(rb"ShdPnd:\s*(\w+)", Path(f"/proc/{pid}/status").read_bytes()):
            return {number for number in FORWARDED if int(found[1], 16) >> number - 1 & 1}
    return set()
