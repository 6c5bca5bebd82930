"""Passes the signals that the supervisor is sent on to the program, once each."""

import os
import signal
import time
from contextlib import suppress

from crashscope.launch import libc
from crashscope.launch.witness import Witness

# `timeout` and systemd ask their child to end, and straight afterwards everybody else as well. Many
# programs take a second request as an order to skip their clean-up, so we wait to see.
REQUESTS_TO_END = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_GRACE_SECONDS = 0.05
_STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_CANCELS: dict[int, tuple[int, ...]] = dict.fromkeys(_STOPS, (signal.SIGCONT,))
_CANCELS[signal.SIGCONT] = _STOPS
_MOST_ROUNDS = 64  # so that a flood of signals is still passed on


class Forwarder:
    def __init__(self, program: int, signalfd: int, witness: Witness) -> None:
        self._program = program
        self._signalfd = signalfd
        self._witness = witness

    def forward_pending(self) -> None:
        received: list[libc.Signal] = []
        witnessed: list[libc.Signal] = []
        self._collect(received, witnessed)
        if any(s.number in REQUESTS_TO_END and s not in witnessed for s in received):
            time.sleep(_GRACE_SECONDS)
            self._collect(received, witnessed)
        for sent in _as_if_pending_together(received, witnessed):
            was_for_everybody = sent in witnessed
            if was_for_everybody:
                witnessed.remove(sent)
            with suppress(ProcessLookupError, PermissionError):
                self._forward(sent, was_for_everybody)

    def _collect(self, received: list[libc.Signal], witnessed: list[libc.Signal]) -> None:
        """Reads both sides until they are in step: all that the witness has told, we have too."""
        for turn in range(_MOST_ROUNDS):
            ours = libc.parse_signals(libc.read_signalfd(self._signalfd))
            if turn and not ours:
                return
            received += filter(self._is_meant_for_program, ours)
            theirs = self._witness.signals()
            if theirs is None:  # what the program sent to its group must not go on to our parent
                received[:] = [sent for sent in received if sent.sender != self._program]
            witnessed += theirs or []

    def _is_meant_for_program(self, sent: libc.Signal) -> bool:
        """Not the news of our children, nor the SIGPIPE of our own write, which we seem to send."""
        is_news = sent.number == signal.SIGCHLD and sent.code > 0
        return not is_news and sent.sender not in (os.getpid(), self._witness.pid)

    def _forward(self, sent: libc.Signal, was_for_everybody: bool) -> None:
        if was_for_everybody:
            group = os.getpgid(self._program)
            if group == os.getpgrp():
                return
            # Had it been started in our place, it would lead our group, and have taken its children
            # nowhere by making a group of its own.
            is_in_our_place = group == self._program and os.getpgrp() == os.getpid()
            os.kill(-group if is_in_our_place else self._program, sent.number)
            return
        # What the program sends to its parent, as an X server does when it is ready, is for ours.
        target = os.getppid() if sent.sender == self._program else self._program
        if target and sent.code == libc.SI_QUEUE:
            libc.sigqueue(target, sent.number, sent.value)
        elif target:
            os.kill(target, sent.number)


def _as_if_pending_together(
    received: list[libc.Signal], witnessed: list[libc.Signal]
) -> list[libc.Signal]:
    """Drops the signals that we had read already when the kernel dropped the witness's copies.

    An ordinary signal merges with one that is pending, and SIGCONT and the stop signals cancel
    each other.
    """
    kept: list[libc.Signal] = []
    for sent in received:
        if sent in witnessed and sent.number < signal.SIGRTMIN:
            cancelled = _CANCELS.get(sent.number, ())
            kept = [old for old in kept if old != sent and old.number not in cancelled]
        kept.append(sent)
    return kept
