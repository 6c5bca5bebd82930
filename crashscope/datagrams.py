"""Unix datagrams that come with their sender's credentials, and perhaps with descriptors."""

import array
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

# How many to read before the supervisor looks at its signals again. Anybody can send to an abstract
# socket, and a stranger's flood must not keep those waiting.
MOST_AT_ONCE = 1024
_CREDENTIALS = struct.Struct("iII")  # struct ucred: process, user and group


class Datagram(NamedTuple):
    content: bytes
    descriptors: list[int]
    pid: int  # 0 if it is unknown
    user: int | None


def listen(name: str) -> socket.socket:
    """An abstract datagram socket that says who sent each message."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    listener.bind(f"\0{name}")
    listener.setblocking(False)
    return listener


@contextmanager
def receive(source: socket.socket, most_bytes: int, most_descriptors: int) -> Iterator[Datagram]:
    """Gives the next datagram, and closes its descriptors afterwards."""
    descriptors = array.array("i")
    room = socket.CMSG_SPACE(_CREDENTIALS.size)
    room += socket.CMSG_SPACE(most_descriptors * descriptors.itemsize)
    content, extras, _, _ = source.recvmsg(most_bytes, room, socket.MSG_CMSG_CLOEXEC)
    attached = {kind: value for _, kind, value in extras}
    descriptors.frombytes(attached.get(socket.SCM_RIGHTS, b""))
    try:
        sender = attached.get(socket.SCM_CREDENTIALS)
        pid, user = _CREDENTIALS.unpack(sender)[:2] if sender else (0, None)
        yield Datagram(content, list(descriptors), pid, user)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
