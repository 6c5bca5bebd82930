"""Addresses in a dump's modules to functions, files and lines."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crashscope.dump.model import Module
from crashscope.symbols.demangle import demangle
from crashscope.symbols.locate import Locator
from crashscope.symbols.model import ModuleFiles, SourceFrame

if TYPE_CHECKING:
    from elftools.dwarf.compileunit import CompileUnit


class Symbolizer:
    def __init__(self, symbols: Sequence[Path] = ()) -> None:
        self._locator = Locator(symbols)
        self._opened: dict[Path, Any] = {}

    def files(self, module: Module) -> ModuleFiles:
        return self._locator.find(module)

    def notes(self, module: Module) -> tuple[str, ...]:
        return self.files(module).notes

    def resolve(
        self, module: Module, addresses: Iterable[int]
    ) -> dict[int, tuple[SourceFrame, ...]]:
        """Frames at each file address, innermost first; () where nothing is known."""
        return {address: self._frames(module, address) for address in addresses}

    def unit(self, module: Module, address: int) -> "CompileUnit | None":
        """The DWARF unit that covers a file address, for reading with pyelftools."""
        dwarf, ranges, _ = self._open(module)
        offset = ranges.cu_offset_at_addr(address) if ranges else None
        return None if offset is None else dwarf.get_CU_at(offset)

    def _open(self, module: Module) -> Any:
        from elftools.elf.elffile import ELFFile

        files = self.files(module)
        path = files.debug or files.binary
        if path is None:
            return None, None, []
        if path not in self._opened:
            elf: Any = ELFFile(path.open("rb"))
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            symbols = [
                (symbol["st_value"], symbol["st_size"], symbol.name, table.name[1:])
                for symbol in (table.iter_symbols() if table else ())
                if symbol["st_info"]["type"] == "STT_FUNC"
            ]
            dwarf = elf.get_dwarf_info()
            self._opened[path] = dwarf, dwarf.get_aranges(), symbols
        return self._opened[path]

    def _frames(self, module: Module, address: int) -> tuple[SourceFrame, ...]:
        frame = SourceFrame(None)
        for start, size, name, origin in self._open(module)[2]:
            if start <= address < start + size:
                frame = SourceFrame(demangle(name), origin=origin)
        unit: Any = self.unit(module, address)
        program = unit.dwarfinfo.line_program_for_CU(unit) if unit else None
        rows = [entry.state for entry in program.get_entries() if entry.state] if program else []
        for row, after in zip(rows, rows[1:], strict=False):  # noqa: RUF007
            if program and not row.end_sequence and row.address <= address < after.address:
                first = program["version"] < 5
                entry = program["file_entry"][row.file - first]
                base = unit.get_top_DIE().attributes["DW_AT_comp_dir"].value
                folder = ([b""] * first + list(program["include_directory"]))[entry.dir_index]
                file = Path(base.decode(), folder.decode(), entry.name.decode())
                frame = frame._replace(file=str(file), line=row.line, column=row.column)
        return (frame,) if any(frame) else ()
