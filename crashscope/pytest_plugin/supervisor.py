"""Keeps a process behind to speak after pytest has died, and before the shell goes on."""

import sys
from collections.abc import Callable

from crashscope.launch.supervisor import Supervisor, end_with


def supervise(after_death: Callable[[int, int], None]) -> None:
    """Returns in a child. The parent waits, calls `after_death(pid, status)`, and ends likewise.

    Does nothing in a process with other Python threads, which a fork would lose. That covers
    xdist's workers, whose controller speaks for them.
    """
    if len(sys._current_frames()) > 1:
        return
    sys.stdout.flush()
    sys.stderr.flush()
    child = Supervisor()
    if not child.pid:
        return
    status = child.wait()
    try:
        child.allow_interruption()
        after_death(child.pid, status)
    finally:
        end_with(status)
