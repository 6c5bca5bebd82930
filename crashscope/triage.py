"""Groups many dumps by bug. Only a summary of each is kept, so that any number fits in memory."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from crashscope.analysis.model import Bug
from crashscope.dump.input import NoDumpError
from crashscope.dump.model import Dump
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline


class Group:
    """The dumps of one bug."""

    def __init__(self, bug: Bug) -> None:
        self.bug = bug
        self.dumps: list[Path] = []  # a file is listed once for each dump in it
        self.times: list[int] = []
        self.versions: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.example = Path()
        self.example_index: int | None = None  # from 1, where its file has several dumps
        self._example_rank = (False, -1)

    def add(self, dump: Dump, bug: Bug, path: Path, index: int | None) -> None:
        self.dumps.append(path)
        if dump.process.time is not None:
            self.times.append(dump.process.time)
        for name, version in _versions(dump, bug):
            self.versions[name][version] += 1
        # The best example to show is a complete dump, and among those the newest.
        rank = (dump.complete, dump.process.time or 0)
        if rank > self._example_rank:
            self._example_rank, self.bug = rank, bug
            self.example, self.example_index = path, index


def _versions(dump: Dump, bug: Bug) -> Iterator[tuple[str, str]]:
    """The versions that may tell when a bug came or went: of the program, package and Python."""
    for key in ("version", "release"):
        if key in dump.annotations:
            yield key, dump.annotations[key]
    if (blame := bug.blame) and blame.distribution and blame.version:
        yield blame.distribution, blame.version
    if dump.python:
        yield "Python", dump.python.version


class Triage:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._groups: dict[str, Group] = {}
        self.errors: list[tuple[Path, str]] = []
        self.without_dump: list[Path] = []

    def groups(self) -> list[Group]:
        """The group with the most dumps comes first."""
        return sorted(self._groups.values(), key=lambda group: -len(group.dumps))

    def files_in(self, paths: Iterable[Path]) -> list[Path]:
        """Lists each file once.

        Inside a folder it skips hidden folders and all but regular files.
        """
        found: dict[str, Path] = {}
        for path in paths:
            for file in self._walk(path) if os.path.isdir(path) else [path]:
                found.setdefault(os.path.realpath(file), file)
        return list(found.values())

    def _walk(self, top: Path) -> Iterator[Path]:
        def note(error: OSError) -> None:
            message = f"cannot read {error.filename}: {error.strerror}"
            self.errors.append((Path(error.filename), message))

        for folder, subfolders, names in os.walk(top, onerror=note):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            yield from filter(os.path.isfile, (Path(folder, name) for name in sorted(names)))

    def add(self, source: Path | BinaryIO) -> None:
        """Adds the dumps of a file or stream to their groups, or else notes why it cannot."""
        path = source if isinstance(source, Path) else Path("-")
        try:
            dumps = Dumps(source)
            for index, dump in enumerate(dumps, 1):
                self._add_dump(dump, path, index if len(dumps) > 1 else None)
        except NoDumpError:
            self.without_dump.append(path)
        except CrashscopeError as error:
            self.errors.append((path, str(error)))

    def _add_dump(self, dump: Dump, path: Path, index: int | None) -> None:
        bug = self._pipeline.signature(dump)
        if bug.signature not in self._groups:
            self._groups[bug.signature] = Group(bug)
        self._groups[bug.signature].add(dump, bug, path, index)
