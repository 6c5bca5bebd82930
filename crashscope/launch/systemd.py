"""systemd knows a service by the process ID that it started, which under `run` is ours."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

from crashscope.datagrams import MOST_AT_ONCE, Datagram, listen, receive
from crashscope.launch.assistant import Assistant
from crashscope.launch.procfs import RELAY_TITLE, is_our_descendant

# Each tells one process that the sockets, or the watchdog, are its own and not an ancestor's.
_PID_VARIABLES = ("LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID")
_MOST_BYTES = 1 << 16  # more than systemd reads
_MOST_DESCRIPTORS = 253  # the kernel's SCM_MAX_FD


def readdressed(variables: Mapping[str, str]) -> dict[str, str]:
    """In the child: what was addressed to the supervisor is now addressed to this process."""
    names = [name for name in _PID_VARIABLES if variables.get(name) == str(os.getppid())]
    result = {**variables, **dict.fromkeys(names, str(os.getpid()))}
    if "LISTEN_PID" in names:
        result.pop("LISTEN_PIDFDID", None)  # an optional second check, which names the supervisor
    return result


class NotifyRelay:
    """Takes the place of NOTIFY_SOCKET, since by default systemd listens only to its own child.

    We repeat the program's messages as ours. An assistant repeats those of its descendants, so that
    the unit's NotifyAccess= still decides whether they count.
    """

    def __init__(self, address: str) -> None:
        self._manager = f"\0{address[1:]}" if address.startswith("@") else address
        name = f"crashscope-notify-{os.urandom(8).hex()}"
        self._listener = listen(name)
        self.address = f"@{name}"

    @classmethod
    def if_needed(cls) -> "NotifyRelay | None":
        address = os.environ.get("NOTIFY_SOCKET", "")
        return cls(address) if address.startswith(("/", "@")) else None

    def start(self, program: int) -> dict[int, Callable[[], None]]:
        """Returns the reader for the supervisor to call."""
        self._program, self._supervisor = program, os.getpid()
        self._assistant = Assistant(RELAY_TITLE, self._serve)
        self._assistant.channel.setblocking(False)
        return {self._listener.fileno(): self._relay}

    def close(self) -> None:
        """Lets the assistant repeat what it has been given."""
        self._assistant.channel.shutdown(socket.SHUT_WR)
        self._assistant.wake()
        with suppress(ChildProcessError):
            os.waitpid(self._assistant.pid, 0)

    def _relay(self) -> None:
        with suppress(BlockingIOError):
            for _ in range(MOST_AT_ONCE):
                with receive(self._listener, _MOST_BYTES, _MOST_DESCRIPTORS) as datagram:
                    self._pass_on(datagram)

    def _pass_on(self, datagram: Datagram) -> None:
        message, files, pid, user = datagram
        with suppress(OSError):
            if pid == self._program:
                self._tell_manager(message, files)
            elif message and (user in (0, os.geteuid()) or is_our_descendant(pid)):
                socket.send_fds(self._assistant.channel, [message], files)

    def _serve(self, channel: socket.socket) -> None:
        while True:
            with receive(channel, _MOST_BYTES, _MOST_DESCRIPTORS) as (message, files, _, _):
                if not message:
                    return
                with suppress(OSError):
                    self._tell_manager(message, files)

    def _tell_manager(self, message: bytes, files: list[int]) -> None:
        """Naming the program as the main process, as many do, means us: we have its status."""
        program, us = (b"MAINPID=%d" % pid for pid in (self._program, self._supervisor))
        lines = [us if line == program else line for line in message.split(b"\n")]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(5)  # a manager that does not read must not stop our signals for ever
            manager.connect(self._manager)
            socket.send_fds(manager, [b"\n".join(lines)], files)
