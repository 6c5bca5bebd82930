"""A small process for a job that the supervisor cannot do under its own process ID."""

import gc
import os
import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress

from crashscope.launch import descriptors, libc


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # idle pools of native libraries
        return os.fork()


class Assistant:
    """Runs `serve` in a fork, with the other end of `channel`, which closes when we are gone.

    It keeps our signal mask, and only the descriptors that are named. Its title mentions neither
    crashscope nor the program, so that a `pkill` that is meant for one of those passes it by.
    """

    def __init__(self, title: str, serve: Callable[[socket.socket], None], *kept: int) -> None:
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.pid = fork()
        if self.pid == 0:
            try:
                gc.disable()  # a collection would touch, and so copy, the pages that we share
                libc.set_title(title)
                descriptors.release_all_but(theirs.fileno(), *kept)
                serve(theirs)
            finally:
                os._exit(0)
        theirs.close()

    def wake(self) -> None:
        """A SIGSTOP to our process group stops it too, and the SIGCONT may have gone to us only."""
        with suppress(ChildProcessError):
            if os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG):
                os.kill(self.pid, signal.SIGCONT)

    def close(self) -> None:
        with suppress(ChildProcessError):  # if it has been reaped, its ID may be another's
            if not os.waitpid(self.pid, os.WNOHANG)[0]:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
        self.channel.close()
