"""Addresses in a dump's modules to functions, files and lines.

Answers come from memory, then from the cache, and only then from the files. The readers are
imported on the first miss, because imports are most of the time that a cached report takes.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crashscope.dump.model import Module
from crashscope.symbols.cache import address_cache, results
from crashscope.symbols.model import FrameColumns, ModuleFiles, SourceFrames
from crashscope.symbols.search.locate import Locator

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE

    from crashscope.symbols.module_reader import ModuleReader

# Larger batches of addresses have a cache entry of their own, so that a crash report need not load
# them.
LARGE_BATCH = 512
# How many addresses each of the two entries keeps for a module. An entry is loaded whole.
SMALL_BATCH_LIMIT, LARGE_BATCH_LIMIT = 2048, 65536
# Each mapped file holds a descriptor and triage may meet thousands of builds, so all are closed
# after this many.
OPEN_BUILDS = 128


class Symbolizer:
    def __init__(self, symbols: Sequence[Path] = ()) -> None:
        self._locator = Locator(symbols)
        self._builds: dict[tuple[Path | None, Path | None], BuildLookup] = {}

    def files(self, module: Module) -> ModuleFiles:
        return self._locator.find(module)

    def resolve(self, module: Module, addresses: Iterable[int]) -> dict[int, SourceFrames]:
        """The frames at each file address, innermost first; () where nothing is known.

        Addresses are looked up exactly: subtract 1 from a return address first.
        """
        return self._build(module).resolve(list(addresses))

    def is_cached(self, module: Module, addresses: Iterable[int]) -> bool:
        """Whether `resolve` would read none of the module's debug information."""
        return not self._build(module).missing(list(addresses))

    def resolve_in_columns(self, module: Module, addresses: list[int]) -> Iterator[FrameColumns]:
        """A quicker way to the frames of most addresses of a long sorted list.

        `resolve` is needed for those that it leaves out.
        """
        if len(addresses) > LARGE_BATCH:
            yield from self._build(module).reader.resolve_in_columns(addresses)

    def notes(self, module: Module) -> tuple[str, ...]:
        """Notes on the module's missing files, and on the damage that lookups have met so far."""
        return (*self.files(module).notes, *self._build(module).notes.values())

    def entries(self, module: Module, address: int) -> "list[DIE]":
        """The DWARF entries of the functions at a file address, innermost first.

        Call this, and use the entries, inside `dwarf.entries.reading_entries`.
        """
        return self._build(module).reader.entries(address)

    def variable_at(self, module: Module, address: int) -> str | None:
        """The name of the global or static variable that covers a file address."""
        build = self._build(module)
        name: str | None = build.cached(
            "variable", str(address), lambda: build.reader.variable_at(address)
        )
        return name

    def cached(self, module: Module, kind: str, key: str, compute: Callable[[], Any]) -> Any:
        """Returns the cached result of `compute`, or calls it.

        The result must be a JSON value that depends only on `key` and on the module's files. If
        `compute` raises, nothing is cached.
        """
        return self._build(module).cached(kind, key, compute)

    def _build(self, module: Module) -> "BuildLookup":
        files = self.files(module)
        paths = files.binary, files.debug
        if paths not in self._builds:
            if len(self._builds) % OPEN_BUILDS == OPEN_BUILDS - 1:
                for build in self._builds.values():
                    build.close()
                gc.collect()
            self._builds[paths] = BuildLookup(module, files, self._locator)
        return self._builds[paths]


class BuildLookup:
    """Lookups in one build of a module, at whatever path and in however many dumps it is loaded.

    Nothing is cached once a file has a note of damage. A cached result would lose the note, and
    would outlive the repair of its cause.
    """

    def __init__(self, module: Module, files: ModuleFiles, locator: Locator) -> None:
        self._files, self._locator = files, locator
        # A build ID alone is not enough: a stripped and a full copy of a file share it.
        states = map(results.file_key, (files.binary, files.debug))
        self._key = " ".join([module.build_id or module.code_hash or "-", *states])
        self.notes: dict[Path, str] = {}
        self._known: dict[int, SourceFrames] = {}
        self._computed: dict[tuple[str, str], Any] = {}

    @cached_property
    def reader(self) -> "ModuleReader":
        from crashscope.symbols.module_reader import ModuleReader

        return ModuleReader(self._files, self._key, self._locator.supplement, self.notes)

    def close(self) -> None:
        """Lets go of the files, until a lookup needs them again."""
        vars(self).pop("reader", None)

    def missing(self, addresses: list[int]) -> list[int]:
        """Those that only the files can answer, in order."""
        if not (self._files.binary or self._files.debug):
            self._known |= dict.fromkeys(addresses, ())
        if new := set(addresses).difference(self._known):
            self._known |= address_cache.load(self._entry_for(addresses)[0], new)
        return sorted(new.difference(self._known))

    def resolve(self, addresses: list[int]) -> dict[int, SourceFrames]:
        if missing := self.missing(addresses):
            found, costly = self.reader.resolve(missing)
            self._known |= found
            if len(addresses) > LARGE_BATCH:  # a unit's table loads faster than its many answers
                found = {address: found[address] for address in costly}
            if found and not self.notes:
                address_cache.add(*self._entry_for(addresses), found)
        return {address: self._known[address] for address in addresses}

    def _entry_for(self, batch: list[int]) -> tuple[str, int]:
        """The key of the cache entry for a batch of addresses, and how many that entry keeps."""
        limit = LARGE_BATCH_LIMIT if len(batch) > LARGE_BATCH else SMALL_BATCH_LIMIT
        return f"{self._key} {limit}", limit

    def cached(self, kind: str, key: str, compute: Callable[[], Any]) -> Any:
        if (kind, key) not in self._computed:
            full_key = f"{self._key} {key}"
            if (stored := results.load(kind, full_key)) is None:
                stored = [compute()]
                if not self.notes:
                    results.store(kind, full_key, stored)
            self._computed[kind, key] = stored[0]
        return self._computed[kind, key]
