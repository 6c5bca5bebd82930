"""Hands entries to pyelftools, for readers of variables and types."""

import inspect
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from crashscope.symbols.dwarf.units import DebugInfo
from crashscope.symbols.expressions import UnreadableError
from crashscope.symbols.formats.sections import DAMAGE_ERRORS, Section

# Besides raising its own errors, pyelftools asserts what it expects of a file, uses sections that
# are absent, leaves rare forms unimplemented, and follows references that may form a loop.
_PYELFTOOLS_ERRORS = (
    DWARFError,
    ELFError,
    ConstructError,
    AssertionError,
    AttributeError,
    NotImplementedError,
    RecursionError,
)


@contextmanager
def reading_entries() -> Iterator[None]:
    """Turns what a bad file causes into UnreadableError.

    pyelftools reads on demand, so every use of an entry belongs inside this block.
    """
    try:
        yield
    except (*DAMAGE_ERRORS, *_PYELFTOOLS_ERRORS) as error:
        raise UnreadableError(str(error)) from error


class _SectionStream(io.RawIOBase):
    """Lets pyelftools seek in a section without inflating or copying the rest of it."""

    def __init__(self, section: Section) -> None:
        self._section, self._position = section, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._section.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._section.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def entries_at(info: DebugInfo, offset: int, positions: list[int]) -> list[DIE]:
    """The entries at these positions in the unit at an offset."""
    unit = _open(info, info.unit_at(offset).sizes.address).get_CU_at(offset)
    return [unit.get_DIE_from_refaddr(offset + position) for position in positions]


def _open(info: DebugInfo, address_size: int) -> DWARFInfo:
    # It takes each section as a parameter of the section's name, and each release adds some.
    parameters = [name for name in inspect.signature(DWARFInfo).parameters if name != "config"]
    sections = {name: _describe(info, "." + name.removesuffix("_sec")) for name in parameters}
    dwarf = DWARFInfo(DwarfConfig(True, "", address_size), **sections)
    has_link = sections["gnu_debugaltlink_sec"] or sections["debug_sup_sec"]
    if has_link and (supplement := info.supplement()):
        dwarf.supplementary_dwarfinfo = _open(supplement, address_size)
    return dwarf


def _describe(info: DebugInfo, name: str) -> DebugSectionDescriptor | None:
    section = info.section(name)
    stream = io.BufferedReader(_SectionStream(section))
    return DebugSectionDescriptor(stream, name, None, section.size, 0) if section.size else None
