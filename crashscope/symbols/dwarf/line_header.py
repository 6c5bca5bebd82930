"""The header of a line program: how its opcodes work, and its files."""

import os.path
import posixpath
import re
from functools import lru_cache

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.encoding import Field, Layout, initial_length, uleb, unsigned
from crashscope.symbols.dwarf.units import Unit
from crashscope.symbols.formats.sections import DamageError

PATH, DIRECTORY_INDEX, TIMESTAMP, SIZE = range(1, 5)
# Before DWARF 5 the tables have these shapes, and end with an empty name.
OLD_DIRECTORY = [(PATH, dw.FORM_STRING, 0)]
OLD_FILE = OLD_DIRECTORY + [
    (field, dw.FORM_UDATA, 0) for field in (DIRECTORY_INDEX, TIMESTAMP, SIZE)
]
ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")

Entries = tuple[Layout, list[int]]  # their shape and their positions: few are ever read


class LineHeader:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        section, offset = unit.info.section(".debug_line"), unit.root_values[dw.AT_STMT_LIST]
        size, offset_size, position = initial_length(section.read(offset, 12))
        self._data = data = section.read(offset, size)
        if len(data) < size:
            raise DamageError("a line program is cut short")
        self._version = version = unsigned(data, position, 2)
        if not 2 <= version <= 5:
            raise DamageError(f"line program version {version} is not supported")
        self._sizes = unit.sizes._replace(offset=offset_size)
        position += (4 if version == 5 else 2) + offset_size
        self.program = data[position + unsigned(data, position - offset_size, offset_size) :]
        self.instruction_size = data[position]
        position += 3 if version >= 4 else 2
        line_base, line_range, self.opcode_base = data[position : position + 3]
        line_base -= 256 if line_base > 127 else 0
        self.advances = _advances(self.instruction_size, line_base, line_range, self.opcode_base)
        position += 2
        self.operand_counts = data[position : position + self.opcode_base]  # by opcode
        self._directories, position = self._read_entries(position + self.opcode_base, OLD_DIRECTORY)
        self._files, _ = self._read_entries(position, OLD_FILE)
        self._cwd = unit.string(unit.root, unit.root_values, dw.AT_COMP_DIR) or ""

    def path(self, file: int) -> str | None:
        index = file if self._version == 5 else file - 1
        if not 0 <= index < len(self._files[1]):
            return None
        name, directory = self._entry(self._files, index)
        if not name:
            return None
        if self._version == 5:
            within = self._entry(self._directories, directory)[0]
        else:
            within = self._entry(self._directories, directory - 1)[0] if directory else ""
        # Directory 0 is the working one again, and in a reproducible build it is relative.
        return _join(within, name) if within and not directory else _join(self._cwd, within, name)

    def _entry(self, entries: Entries, index: int) -> tuple[str, int]:
        layout, positions = entries
        values, _ = layout.read(self._data, positions[index])
        return self._unit.string(layout, values, PATH) or "", values.get(DIRECTORY_INDEX, 0)

    def _read_entries(self, position: int, old_fields: list[Field]) -> tuple[Entries, int]:
        data, positions = self._data, []
        if self._version < 5:
            layout = Layout(old_fields, self._sizes)
            while data[position]:
                positions.append(position)
                position = layout.skip(data, position)
            return (layout, positions), position + 1
        fields = []
        count, position = data[position], position + 1
        for _ in range(count):
            content, position = uleb(data, position)
            form, position = uleb(data, position)
            fields.append((content, form, 0))
        layout = Layout(fields, self._sizes)
        count, position = uleb(data, position)
        if count > len(data):
            raise DamageError("a line program has more files than bytes")
        for _ in range(count):
            positions.append(position)
            position = layout.skip(data, position)
        return (layout, positions), position


@lru_cache(maxsize=16)
def _advances(
    instruction_size: int, line_base: int, line_range: int, opcode_base: int
) -> list[tuple[int, int]]:
    """What each special opcode adds to the address and to the line."""
    steps = (divmod(opcode - opcode_base, line_range) for opcode in range(256))
    return [(address * instruction_size, line_base + line) for address, line in steps]


@lru_cache(maxsize=4096)
def _join(*parts: str) -> str:
    path = ""
    for part in filter(None, parts):
        path = part if not path or ABSOLUTE.match(part) else f"{path}/{part}"
    tidy = posixpath.normpath(path)
    # After a symbolic link ".." leads elsewhere: clang finds its headers at /bin/../lib/gcc/...
    if path.startswith("/") and "/../" in path and not os.path.exists(tidy):
        return os.path.realpath(path) if os.path.exists(path) else tidy
    return tidy
