"""Groups many dumps by bug. Only a summary of each is kept, so any number fits in memory."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from crashscope.analysis.model import Identity
from crashscope.dump.input import NoDumpError
from crashscope.dump.model import Dump
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline


class Group:
    """The dumps of one bug."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.dumps: list[Path] = []  # a file stands once for each of its dumps
        self.times: list[int] = []
        self.versions: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.example = Path()
        self.example_index: int | None = None  # from 1, where its file has several dumps
        self._example_merit = (False, -1)

    def add(self, dump: Dump, identity: Identity, path: Path, index: int | None) -> None:
        self.dumps.append(path)
        if dump.process.time is not None:
            self.times.append(dump.process.time)
        for name, version in _versions(dump, identity):
            self.versions[name][version] += 1
        merit = (dump.complete, dump.process.time or 0)
        if merit > self._example_merit:
            self._example_merit, self.identity = merit, identity
            self.example, self.example_index = path, index


def _versions(dump: Dump, identity: Identity) -> Iterator[tuple[str, str]]:
    for key in ("version", "release"):
        if key in dump.annotations:
            yield key, dump.annotations[key]
    if (blame := identity.blame) and blame.distribution and blame.version:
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
        """The commonest first."""
        return sorted(self._groups.values(), key=lambda group: -len(group.dumps))

    def files_in(self, paths: Iterable[Path]) -> list[Path]:
        """Each file once. Inside folders, only regular files that are not in hidden folders."""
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
        """Takes in the dumps of a file or stream, or else notes why it cannot."""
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
        identity = self._pipeline.signature(dump)
        if identity.signature not in self._groups:
            self._groups[identity.signature] = Group(identity)
        self._groups[identity.signature].add(dump, identity, path, index)
