"""The symbol store: it keeps the binaries and debug files of builds for dumps that arrive later."""

import filecmp
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from crashscope.errors import CrashscopeError
from crashscope.symbols.files.safe import atomic_write
from crashscope.symbols.identity import Candidate, Identity, parse_identity, reason, try_examine
from crashscope.symbols.search import links, search_paths, wheels
from crashscope.symbols.search.store_layout import store_paths

Detail = Literal["debug information", "function names only", "stripped"]


class StoredBuild(NamedTuple):
    identity: Identity
    name: str
    detail: Detail
    size: int


class Outcome(NamedTuple):
    added: list[StoredBuild]
    unchanged: list[StoredBuild]
    problems: list[str]


class NamedFile(NamedTuple):
    name: str
    file: Candidate


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def add(self, paths: Sequence[Path]) -> Outcome:
        """Copies in every binary under these paths, with the debug files that they link to."""
        for path in paths:
            search_paths.check_usable(path)
        outcome = Outcome([], [], [])
        with tempfile.TemporaryDirectory(prefix="crashscope-") as scratch:
            found = list(_binaries(paths, Path(scratch), outcome.problems))
            for identity, files in _by_build(found, outcome.problems).items():
                try:
                    changed = self._keep(identity, files)
                except OSError as error:
                    where = f"cannot copy {files[0].name} to {self.root}"
                    raise CrashscopeError(f"{where}: {reason(error)}") from error
                if build := self._describe(identity):
                    (outcome.added if changed else outcome.unchanged).append(build)
        return outcome

    def builds(self) -> list[StoredBuild]:
        names = {p.parent.name + p.name for p in self.root.glob(".build-id/*/*")}
        names |= {p.name for p in self.root.glob(".code-hash/*")}
        identities = {parse_identity(name.partition(".")[0]) for name in names}
        builds = [self._describe(identity) for identity in identities if identity]
        return sorted(filter(None, builds), key=lambda build: (build.name, build.identity))

    def remove(self, ids: Sequence[str]) -> list[StoredBuild]:
        """Removes all of these builds, or none if one is not there."""
        builds = []
        for text in dict.fromkeys(ids):
            identity = parse_identity(text)
            if not identity or not (build := self._describe(identity)):
                raise CrashscopeError(f"{self.root} has no build {text}; see `symbols list`")
            builds.append(build)
        try:
            for path in (
                path for build in builds for path in store_paths(self.root, build.identity)
            ):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise CrashscopeError(f"cannot remove {error.filename}: {reason(error)}") from error
        return builds

    def _keep(self, identity: Identity, files: list[NamedFile]) -> bool:
        """Stores a build's most useful binary and debug file. Tells whether anything changed."""
        places = store_paths(self.root, identity)
        best: dict[Path, Candidate] = {}
        for _, file in sorted(files, key=lambda named: _usefulness(named.file)):
            is_debug = file.contents.has_dwarf or not file.contents.code
            best[places.debug if is_debug else places.binary] = file
        changes = {place: file for place, file in best.items() if _improves(file, place)}
        for place, file in changes.items():
            with atomic_write(place) as partial:
                with file.path.open("rb") as original, partial.open("wb") as copy:
                    shutil.copyfileobj(original, copy)
                    copy.flush()
                    os.fsync(copy.fileno())  # the build is often deleted next
                # The copy keeps the build's time, because source that is newer than that is not
                # quoted.
                built = file.path.stat()
                os.utime(partial, ns=(built.st_atime_ns, built.st_mtime_ns))
        name, file = max(files, key=lambda named: bool(named.file.contents.code))
        if changes and (file.contents.code or not places.name.exists()):
            places.name.write_text(name + "\n", encoding="utf-8", errors="replace")
        return bool(changes)

    def _describe(self, identity: Identity) -> StoredBuild | None:
        places = store_paths(self.root, identity)
        files = [file for file in map(try_examine, (places.debug, places.binary)) if file]
        if not files:
            return None
        detail: Detail = "stripped"
        if any(file.contents.has_dwarf for file in files):
            detail = "debug information"
        elif any(file.contents.has_symtab for file in files):
            detail = "function names only"
        size = sum(file.path.stat().st_size for file in files)
        return StoredBuild(identity, _stored_name(places.binary), detail, size)


def _stored_name(path: Path) -> str:
    """The name that a file had before it went into a store, if it lies in one."""
    note = path.with_suffix(".name")
    if {".build-id", ".code-hash"}.isdisjoint(path.absolute().parts[-3:]) or not note.is_file():
        return ""
    return note.read_text(encoding="utf-8", errors="replace").strip()


def _binaries(paths: Sequence[Path], scratch: Path, problems: list[str]) -> Iterator[NamedFile]:
    for path, is_archive in (found for root in paths for found in search_paths.walk(root)):
        if not is_archive:
            if file := try_examine(path):
                yield NamedFile(_stored_name(path) or path.name, file)
            continue
        try:
            for member, copy in wheels.unpack_binaries(path, Path(tempfile.mkdtemp(dir=scratch))):
                if file := try_examine(copy):
                    yield NamedFile(posixpath.basename(member), file)
        except CrashscopeError as error:
            problems.append(str(error))


def _by_build(found: list[NamedFile], problems: list[str]) -> dict[Identity, list[NamedFile]]:
    """Groups files by identity.

    A debug file without a build ID goes with the binary that links to it, and a dwz supplement
    counts as a build of its own.
    """
    builds: dict[Identity, list[NamedFile]] = {}
    anonymous = [named for named in found if not named.file.identity]
    for named in found:
        if identity := named.file.identity:
            builds.setdefault(identity, []).extend([named, *_debug_files(named.file, anonymous)])
    for _, file in [named for files in builds.values() for named in files]:
        link = file.contents.supplement
        for other in filter(None, map(try_examine, links.supplement_paths(file))):
            if link and other.identity and other.identity.value == link.check:
                builds.setdefault(other.identity, [NamedFile(other.path.name, other)])
    claimed = {named.file.path.resolve() for files in builds.values() for named in files}
    problems += [
        f"{name} has no build ID, so add it together with the binary that links to it"
        for name, file in anonymous
        if file.contents.is_linked
        and file.contents.has_dwarf
        and file.path.resolve() not in claimed
    ]
    return builds


def _debug_files(binary: Candidate, anonymous: list[NamedFile]) -> list[NamedFile]:
    if binary.contents.has_dwarf:
        return []
    name = links.debug_name(binary)
    nearby = [file for file in map(try_examine, links.debug_paths(binary)) if file]
    in_its_store = binary.path.with_name(f"{binary.path.name}.debug")
    nearby += [
        file for known_as, file in anonymous if known_as == name or file.path == in_its_store
    ]
    return [NamedFile(name, file) for file in nearby if links.is_debug_file_of(binary, file)]


def _usefulness(file: Candidate) -> tuple[bool, bool, bool]:
    return file.contents.has_dwarf, bool(file.contents.code), file.contents.has_symtab


def _improves(file: Candidate, place: Path) -> bool:
    """A less useful file never replaces the stored one.

    An equally useful one does if it differs, which repairs a damaged copy.
    """
    stored = try_examine(place)
    if stored is None or _usefulness(file) > _usefulness(stored):
        return True
    return _usefulness(file) == _usefulness(stored) and not filecmp.cmp(
        file.path, place, shallow=False
    )
