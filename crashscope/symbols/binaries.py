"""Opens an executable, a library or a debug file for lookups, whatever its format."""

from pathlib import Path
from typing import Protocol

from crashscope.symbols import pe
from crashscope.symbols.elf.file import ElfFile
from crashscope.symbols.files.safe import open_regular
from crashscope.symbols.formats.sections import Section
from crashscope.symbols.model import NameOrigin


class SymbolTable(Protocol):
    def names_at(self, address: int) -> list[str]:
        """The names of the function that starts at this address, the most public first."""

    def name_covering(self, address: int) -> str | None:
        """The name of the function that holds this address."""

    def variable_covering(self, address: int) -> str | None:
        """The name of the variable that holds this address."""


class Binary(Protocol):
    """What lookups need of a file. `ElfFile` and `PeFile` supply it."""

    entry_point: int

    @property
    def code(self) -> list[range]: ...
    def section(self, name: str) -> Section: ...
    def symbol_table(self, origin: NameOrigin) -> SymbolTable | None: ...


def open_binary(path: Path) -> Binary:
    with open_regular(path) as stream:
        if stream.read(len(pe.MAGIC)) == pe.MAGIC:
            from crashscope.symbols.pe.file import PeFile

            return PeFile(stream)
    return ElfFile.open(path)
