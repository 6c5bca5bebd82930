"""A process beside the supervisor that sees what the supervisor cannot see of itself.

- Whether a signal was for everybody. Nothing in a signal says where it was aimed. But one that the
  witness has too went to the whole process group, as from the keyboard, or to the whole service.
- That the program was continued by its own process ID, while the supervisor is stopped.
- That the supervisor was killed. The program has a parent-death signal for that, but the kernel
  clears it when the program changes its user, as servers do.
"""

import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from crashscope.launch import libc
from crashscope.launch.assistant import Assistant
from crashscope.launch.procfs import WITNESS_TITLE, is_continued

_TELL_SIGNALS, _WATCH_FOR_CONTINUATION = b"s", b"c"
_POLL_SECONDS = 0.1  # only while something is stopped; short enough for a person not to notice


class Witness(Assistant):
    def __init__(self, program: int, signalfd: int, clean_up: Callable[[], None]) -> None:
        supervisor = os.getpid()

        def serve(channel: socket.socket) -> None:
            kill_program = _killer(program)
            with suppress(OSError):
                _answer(channel, signalfd, program, supervisor)
            with suppress(OSError):
                kill_program()
            clean_up()

        super().__init__(WITNESS_TITLE, serve, signalfd)

    def signals(self) -> list[libc.Signal] | None:
        """Those that it was sent since the last call, or None if somebody has killed it.

        The kernel signals the newest member of a group first, so it has them before we do.
        """
        with suppress(OSError):
            self.channel.send(_TELL_SIGNALS)
            while not _is_readable(self.channel, _POLL_SECONDS):
                self.wake()
            if answer := self.channel.recv(1 << 16):
                return libc.parse_signals(answer[1:])
        return None

    def continue_us_with_the_program(self) -> None:
        """Holds until the next call of `signals`."""
        with suppress(OSError):
            self.channel.send(_WATCH_FOR_CONTINUATION)


def _is_readable(channel: socket.socket, seconds: float) -> bool:
    poller = select.poll()  # select() cannot take a descriptor above 1,023
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def _killer(pid: int) -> Callable[[], None]:
    """Where the kernel has a pidfd, that cannot hit a later process with the same ID."""
    try:
        pidfd = os.pidfd_open(pid)
    except (AttributeError, OSError):
        return lambda: os.kill(pid, signal.SIGKILL)
    return lambda: signal.pidfd_send_signal(pidfd, signal.SIGKILL)


def _answer(channel: socket.socket, signalfd: int, program: int, supervisor: int) -> None:
    """Returns when the supervisor is gone."""
    while request := channel.recv(1):
        if request == _TELL_SIGNALS:
            channel.send(request + libc.read_signalfd(signalfd))  # an empty message means the end
            continue
        while not _is_readable(channel, _POLL_SECONDS):
            if is_continued(program):
                os.kill(supervisor, signal.SIGCONT)
