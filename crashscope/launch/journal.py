"""How the watched processes tell `crashscope run` of their dumps. native/capture/announce.c writes.

An entry is a dump's path and a NUL. A writer holds no descriptor, but opens one of two ways in:

- A FIFO in a private folder, whose path is in the environment. It is out of reach after a change of
  user or of root folder, and does not exist if nothing is writable.
- A datagram socket in the abstract namespace, which is out of reach only from another network
  namespace. Anybody there can see it and send to it. So it is named by just the start of the FIFO's
  random name, and an entry counts only if the whole name comes before it.
"""

import os
import queue
import shutil
import socket
import stat
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_PUBLIC_DIGITS = 16  # as in native/os/linux/journal.c
_SECRET_DIGITS = 32
_MOST_AT_ONCE = 1024  # datagrams, so that a stranger's flood cannot keep signals waiting
CREDENTIALS = struct.Struct("iII")  # struct ucred: process, user and group


def listen(name: str) -> socket.socket:
    """An abstract datagram socket that says who sent each message."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    listener.bind(f"\0{name}")
    listener.setblocking(False)
    return listener


def _private_folder() -> str | None:
    """A container with a read-only root usually has /dev/shm still."""
    for parent in filter(None, [os.environ.get("TMPDIR"), "/tmp", "/dev/shm"]):
        with suppress(OSError):
            return os.path.abspath(tempfile.mkdtemp(prefix="crashscope-run-", dir=parent))
    return None


class Journal:
    def __init__(self) -> None:
        self._name = os.urandom((_PUBLIC_DIGITS + _SECRET_DIGITS) // 2).hex()
        self._folder = _private_folder()
        self.path = Path(self._folder or os.devnull, self._name)  # nothing can be under a device
        self.readers: dict[int, Callable[[], None]] = {}
        self._entries: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._partial_entry = b""
        with suppress(OSError):
            os.mkfifo(self.path, 0o600)
            # As a writer too, we never see its end.
            self._fifo = os.open(self.path, os.O_RDWR | os.O_NONBLOCK)
            self.readers[self._fifo] = self._read_fifo
        with suppress(OSError):
            self._socket = listen(f"crashscope-{self._name[:_PUBLIC_DIGITS]}")
            self.readers[self._socket.fileno()] = self._read_socket

    def end(self) -> None:
        self._entries.put(None)

    def remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def dumps(self) -> Iterator[Path]:
        """Yields each dump as it is entered, until `end`. For another thread than the readers'.

        An entry that starts with "+" is a heap dump that is still being rewritten. It is the last
        word only of a program that was killed and could leave no other.
        """
        unfinished: list[Path] = []
        finished: set[Path] = set()
        for entry in map(os.fsdecode, iter(self._entries.get, None)):
            if entry.startswith("+"):
                unfinished.append(Path(entry[1:]))
            else:
                finished.add(Path(entry))
                yield Path(entry)
        yield from (path for path in unfinished if path not in finished and path.exists())

    def _read_fifo(self) -> None:
        with suppress(BlockingIOError):
            text = self._partial_entry + os.read(self._fifo, 1 << 20)
            *entries, self._partial_entry = text.split(b"\0")
            for entry in entries:
                self._entries.put(entry)

    def _read_socket(self) -> None:
        with suppress(BlockingIOError):
            for _ in range(_MOST_AT_ONCE):
                room = socket.CMSG_SPACE(CREDENTIALS.size)  # and so none for descriptors
                message, extras, _, _ = self._socket.recvmsg(1 << 13, room)
                name, entry, *_ = *message.split(b"\0"), b""
                if name == self._name.encode() and extras:
                    _, user, _ = CREDENTIALS.unpack(extras[0][2])
                    if _may_name(user, entry.removeprefix(b"+")):
                        self._entries.put(entry)


def _may_name(user: int, path: bytes) -> bool:
    """A process that gave up our privileges must not have us read files on its behalf."""
    if user in (0, os.geteuid()):
        return True
    with suppress(OSError):
        status = os.lstat(path)
        return stat.S_ISREG(status.st_mode) and status.st_uid == user
    return False
