"""Finds the local files that belong to a module of a dump.

Candidate paths are tried from the cheapest to the dearest. Whether a file is used depends on its
identity alone, and never on where it was found.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from crashscope.dump.model import Module
from crashscope.symbols.files.python_environment import environment_folders
from crashscope.symbols.files.safe import local_path, path_suffixes
from crashscope.symbols.identity import (
    Candidate,
    Identity,
    identity_of,
    parse_identity,
    try_examine,
)
from crashscope.symbols.model import ModuleFiles
from crashscope.symbols.search import advice, debuginfod, links, vdso
from crashscope.symbols.search.search_paths import SearchPaths
from crashscope.symbols.search.store_layout import default_store, store_paths, stored_files


class Search:
    """The best binary and debug file of one build among those seen so far."""

    def __init__(self, wanted: Identity, wants_dwarf: bool = True) -> None:
        self.wanted, self.wants_dwarf = wanted, wants_dwarf
        self.binary: Candidate | None = None
        self.debug: Candidate | None = None
        self.refused: list[str] = []

    @property
    def has_dwarf(self) -> bool:
        return self.debug is not None and self.debug.contents.has_dwarf

    @property
    def is_complete(self) -> bool:
        return self.binary is not None and self.has_dwarf

    def take(self, file: Candidate) -> None:
        if file.contents.code and not self.binary:
            self.binary = file
        if not self.debug or _detail(file) > _detail(self.debug):
            self.debug = file


class Locator:
    def __init__(self, symbols: Sequence[Path] = ()) -> None:
        self._given = SearchPaths(symbols)
        self._stores = (*self._given.paths, default_store())
        self._environment = environment_folders()
        self._servers = debuginfod.Debuginfod()
        self._found: dict[tuple[str, Identity | None], ModuleFiles] = {}

    def find(self, module: Module) -> ModuleFiles:
        key = module.path, identity_of(module)
        if key not in self._found:
            self._found[key] = self._find(module, key[1])
        return self._found[key]

    def binary(self, module: Module) -> Path | None:
        """A file with the module's code, found without any search for debug information."""
        if not (wanted := identity_of(module)):
            return None
        paths = self._candidate_paths(module, Search(wanted, wants_dwarf=False))
        return next((file.path for file in _of_build(paths, wanted) if file.contents.code), None)

    def named(self, name: str) -> Iterator[Path]:
        """The binaries with this file name that the user has given, of whatever build."""
        return self._given.named(name)

    def supplement(self, debug: Path) -> Path | None:
        """The file into which dwz moved part of this file's DWARF."""
        owner = try_examine(debug)
        link = owner.contents.supplement if owner else None
        if not owner or not link or not (wanted := parse_identity(link.check)):
            return None
        for paths in (links.supplement_paths(owner), self._paths_by_identity(wanted)):
            if found := next(_of_build(paths, wanted), None):
                return found.path
        return self._servers.fetch(wanted, "debuginfo", os.path.basename(link.name))

    def _find(self, module: Module, wanted: Identity | None) -> ModuleFiles:
        if wanted is None:
            return ModuleFiles(notes=(advice.no_identity(module),))
        search = Search(wanted)
        for file in _of_build(self._candidate_paths(module, search), wanted):
            search.take(file)
            if not search.has_dwarf and file.contents.code:
                self._follow_debug_link(file, search)
            if search.is_complete:
                break
        binary, debug = (file.path if file else None for file in (search.binary, search.debug))
        return ModuleFiles(binary, debug, self._notes(module, search))

    def _candidate_paths(self, module: Module, search: Search) -> Iterator[Path]:
        wanted = search.wanted
        if module.path in vdso.NAMES:
            yield from filter(None, [vdso.copy_of_own(wanted)])
        else:
            yield local_path(module.path)
        yield from self._paths_by_identity(wanted)
        copies = (
            f"{folder}/{suffix}"
            for suffix in path_suffixes(module.path)
            for folder in self._environment
        )
        yield from map(Path, filter(os.path.isfile, copies))
        name = posixpath.basename(module.path)
        if search.wants_dwarf and not search.has_dwarf:
            yield from filter(None, [self._servers.fetch(wanted, "debuginfo", name)])
        if not search.binary:
            yield from filter(None, [self._servers.fetch(wanted, "executable", name)])

    def _paths_by_identity(self, wanted: Identity) -> Iterator[Path]:
        """The paths that follow from the identity alone: stores, `--symbols` and downloads."""
        for root in (*self._stores, *links.SYSTEM_FOLDERS):
            yield from stored_files(root, wanted)
        yield from self._given.matching(wanted)
        yield from debuginfod.downloaded(wanted)

    def _follow_debug_link(self, binary: Candidate, search: Search) -> None:
        for path in self._linked(binary, search.wanted):
            file = try_examine(path)
            if file and links.is_debug_file_of(binary, file):
                search.take(file)
            elif file:
                search.refused.append(str(path))
            if search.has_dwarf:
                return

    def _linked(self, binary: Candidate, wanted: Identity) -> Iterator[Path]:
        yield from links.debug_paths(binary)
        # A debug file with a build ID is found by that. One without can be found only through the
        # link.
        if wanted.kind == "code-hash" and binary.contents.debug_link:
            yield from (store_paths(root, wanted).debug for root in self._stores)
            yield from self._given.named(links.debug_name(binary))

    def _notes(self, module: Module, search: Search) -> tuple[str, ...]:
        if search.has_dwarf or (search.binary and module.path in vdso.NAMES):
            return ()
        asked = bool(self._servers.servers)
        if search.binary:
            cause = advice.no_dwarf(module, asked)
        else:
            cause = advice.no_binary(module, search.wanted, asked)
        stem = _stem(posixpath.basename(module.path))
        refused = search.refused + [
            str(entry)
            for entry in self._given.entries
            if _stem(entry.name) == stem and entry.identity not in (search.wanted, None)
        ]
        others = [
            f"{path} is of another build, and is not used." for path in dict.fromkeys(refused)
        ]
        details = [*others[:2], *self._given.problems[:2], *self._servers.explain(search.wanted)]
        return (" ".join([cause, *details]),)


def _of_build(paths: Iterable[Path], wanted: Identity) -> Iterator[Candidate]:
    """Several places often suggest the same path, which is given once."""
    seen = set()
    for path in paths:
        if path not in seen and (file := try_examine(path)) and file.identity == wanted:
            seen.add(path)
            yield file


def _detail(file: Candidate) -> tuple[bool, bool, bool]:
    # Of two stripped files, the one with code has the exported names.
    return file.contents.has_dwarf, file.contents.has_symtab, bool(file.contents.code)


def _stem(name: str) -> str:
    return name.partition(".")[0]
