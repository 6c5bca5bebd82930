"""What `crashscope watch DUMP` shows: the snapshots that tracked processes keep up to date."""

import os
import tempfile
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from crashscope.cli.streams import tell
from crashscope.dump import files
from crashscope.dump.model import Dump
from crashscope.dump.reader import read_dump
from crashscope.errors import CrashscopeError
from crashscope.library import DEFAULT_PATH
from crashscope.pipeline import Pipeline
from crashscope.report.heap_table import Shown

POLL_SECONDS = 0.25
FRESH_SECONDS = 3  # a process whose snapshot is this new counts as running
POLLS_FOR_LAST_DUMP = 4  # `crashscope run` saves it a moment after the snapshot has gone
HOW_TO_TRACK = "crashscope run --heap track -- COMMAND"


def is_heap_dump(path: Path) -> bool:
    try:
        return read_dump(path).kind == "heap"
    except CrashscopeError:
        return False


def find_dump(given: Path | None, wait: bool) -> Path:
    """A program that has only just started has no dump yet."""
    told = False
    while True:
        if given and not given.is_dir() and (path := files.or_its_snapshot(given)).exists():
            return path
        if not given or given.is_dir():
            newest = next(filter(is_heap_dump, files.dumps(given or Path.cwd())), None)
            if newest:
                return newest
        missing = f"no heap dump {'at' if given else 'in'} {given or 'this folder'}"
        if not wait:
            raise CrashscopeError(f"there is {missing}; one is kept by: {HOW_TO_TRACK}")
        if not told:
            tell(f"Waiting: there is {missing} yet ({HOW_TO_TRACK})")
        told = True
        time.sleep(POLL_SECONDS)


def state_of(dump: Dump) -> str:
    summary = dump.heap.summary
    if dump.kind != "heap" or not summary or summary.occasion != "running":
        return {"crash": "crashed", "heap": "ended"}.get(dump.kind, "a single dump")
    # A process in another container has an ID that means nothing here, but keeps writing.
    is_fresh = time.time() - (dump.process.time or 0) < FRESH_SECONDS
    return (
        "running" if is_fresh or process_exists(dump.process.pid) else "ended without a last dump"
    )


def process_exists(pid: int) -> bool:
    if os.name != "posix":
        return True
    try:
        os.getpgid(pid)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def read_when_written(path: Path) -> Dump:
    """A process's first dump is written in place, and only the later ones atomically."""
    for _ in range(int(FRESH_SECONDS / POLL_SECONDS)):
        if path.stat().st_size and (dump := read_dump(path)).complete:
            return dump
        time.sleep(POLL_SECONDS)
    return read_dump(path)


def last_dump_of(pid: int, snapshot: Path) -> Path | None:
    """The file that a process's snapshot has given way to. A clean worker leaves none."""
    for path in files.dumps(snapshot.parent):
        with suppress(CrashscopeError):
            if read_dump(path).process.pid == pid:
                return path
    return None


class Followed:
    """The dump of one process."""

    def __init__(self, path: Path, pipeline: Pipeline) -> None:
        self._path, self._pipeline = path, pipeline
        self._version = 0, 0
        self._missed = 0
        try:
            self.shown = self._read()
        except OSError as error:
            raise CrashscopeError(f"cannot read {path}: {error.strerror}") from error

    def _read(self) -> Shown:
        status = self._path.stat()
        if self._version == (status.st_ino, status.st_mtime_ns):
            return self.shown._replace(state=state_of(self.shown.report.dump))
        self._version = status.st_ino, status.st_mtime_ns
        report = self._pipeline.report(read_when_written(self._path))
        if report.heap is None or (report.heap.estimated and report.dump.kind != "heap"):
            why = " ".join(report.dump.notes) or f"Track the heap with: {HOW_TO_TRACK}"
            raise CrashscopeError(f"{self._path} has no record of the live heap. {why}")
        return Shown(report, report.heap, state_of(report.dump))

    def refresh(self) -> None:
        if not self._path.exists():
            self._path = last_dump_of(self.shown.report.dump.process.pid, self._path) or self._path
        try:
            self.shown, self._missed = self._read(), 0
        except (OSError, CrashscopeError):
            self._missed += 1
            if self._missed > POLLS_FOR_LAST_DUMP:
                self.shown = self.shown._replace(state="ended")


def running_snapshots(place: Path, parents: Container[int] | None = None) -> Iterator[Path]:
    """Those at a dump's path or in a folder. Only the children of `parents`, if that is given."""
    for path in filter(files.is_snapshot, files.dumps(place)):
        with suppress(CrashscopeError):
            dump = read_dump(path)
            if state_of(dump) == "running" and (parents is None or dump.process.parent in parents):
                yield path


def updates(first: Path, place: Path | None, pipeline: Pipeline) -> Iterator[list[Shown]]:
    """Yields whenever a process's dump or state changes, until all have ended.

    The processes are those that keep a snapshot at `place`; or if none does, that of `first`.
    """
    followed: dict[Path, Followed] = {}
    before: list[Shown] = []
    while True:
        if place:
            found = list(running_snapshots(place))
            # A worker that has dropped its privileges may have only the temporary folder left.
            pids = {files.process_of_snapshot(path) or 0 for path in found}
            found += running_snapshots(Path(tempfile.gettempdir(), DEFAULT_PATH), pids)
            for path in set(found) - set(followed):
                with suppress(CrashscopeError):  # it has ended meanwhile
                    followed[path] = Followed(path, pipeline)
        followed = followed or {first: Followed(first, pipeline)}
        running = {path: each for path, each in followed.items() if each.shown.state == "running"}
        followed = running or followed
        shown = [each.shown for each in followed.values()]
        if shown != before:
            yield (before := shown)
        if not running:
            return
        time.sleep(POLL_SECONDS)
        for each in followed.values():
            each.refresh()
