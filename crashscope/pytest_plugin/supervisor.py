"""Keeps a process behind to speak after pytest has died, and before the shell goes on."""

import ctypes
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

from crashscope.launch.forwarding import AWAITED, Forwarder

_PR_SET_PDEATHSIG = 1


def supervise(after_death: Callable[[int], None]) -> None:
    """Returns in a child. The parent waits, calls `after_death(pid)`, and ends as the child did.

    Does nothing in a process with other Python threads, which a fork would lose. That covers
    xdist's workers, whose controller speaks for them.
    """
    if len(sys._current_frames()) > 1:
        return
    sys.stdout.flush()
    sys.stderr.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status is lost
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # idle pools of native libraries
        child = os.fork()
    if child == 0:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGCHLD, on_child or signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    status = _wait(child)
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        after_death(child)
    finally:
        _end_with(status)


def _wait(child: int) -> int:
    with closing(Forwarder(child)) as signals:
        while True:
            signals.forward_next()
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)


def _end_with(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's core is the one to keep
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)
