"""Looks addresses up in one module's files: in DWARF, then in symbols, then by inference."""

import os.path
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache as memoize
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from crashscope.symbols.binaries import Binary, SymbolTable, open_binary
from crashscope.symbols.cache import results
from crashscope.symbols.demangle import function_name, variable_name
from crashscope.symbols.dwarf.reader import DwarfReader
from crashscope.symbols.dwarf.split import split_path, split_unit, standard_link
from crashscope.symbols.dwarf.table import UnitTable
from crashscope.symbols.dwarf.units import DebugInfo, Unit
from crashscope.symbols.files.safe import path_suffixes
from crashscope.symbols.formats.sections import DAMAGE_ERRORS, describe
from crashscope.symbols.identity import reason
from crashscope.symbols.model import (
    FrameColumns,
    ModuleFiles,
    NameOrigin,
    SourceFrame,
    SourceFrames,
)

if TYPE_CHECKING:
    from elftools.dwarf.die import DIE

Result = TypeVar("Result")

# A few addresses are quickest to find by reading a unit only as far as needed. Once this many
# addresses or separate lookups have hit a unit, it pays to read it whole and cache it.
MANY_ADDRESSES, MANY_LOOKUPS = 64, 4
SYMBOL_ORIGINS: tuple[NameOrigin, ...] = ("symtab", "dynsym")


class ModuleReader:
    """A damaged file raises nothing here. It gets a note, and what can still be read is used."""

    def __init__(
        self,
        files: ModuleFiles,
        key: str,
        find_supplement: Callable[[Path], Path | None],
        notes: dict[Path, str],
    ) -> None:
        self._files, self._key, self._find_supplement = files, key, find_supplement
        self._notes = notes  # the first for each file
        self._open = memoize(self._open_file)
        self._symbol_table = memoize(self._read_symbol_table)
        self._tables: dict[int, UnitTable] = {}
        self._lookups: Counter[int] = Counter()

    def resolve(self, addresses: Sequence[int]) -> tuple[dict[int, SourceFrames], set[int]]:
        """Returns the frames at each of these sorted addresses, and the set of costly addresses.

        An address is costly unless the cached table of a whole unit answered it, and only those are
        worth caching singly.
        """
        found: dict[int, SourceFrames] = dict.fromkeys(addresses, ())
        costly: set[int] = set()
        if dwarf := self._dwarf:
            for offset, group in dwarf.group(addresses).items():
                if not (table := self._whole_table(dwarf, offset, len(group))):
                    table = dwarf.table(offset, group)
                    self._lookups[offset] += 1
                    costly.update(group)
                found |= table.frames_at(group)
        nameless = [at for at, frames in found.items() if not frames or not frames[-1].function]
        for address, name, origin in self._names_without_dwarf(nameless):
            *inner, outer = found[address] or [SourceFrame(None)]
            found[address] = (*inner, outer._replace(function=name, origin=origin))
        return found, costly.union(nameless)

    def resolve_in_columns(self, addresses: list[int]) -> Iterator[FrameColumns]:
        """Answers for those of the sorted addresses whose units are worth reading whole."""
        if dwarf := self._dwarf:
            for offset, group in dwarf.group(addresses).items():
                if table := self._whole_table(dwarf, offset, len(group)):
                    yield table.columns_at(group, only_named=True)

    def entries(self, address: int) -> "list[DIE]":
        if not self._dwarf or not (scopes := self._dwarf.scopes_at(address)):
            return []
        from crashscope.symbols.dwarf.entries import entries_at

        return entries_at(self._dwarf.info, *scopes)

    def variable_at(self, address: int) -> str | None:
        for path, table, _ in self._symbol_tables():
            if name := self._attempt(path, partial(table.variable_covering, address)):
                return variable_name(name)
        return None

    def _whole_table(self, dwarf: DwarfReader, offset: int, hits: int) -> UnitTable | None:
        """The table of a whole unit, unless a partial one is quicker for `hits` addresses."""
        if offset not in self._tables:
            key = f"{self._key} {offset}"
            if stored := results.load_bytes("unit", key):
                self._tables[offset] = UnitTable.from_bytes(stored)
            elif hits >= MANY_ADDRESSES or self._lookups[offset] + 1 >= MANY_LOOKUPS:
                self._tables[offset] = dwarf.table(offset)
                if not self._notes:
                    results.store_bytes("unit", key, self._tables[offset].to_bytes())
        return self._tables.get(offset)

    def _names_without_dwarf(self, addresses: list[int]) -> Iterator[tuple[int, str, NameOrigin]]:
        readable = memoize(function_name)
        for path, table, origin in self._symbol_tables() if addresses else ():
            unnamed = []
            for address in addresses:
                if name := self._attempt(path, partial(table.name_covering, address)):
                    yield address, readable(name), origin
                else:
                    unnamed.append(address)
            if not (addresses := unnamed):
                return
        if addresses and (binary := self._files.binary):
            from crashscope.symbols.inference import infer_names

            inferred = self._attempt(binary, partial(infer_names, binary, addresses)) or {}
            for address, name in inferred.items():
                yield address, name, "inferred"

    def _symbols_at(self, address: int) -> list[str]:
        for path, table, _ in self._symbol_tables():
            if names := self._attempt(path, partial(table.names_at, address)):
                return names
        return []

    def _symbol_tables(self) -> Iterator[tuple[Path, SymbolTable, NameOrigin]]:
        """Yields the fullest table first. Each is read only when those before it have failed."""
        for origin in SYMBOL_ORIGINS:
            for path in dict.fromkeys(filter(None, (self._files.debug, self._files.binary))):
                if table := self._symbol_table(path, origin):
                    yield path, table, origin

    def _read_symbol_table(self, path: Path, origin: NameOrigin) -> SymbolTable | None:
        file = self._open(path)
        return self._attempt(path, partial(file.symbol_table, origin)) if file else None

    @cached_property
    def _dwarf(self) -> DwarfReader | None:
        if not (path := self._files.debug) or not (file := self._open(path)) or not file.code:
            return None
        code = range(min(part.start for part in file.code), max(part.stop for part in file.code))
        info = DebugInfo(file.section, partial(self._supplement, path, file))
        find_split, on_damage = partial(self._split_unit, path), partial(self._note_damage, path)
        return DwarfReader(info, code, file.entry_point, self._symbols_at, find_split, on_damage)

    def _split_unit(self, debug: Path, skeleton: Unit) -> Unit | None:
        """Looks in a .dwp package, at the recorded path of the .dwo file, and near the binary."""
        if not (recorded := split_path(skeleton)):
            return None
        owners = dict.fromkeys(filter(None, (self._files.binary, debug)))
        moved = (
            f"{owner.parent}/{suffix}" for owner in owners for suffix in path_suffixes(recorded)
        )
        for path in filter(os.path.isfile, [*(f"{o}.dwp" for o in owners), recorded, *moved]):
            file = self._open(Path(path))
            if file and (unit := split_unit(skeleton, file.section)):
                return unit
        self._notes.setdefault(
            debug,
            f"{recorded} is missing or of another build, so inlined calls in {debug.name} show "
            "as lines of their callers. Put that file, or a .dwp package, beside the binary.",
        )
        return None

    def _supplement(self, debug: Path, owner: Binary) -> DebugInfo | None:
        # GNU's link has a build ID, by which the locator searches. DWARF 5's has a checksum.
        name, checksum = standard_link(owner.section)
        path = debug.resolve().parent / name if checksum else self._find_supplement(debug)
        file = self._open(path) if path and os.path.isfile(path) else None
        if file and standard_link(file.section)[1] == checksum:
            return DebugInfo(file.section)
        fix = f"Put it at {path}" if checksum else "Pass that file or its folder with --symbols"
        self._notes.setdefault(
            debug, f"{debug} keeps some names in a file that dwz made, which was not found. {fix}."
        )
        return None

    def _open_file(self, path: Path) -> Binary | None:
        return self._attempt(path, partial(open_binary, path))

    def _attempt(self, path: Path, read: Callable[[], Result]) -> Result | None:
        """The result of `read`; or None, with a note on why the file could not be read."""
        try:
            return read()
        except OSError as error:
            self._notes.setdefault(path, f"{path} could not be read: {reason(error)}.")
        except DAMAGE_ERRORS as error:
            self._note_damage(path, error)
        return None

    def _note_damage(self, path: Path, error: Exception) -> None:
        note = f"Some debug information in {path} could not be used: {describe(error)}."
        self._notes.setdefault(path, note)
