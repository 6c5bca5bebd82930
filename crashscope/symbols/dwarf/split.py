"""DWARF in other files: a .dwo file, a .dwp package, or the supplement that dwz makes."""

import posixpath
import struct
from collections.abc import Callable

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.units import DebugInfo, Unit
from crashscope.symbols.formats.sections import Section

OpenSection = Callable[[str], Section]
Contribution = tuple[int, int]  # offset and size

# The columns of a package's index. Version 2 has macros where version 5 has range lists.
COLUMNS = {1: ".debug_info", 3: ".debug_abbrev", 6: ".debug_str_offsets", 8: ".debug_rnglists"}


def standard_link(file: OpenSection) -> tuple[str, bytes]:
    """The name of a file's DWARF 5 supplement, and the checksum that both of them hold."""
    name, _, checksum = file(".debug_sup").read(3, 4096).partition(b"\0")
    return name.decode(errors="surrogateescape"), checksum


def split_path(unit: Unit) -> str | None:
    """Where the compiler put a unit's entries, if the unit is only a skeleton."""
    root = unit.root, unit.root_values
    name = unit.string(*root, dw.AT_DWO_NAME) or unit.string(*root, dw.AT_GNU_DWO_NAME)
    return name and posixpath.join(unit.string(*root, dw.AT_COMP_DIR) or "", name)


def split_unit(skeleton: Unit, file: OpenSection) -> Unit | None:
    """The unit in this file that has the skeleton's ID, if there is one."""
    index = file(".debug_cu_index").whole()
    parts = _parts_in_package(index, skeleton.split_id) if index else {}
    if parts is None or skeleton.split_id is None:
        return None

    def section(name: str) -> Section:
        if name == ".debug_addr":
            return skeleton.info.section(name)
        if name == ".debug_ranges":
            base = skeleton.root_values.get(dw.AT_GNU_RANGES_BASE, 0)
            return Section(skeleton.info.section(name).whole()[base:])
        whole = file(f"{name}.dwo")
        if name not in parts:
            return whole
        start, size = parts[name]
        return Section(whole.upto(start + size)[start : start + size])

    info = DebugInfo(section)
    for unit in map(info.unit_at, info.unit_offsets()):
        if unit.split_id == skeleton.split_id:
            _inherit_bases(unit, skeleton)
            return unit
    return None


def _inherit_bases(unit: Unit, skeleton: Unit) -> None:
    unit.base_address = skeleton.base_address
    for attribute in (dw.AT_ADDR_BASE, dw.AT_GNU_ADDR_BASE):
        unit.root_values[attribute] = skeleton.root_values.get(attribute, 0)
    if unit.sizes.version == 5:
        # Its tables start right after their headers.
        length_size = 4 if unit.sizes.offset == 4 else 12
        unit.root_values[dw.AT_STR_OFFSETS_BASE] = length_size + 4
        unit.root_values[dw.AT_RNGLISTS_BASE] = length_size + 8


def _parts_in_package(index: memoryview, split_id: int | None) -> dict[str, Contribution] | None:
    column_count, unit_count, slot_count = struct.unpack_from("<4x3I", index)
    ids = struct.unpack_from(f"<{slot_count}Q", index, 16)
    if split_id not in ids:
        return None
    (row,) = struct.unpack_from("<I", index, 16 + 8 * slot_count + 4 * ids.index(split_id))
    columns, offsets, sizes = (
        struct.unpack_from(f"<{column_count}I", index, 16 + 12 * slot_count + 4 * column_count * at)
        for at in (0, row, row + unit_count)
    )
    parts = zip(columns, offsets, sizes, strict=True)
    return {COLUMNS[column]: (offset, size) for column, offset, size in parts if column in COLUMNS}
