"""Finds the local files that belong to a module of a dump."""

from collections.abc import Sequence
from pathlib import Path

from crashscope.dump.model import Module
from crashscope.symbols.identity import identity_of, try_examine
from crashscope.symbols.model import ModuleFiles
from crashscope.symbols.safe_files import local_path


class Locator:
    def __init__(self, symbols: Sequence[Path] = ()) -> None:
        self._symbols = symbols

    def find(self, module: Module) -> ModuleFiles:
        wanted = identity_of(module)
        if wanted is None:
            return ModuleFiles()
        paths = [local_path(module.path), *self._symbols, _system_path(wanted.value)]
        found = [c for c in map(try_examine, paths) if c and c.identity == wanted]
        binary = next((c.path for c in found if c.contents.code), None)
        return ModuleFiles(binary, next((c.path for c in found if c.contents.has_dwarf), binary))

    def supplement(self, debug: Path) -> Path | None:
        """The file into which dwz moved part of this file's DWARF."""
        owner = try_examine(debug)
        if not owner or not (link := owner.contents.supplement):
            return None
        found = map(try_examine, [debug.resolve().parent / link.name, _system_path(link.check)])
        return next((c.path for c in found if c and c.contents.build_id == link.check), None)


def _system_path(build_id: str) -> Path:
    return Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
