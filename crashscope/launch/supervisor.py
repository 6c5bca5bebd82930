"""Stands in for a child process: to our own parent, we stop, go on and end as the child does.

Every signal is blocked from the fork on, and is read from a descriptor. So no handler runs here,
and nothing but SIGKILL ends us before the child.
"""

import os
import selectors
import signal
from collections.abc import Callable, Container, Mapping
from contextlib import closing, suppress
from stat import S_ISFIFO
from typing import NoReturn

from crashscope.launch import assistant, libc
from crashscope.launch.forwarding import REQUESTS_TO_END, Forwarder
from crashscope.launch.witness import Witness

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_POLL_SECONDS = 0.2  # nothing tells a parent that its child has changed its process group


class Supervisor:
    """Forks. In the child `pid` is 0, and the signals are as they were.

    `clean_up` is called if a signal ends this process; after SIGKILL, by another one.
    """

    def __init__(self, clean_up: Callable[[], None] = lambda: None) -> None:
        parent = os.getpid()
        self._clean_up = clean_up
        self._is_terminal_job = _is_whole_terminal_job()
        self._signalfd = libc.open_signalfd(_CATCHABLE)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _CATCHABLE)
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the status is lost
        waiting_end, releasing_end = os.pipe()
        self.pid = assistant.fork()
        if self.pid:
            self._witness = Witness(self.pid, self._signalfd, clean_up)
        # The child waits for the witness, which has to see even the first signal that it sends.
        os.close(releasing_end)
        if self.pid:
            os.close(waiting_end)
            return
        os.read(waiting_end, 1)
        os.close(waiting_end)
        os.close(self._signalfd)
        libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:  # it died too early for that
            signal.raise_signal(signal.SIGKILL)
        signal.signal(signal.SIGCHLD, on_child or signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def wait(self, readers: Mapping[int, Callable[[], None]] = {}) -> int:
        """The child's exit status, or minus its signal. Calls each descriptor's reader meanwhile.

        A reader takes what is there without waiting. It is called once more after the end.
        """
        forwarder = Forwarder(self.pid, self._signalfd, self._witness)
        with selectors.PollSelector() as selector, closing(self._witness):
            for descriptor, read in {self._signalfd: forwarder.forward_pending, **readers}.items():
                selector.register(descriptor, selectors.EVENT_READ, read)
            while (status := self._reap()) is None or os.WIFSTOPPED(status):
                if status is not None:
                    self._follow_stop(os.WSTOPSIG(status))
                    forwarder.forward_pending()
                    continue
                for key, _ in selector.select(_POLL_SECONDS if self._is_terminal_job else None):
                    key.data()
                if self._is_terminal_job:
                    self._lend_terminal()
        for read in readers.values():
            read()
        return os.waitstatus_to_exitcode(status)

    def allow_interruption(self) -> None:
        """After `wait`. What is pending was for the child, but a later Ctrl-C is for us."""

        def give_up(number: int, frame: object) -> None:
            self._clean_up()
            end_with(-number)

        libc.read_signalfd(self._signalfd)
        for number in REQUESTS_TO_END:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, give_up)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {*REQUESTS_TO_END, signal.SIGTSTP} - self._mask)

    def _reap(self) -> int | None:
        """The child's news. As process 1 we inherit every orphan, and must reap those as well."""
        while True:
            pid, status = os.waitpid(
                -1 if os.getpid() == 1 else self.pid, os.WNOHANG | os.WUNTRACED
            )
            if pid in (0, self.pid):
                return status if pid else None
            if pid == self._witness.pid and os.WIFSTOPPED(status):
                os.kill(pid, signal.SIGCONT)

    def _follow_stop(self, number: int) -> None:
        if number in (signal.SIGTTIN, signal.SIGTTOU) and self._lend_terminal():
            return
        if signal.SIGCONT not in signal.sigpending():  # stopping would discard it
            self._witness.continue_us_with_the_program()
            _take_default_action(number)

    def _lend_terminal(self) -> bool:
        """To a child that made a process group of its own, as `timeout` does.

        In our place it would have led the foreground group already, and so have kept the terminal.
        """
        with suppress(OSError):
            if os.getpgid(self.pid) != self.pid:
                return False
            with open("/dev/tty", "rb", buffering=0) as terminal:
                if os.tcgetpgrp(terminal.fileno()) == os.getpid():
                    os.tcsetpgrp(terminal.fileno(), self.pid)
                    os.killpg(self.pid, signal.SIGCONT)  # those that have tried to use it
                    return True
        return False


def _is_whole_terminal_job() -> bool:
    """At the head of a pipeline we share the terminal, as with a pager, and must not lend it."""
    with suppress(OSError):
        return os.isatty(0) and os.getpgrp() == os.getpid() and not S_ISFIFO(os.fstat(1).st_mode)
    return False


def _take_default_action(number: int) -> None:
    """Returns once we are continued, or at once in process 1, which its own signals do not harm."""
    if number in _CATCHABLE:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, {number}))


def end_with(status: int, only_as_status: Container[int] = ()) -> NoReturn:
    """Ends as `wait` says that the child did; for the signals named, with 128 plus their number.

    Callers can tell the two apart. A shell leaves a loop only if the command died of SIGINT, and
    systemd counts death by SIGTERM as a clean stop, but status 143 as a failure.
    """
    if status < 0 and -status not in only_as_status and -status in signal.valid_signals():
        libc.prctl(libc.PR_SET_DUMPABLE, 0)  # the child's core file is the one to keep
        _take_default_action(-status)
    os._exit(status if status >= 0 else 128 - status)
