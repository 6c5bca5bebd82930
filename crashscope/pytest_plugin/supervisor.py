"""Keeps a process behind to speak after pytest has died, and before the shell goes on."""

import ctypes
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80


def supervise(after_death: Callable[[int], None]) -> None:
    """Returns in a child. The parent waits, calls `after_death(pid)`, and ends as the child did.

    Does nothing in a process with other Python threads, which a fork would lose. That covers
    xdist's workers, whose controller speaks for them.
    """
    if sys.platform != "linux" or len(sys._current_frames()) > 1:
        return
    passed_on = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGABRT}
    awaited = {*passed_on, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD}
    sys.stdout.flush()
    sys.stderr.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status is lost
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # idle pools of native libraries
        child = os.fork()
    if child == 0:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGCHLD, on_child or signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    status = _wait(child, awaited)
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        after_death(child)
    finally:
        _end_with(status)


def _wait(child: int, awaited: set[signal.Signals]) -> int:
    while True:
        # With a timeout, since a native library's thread may take the SIGCHLD.
        received = signal.sigtimedwait(awaited, 0.2)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        # The terminal signals the whole group, so the child has those already.
        if received and received.si_signo != signal.SIGCHLD and received.si_code != _SI_KERNEL:
            os.kill(child, received.si_signo)


def _end_with(status: int) -> NoReturn:
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's core is the one to keep
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status if status >= 0 else 128 - status)
