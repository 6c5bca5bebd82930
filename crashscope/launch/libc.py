"""The few calls of the C library that Python's own modules lack."""

import ctypes
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from crashscope.launch import procfs

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
_PR_SET_NAME = 15
SI_QUEUE = -1

_libc = ctypes.CDLL(None, use_errno=True)
_SIGSET_BYTES = 128
_SIGNALFD_RECORD = struct.Struct("=I4xiI32xQ72x")  # struct signalfd_siginfo


class Signal(NamedTuple):
    number: int
    code: int  # si_code: positive if the kernel raised it
    sender: int  # 0 for the kernel, and for a process outside our PID namespace
    value: int  # what sigqueue() sent with it


def prctl(option: int, value: int) -> None:
    _libc.prctl(option, ctypes.c_ulong(value))


def open_signalfd(numbers: Iterable[int]) -> int:
    """A descriptor that gives these signals, once they are blocked, to whichever process reads."""
    mask = ctypes.create_string_buffer(_SIGSET_BYTES)
    for number in numbers:
        _libc.sigaddset(mask, number)
    descriptor: int = _libc.signalfd(-1, mask, os.O_CLOEXEC | os.O_NONBLOCK)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "signalfd")
    return descriptor


def read_signalfd(descriptor: int) -> bytes:
    """Takes the pending signals, as records for `parse_signals`. A flood comes in portions."""
    with suppress(BlockingIOError):
        return os.read(descriptor, 256 * _SIGNALFD_RECORD.size)
    return b""


def parse_signals(records: bytes) -> list[Signal]:
    return list(map(Signal._make, _SIGNALFD_RECORD.iter_unpack(records)))


def sigqueue(pid: int, number: int, value: int) -> None:
    _libc.sigqueue(pid, number, ctypes.c_void_p(value))


def set_title(title: str) -> None:
    """Replaces this process's name and command line, by which `ps` shows and `pkill` finds it."""
    _libc.prctl(_PR_SET_NAME, title.encode())
    start, end = procfs.own_command_line()
    if 0 < start < end:
        size = end - start
        ctypes.memmove(start, title.encode()[: size - 1].ljust(size, b"\0"), size)
