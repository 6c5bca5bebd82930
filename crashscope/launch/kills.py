"""Notices the processes that have gone and left their snapshot behind, as only a kill does."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashscope.launch import procfs

POLL_SECONDS = 1
_COUNTS_KEPT = 3
_END = re.compile(rb"^(cs\d+) end records=(\d+) ;\n\Z", re.M)


class Kill(NamedTuple):
    snapshot: Path
    pid: int | None
    seconds_later: float  # than the snapshot, when the process was found to be gone
    by_kernel: bool  # the kernel has killed a process for memory meanwhile

    def note_in_snapshot(self) -> None:
        """Adds a record before the last, so that whoever gets the dump knows what we know."""
        later_ms = max(0, int(self.seconds_later * 1000))
        with (
            suppress(OSError),
            open(os.open(self.snapshot, os.O_RDWR | os.O_NOFOLLOW), "r+b") as file,
        ):
            if end := _END.search(file.read()):
                tag, count = end[1].decode(), int(end[2])
                file.seek(end.start())
                file.write(
                    f"{tag} killed later-ms={later_ms} by-kernel={self.by_kernel:d} ;\n"
                    f"{tag} end records={count + 1} ;\n".encode()
                )


def _kills_for_memory() -> int:
    """The kernel's count, for the whole machine and all its cgroups."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M):
            return int(found[1])
    return 0


def _remove_unfinished_replacements(snapshot: Path) -> None:
    """The next snapshot is written beside this one and then renamed, which a kill may prevent.

    The process may have had fewer privileges than we have, so only its owner's files go.
    """
    owner = snapshot.lstat().st_uid
    replacement = re.compile(rf"{re.escape(snapshot.name)}(\.[0-9]+)?\.new")
    with suppress(OSError):
        for path in snapshot.parent.iterdir():
            if replacement.fullmatch(path.name) and path.lstat().st_uid == owner:
                path.unlink()


class Kills:
    def __init__(self) -> None:
        # With the ID of its process; None if we cannot see that, as in another PID namespace.
        self._watched: dict[Path, int | None] = {}
        # The kernel's count from shortly before the last poll. A process that has been killed may
        # take a moment to give its memory back and vanish.
        self._counts: list[int] = []
        self._polled = 0.0

    def __bool__(self) -> bool:
        return bool(self._watched)

    def watch(self, snapshot: Path) -> None:
        if not self._watched:
            self._counts = [_kills_for_memory()] * _COUNTS_KEPT
        from crashscope.dump.files import process_of_snapshot

        pid = process_of_snapshot(snapshot) or 0
        self._watched[snapshot] = pid if procfs.look_up(pid) else None

    def poll(self, is_last: bool = False) -> Iterator[Kill]:
        if not self._watched or not (is_last or time.monotonic() >= self._polled + POLL_SECONDS):
            return
        self._polled = time.monotonic()
        earlier, self._counts = self._counts[0], [*self._counts[1:], _kills_for_memory()]
        for path, pid in list(self._watched.items()):
            is_running = procfs.look_up(pid) if pid else not is_last
            if is_running and path.exists():
                continue
            del self._watched[path]
            with suppress(OSError):  # it has been withdrawn
                _remove_unfinished_replacements(path)
                yield Kill(
                    path, pid, time.time() - path.stat().st_mtime, self._counts[-1] > earlier
                )
