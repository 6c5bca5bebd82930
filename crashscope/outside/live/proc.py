"""What /proc says about a process and its threads. Everything here may raise OSError."""

import os
import time
from typing import NamedTuple

from crashscope.outside.target import Thread

_MOST_LINKS = 40  # as the kernel allows


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def status(folder: str) -> dict[str, str]:
    lines = os.fsdecode(read(f"{folder}/status")).split("\n")
    return {key: value for key, _, value in (line.partition(":\t") for line in lines)}


def own_id(fields: dict[str, str]) -> int:
    """The ID that a thread or process has in its own container."""
    return int(fields.get("NSpid", fields["Pid"]).split()[-1])


class Look(NamedTuple):
    """A thread at one moment. It has a `pc` and an `sp` only if it is blocked.

    If two looks at a blocked thread are equal, it has not run in between.
    """

    thread: Thread
    sleeps: int  # how often it has blocked
    switches: int  # how often it has left a CPU, for any reason


def look_at(folder: str) -> Look | None:
    """None if the thread has ended."""
    try:
        # This comes first, since reading it waits until a thread that is blocking has left its CPU.
        words = read(f"{folder}/syscall").split() if os.path.exists(f"{folder}/syscall") else []
        fields = status(folder)
    except (FileNotFoundError, ProcessLookupError):
        return None
    if fields["State"][0] in "ZX":
        return None
    thread = Thread(own_id(fields), fields["Name"], fields["State"][0])
    if len(words) > 1:  # else it is "running"
        number, *arguments, sp, pc = (int(word, 0) for word in words)
        thread = thread._replace(pc=pc, sp=sp, syscall=number, arguments=arguments)
    sleeps = int(fields.get("voluntary_ctxt_switches", 0))
    return Look(thread, sleeps, sleeps + int(fields.get("nonvoluntary_ctxt_switches", 0)))


def _stat(folder: str, field: int) -> float:
    """A field that counts clock ticks, in seconds. They are numbered as in proc(5)."""
    ticks = read(f"{folder}/stat").rpartition(b") ")[2].split()[field - 3]
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(folder: str) -> float:
    try:
        return int(read(f"{folder}/schedstat").split()[0]) / 1e9
    except FileNotFoundError:  # the kernel was built without it, and there is only a coarser one
        return _stat(folder, 14)


def start_time(folder: str) -> float:
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + _stat(folder, 22)


def path_in(root: str, path: str) -> str:
    """Follows links as the process would. The kernel would take an absolute one from our root."""
    done: list[str] = []
    waiting, links = path.split("/")[::-1], 0
    while waiting and links <= _MOST_LINKS:
        part = waiting.pop()
        if part in ("", ".", ".."):
            done = done[:-1] if part == ".." else done
        elif os.path.islink(place := "/".join([root, *done, part])):
            link, links = os.readlink(place), links + 1
            done = [] if link.startswith("/") else done
            waiting += link.split("/")[::-1]
        else:
            done.append(part)
    return "" if waiting else "/".join([root, *done])
