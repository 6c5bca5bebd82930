"""How the watched processes speak to `crashscope run`. native/state/journal.c writes.

An entry ends with a NUL. It is the path of a dump; "+" and the path of a running process's
snapshot; or an event, "@NAME PID DETAIL". A writer holds no descriptor, but opens one of two ways
in:

- A FIFO in a private folder, whose path is in the environment. It is out of reach after a change of
  user or of root folder, and does not exist if nothing is writable.
- A datagram socket in the abstract namespace, which is out of reach only from another network
  namespace. Anybody there can see it and send to it. So it is named by just the start of the FIFO's
  random name, and an entry counts only if the whole name comes before it. The event "@dump" comes
  this way, with the descriptor of a file in memory that holds the dump.
"""

import fcntl
import os
import queue
import select
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashscope.datagrams import MOST_AT_ONCE, listen, receive

_PUBLIC_DIGITS = 16  # as in native/os/linux/journal.c
_SECRET_DIGITS = 32
_LONGEST_ENTRY = 1 << 13  # a path, and room to spare
_FIFO_BYTES = 1 << 20  # the most that Linux grants without privileges
_BATCH_SECONDS = 0.005
_F_GET_SEALS = 1034  # conda's Python is built without the name
_LARGEST_DUMP = 32 << 20  # real ones are a hundredth of this


class Event(NamedTuple):
    """News of a tracked process. launch/tree.py says what each name means."""

    name: str
    pid: int
    detail: str = ""


class Snapshot(NamedTuple):
    path: Path


class ProgramEnded(NamedTuple):
    status: int  # minus the signal, if one ended it


# A dump comes as the path of its file, or as its text if the process left the saving to us.
Entry = Path | bytes | Snapshot | Event | ProgramEnded


def _private_folder() -> str | None:
    """A container with a read-only root usually has /dev/shm still."""
    for parent in filter(None, [os.environ.get("TMPDIR"), "/tmp", "/dev/shm"]):
        with suppress(OSError):
            return os.path.abspath(tempfile.mkdtemp(prefix="crashscope-run-", dir=parent))
    return None


class Journal:
    """The supervisor calls `readers` until the program ends. Another thread calls `take`."""

    def __init__(self) -> None:
        self._name = os.urandom((_PUBLIC_DIGITS + _SECRET_DIGITS) // 2).hex()
        self._folder = _private_folder()
        self.path = Path(self._folder or os.devnull, self._name)  # nothing can be under a device
        self.readers: dict[int, Callable[[], None]] = {}
        self._entries: queue.SimpleQueue[Entry] = queue.SimpleQueue()
        self._partial_entry = b""
        self._fifo: int | None = None
        self._socket: socket.socket | None = None
        self._has_ended = False
        with suppress(OSError):
            os.mkfifo(self.path, 0o600)
            # As a writer too, we never see its end.
            self._fifo = os.open(self.path, os.O_RDWR | os.O_NONBLOCK)
            self.readers[self._fifo] = self._read_fifo_in_batches
            fcntl.fcntl(self._fifo, fcntl.F_SETPIPE_SZ, _FIFO_BYTES)
        with suppress(OSError):
            self._socket = listen(f"crashscope-{self._name[:_PUBLIC_DIGITS]}")
            self.readers[self._socket.fileno()] = self._read_socket

    def end(self, status: int) -> None:
        self._entries.put(ProgramEnded(status))

    def remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def take(self, seconds: float | None) -> Entry | None:
        """The next entry, or None if there is none in this time."""
        if self._has_ended and self._entries.empty() and self.readers:
            waiting = select.poll()
            for descriptor in self.readers:
                waiting.register(descriptor, select.POLLIN)
            for descriptor, _ in waiting.poll(1000 * (seconds or 0)):
                self.readers[descriptor]()
            seconds = 0
        try:
            entry = self._entries.get(timeout=seconds)
        except queue.Empty:
            return None
        self._has_ended |= isinstance(entry, ProgramEnded)
        return entry

    def close(self) -> None:
        """Leaves later dumps to their processes. `take` still gives those that were sent."""
        if self._socket:
            self._socket.shutdown(socket.SHUT_RD)
            self._read_socket()
            self._socket.close()
        self._read_fifo()
        self.readers = {}

    def _read_fifo_in_batches(self) -> None:
        """To wake two threads for each event would cost a short process half of its bare time."""
        if self._read_fifo():
            time.sleep(_BATCH_SECONDS)

    def _read_fifo(self) -> bool:
        if self._fifo is None:
            return False
        with suppress(BlockingIOError):
            text = self._partial_entry + os.read(self._fifo, _FIFO_BYTES)
            *entries, self._partial_entry = text.split(b"\0")
            for entry in filter(None, map(_parse, entries)):
                self._entries.put(entry)
            return True
        return False

    def _read_socket(self) -> None:
        entries: list[Entry | None] = []
        with suppress(BlockingIOError):
            while len(entries) < MOST_AT_ONCE:
                entries.append(self._receive())
        self._read_fifo()  # a process's start comes that way, and must stay ahead of its dump
        for entry in filter(None, entries):
            self._entries.put(entry)

    def _receive(self) -> Entry | None:
        assert self._socket
        with receive(self._socket, _LONGEST_ENTRY, 1) as (message, descriptors, _, user):
            name, text, *_ = *message.split(b"\0"), b""
            if name != self._name.encode() or user is None:
                return None
            if descriptors:
                return _read_memory_file(descriptors[0])
            is_allowed = text.startswith(b"@") or _may_name(user, text.removeprefix(b"+"))
            return _parse(text) if is_allowed else None


def _parse(entry: bytes) -> Entry | None:
    text = os.fsdecode(entry)
    if text.startswith("@"):
        name, pid, detail, *_ = *text[1:].split(" ", 2), "", ""
        return Event(name, int(pid), detail) if pid.isdecimal() and len(pid) < 10 else None
    return Snapshot(Path(text[1:])) if text.startswith("+") else Path(text)


def _read_memory_file(descriptor: int) -> bytes | None:
    """Only a file in memory has seals. Reading any other kind could block for ever."""
    with suppress(OSError):
        fcntl.fcntl(descriptor, _F_GET_SEALS)
        return os.pread(descriptor, min(os.fstat(descriptor).st_size, _LARGEST_DUMP), 0)
    return None


def _may_name(user: int, path: bytes) -> bool:
    """A process that gave up our privileges must not have us read files on its behalf."""
    if user in (0, os.geteuid()):
        return True
    with suppress(OSError):
        status = os.lstat(path)
        return stat.S_ISREG(status.st_mode) and status.st_uid == user
    return False
