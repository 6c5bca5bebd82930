"""Asks a process that we may not read, but that has crashscope in it, to write its own dump.

native/entry/linux/signals/asking.h is the other side. The signal is one that is ignored by default,
so a process that only seems to have the library comes to no harm.
"""

import ctypes
import itertools
import os
import re
import select
import signal
import socket
import time
from contextlib import suppress

from crashscope import datagrams
from crashscope.dump.input import MAX_INPUT_BYTES
from crashscope.outside.live import proc

_CAUGHT = ("SIGURG", "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGABRT")
# By the kernel's names: `sigwait` would give the signal to the program, and a write would be cut.
_HARMED_WAIT = re.compile(rb"sigtimedwait|write|send|wait_memory")
# A thread that is in the middle of an allocation does not answer, and the next is then asked.
_FIRST_PATIENCE_SECONDS = 0.1
_PATIENCE_SECONDS = 10


def ask(pid: int) -> str | None:
    """The text of the dump, or None if the process does not answer."""
    if not _seems_to_have_library(pid):
        return None
    number = int.from_bytes(os.urandom(4), "little") >> 1
    with datagrams.listen(f"crashscope-{number:016x}") as listener:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for tries, thread in enumerate(itertools.cycle(_threads_to_ask(pid))):
            # The signal goes to the whole process, but this thread is the kernel's first choice.
            refused = ctypes.CDLL(None).sigqueue(thread, signal.SIGURG, ctypes.c_void_p(number))
            left = deadline - time.monotonic()
            if left <= 0 or (refused and os.path.exists(f"/proc/{thread}")):
                break
            patience = min(_FIRST_PATIENCE_SECONDS * 2**tries, left)
            if select.select([listener], [], [], patience)[0] and (text := _receive(listener, pid)):
                return text
    return None


def _has(mask: str, name: str) -> bool:
    return bool(int(mask, 16) >> signal.Signals[name] - 1 & 1)


def _seems_to_have_library(pid: int) -> bool:
    caught = proc.status(f"/proc/{pid}")["SigCgt"]
    with suppress(PermissionError):
        if b"crashscope" not in proc.read(f"/proc/{pid}/maps"):
            return False
    return all(_has(caught, name) for name in _CAUGHT)


def _threads_to_ask(pid: int) -> list[int]:
    """A wait for a lock goes on by itself after a signal, so threads in one come first."""
    waits = {}
    for name in os.listdir(f"/proc/{pid}/task"):
        folder = f"/proc/{pid}/task/{name}"
        with suppress(OSError):
            status, wait = proc.status(folder), b""
            with suppress(OSError):
                wait = proc.read(f"{folder}/wchan")
            is_deaf = status["State"][0] in "ZXTt" or _has(status["SigBlk"], "SIGURG")
            if not is_deaf and not _HARMED_WAIT.search(wait):
                waits[int(name)] = wait
    return sorted(waits, key=lambda thread: b"futex" not in waits[thread])


def _receive(listener: socket.socket, pid: int) -> str | None:
    """Anyone may write to the socket, so only a file that the process itself sent counts."""
    with datagrams.receive(listener, 1 << 10, 1) as answer:
        if not answer.descriptors or answer.pid != pid:
            return None
        size = min(os.fstat(answer.descriptors[0]).st_size, MAX_INPUT_BYTES)
        return os.pread(answer.descriptors[0], size, 0).decode("ascii", "replace")
