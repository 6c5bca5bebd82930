"""The units of .debug_info, and what the values of their entries mean."""

import operator
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.abbreviations import Abbreviation, Abbreviations
from crashscope.symbols.dwarf.encoding import Layout, Sizes, Values, initial_length, uleb, unsigned
from crashscope.symbols.formats.sections import DAMAGE_ERRORS, DamageError, Section

HEAD_SIZE = 1024  # holds a unit's header, and nearly always its first entry
SKELETON_AND_SPLIT_UNITS, TYPE_UNITS = (4, 5), (2, 6)
REF4 = struct.Struct("<I")


class DebugInfo:
    """The DWARF sections of one file."""

    def __init__(
        self,
        section: Callable[[str], Section],
        supplement: "Callable[[], DebugInfo | None]" = lambda: None,
    ) -> None:
        """`section` takes a name such as ".debug_info". `supplement` gives what dwz moved out."""
        self.section, self.supplement = cache(section), cache(supplement)
        self.unit_at = cache(self._read_unit)
        self.abbreviations = cache(self._read_abbreviations)
        self._offsets = [0]

    def unit_offsets(self) -> Iterator[int]:
        index = 0
        while index + 1 < len(self._offsets) or self._find_next_unit():
            yield self._offsets[index]
            index += 1

    def unit_holding(self, offset: int) -> "Unit":
        while self._offsets[-1] <= offset:
            if not self._find_next_unit():
                raise DamageError("a reference points outside its section")
        return self.unit_at(self._offsets[bisect_right(self._offsets, offset) - 1])

    def _find_next_unit(self) -> bool:
        info, offset = self.section(".debug_info"), self._offsets[-1]
        if offset >= info.size:
            return False
        size = initial_length(info.read(offset, 12))[0]
        if size == 4:
            raise DamageError("a unit is empty")
        self._offsets.append(offset + size)
        return True

    def _read_unit(self, offset: int) -> "Unit":
        return Unit(self, offset)

    def _read_abbreviations(self, offset: int, sizes: Sizes) -> Abbreviations:
        return Abbreviations(self.section(".debug_abbrev"), offset, sizes)


class Unit:
    """Positions count from the start of the unit's header, as references within it do."""

    def __init__(self, info: DebugInfo, offset: int) -> None:
        self.info, self.offset = info, offset
        self.split_id: int | None = None  # pairs a skeleton with the unit that has its entries
        head = info.section(".debug_info").read(offset, HEAD_SIZE)
        position = self._read_header(head)
        try:
            self.root, self.root_values, self.first_child = self._entry_in(head, position)
        except DAMAGE_ERRORS:
            self.first_child = HEAD_SIZE
        if self.first_child >= HEAD_SIZE:
            self.root, self.root_values, self.first_child = self.entry(position)
        self.split_id = self.root_values.get(dw.AT_GNU_DWO_ID, self.split_id)
        self.has_plain_names = self.root_values.get(dw.AT_LANGUAGE) in dw.PLAIN_NAME_LANGUAGES

    def _read_header(self, head: bytes) -> int:
        self.size, offset_size, position = initial_length(head)
        version = unsigned(head, position, 2)
        if not 2 <= version <= 5:
            raise DamageError(f"DWARF version {version} is not supported")
        if version == 5:
            kind, address_size = head[position + 2 : position + 4]
            table = unsigned(head, position + 4, offset_size)
            position += 4 + offset_size
            if kind in SKELETON_AND_SPLIT_UNITS:
                self.split_id, position = unsigned(head, position, 8), position + 8
            elif kind in TYPE_UNITS:
                position += 8 + offset_size
        else:
            table = unsigned(head, position + 2, offset_size)
            address_size = head[position + 2 + offset_size]
            position += 3 + offset_size
        if address_size not in (4, 8):
            raise DamageError(f"addresses of {address_size} bytes are not supported")
        self.sizes = Sizes(address_size, offset_size, version)
        self.abbreviations = self.info.abbreviations(table, self.sizes)
        return position

    @cached_property
    def data(self) -> bytes:
        return self.info.section(".debug_info").read(self.offset, self.size)

    @cached_property
    def base_address(self) -> int:
        has_base = dw.AT_LOW_PC in self.root_values
        return self.address(self.root, self.root_values, dw.AT_LOW_PC) if has_base else 0

    def entry(self, position: int) -> tuple[Abbreviation, Values, int]:
        """The entry at a position, and the position after its values."""
        return self._entry_in(self.data, position)

    def _entry_in(self, data: bytes, position: int) -> tuple[Abbreviation, Values, int]:
        code, position = uleb(data, position)
        abbreviation = self.abbreviations[code]
        return abbreviation, *abbreviation.read(data, position)

    def sibling(self, abbreviation: Abbreviation, start: int, end: int) -> int:
        """Where the children end, of an entry that says so and has its values from start to end."""
        if abbreviation.ends_with_sibling:
            (sibling,) = REF4.unpack_from(self.data, end - 4)
        else:
            sibling = abbreviation.read(self.data, start)[0][dw.AT_SIBLING]
        if sibling < end:
            raise DamageError("an entry's sibling comes before it")
        return sibling  # type: ignore[no-any-return]

    def address(self, layout: Layout, values: Values, attribute: int) -> int:
        value = operator.index(values[attribute])
        if layout.forms[attribute] in dw.ADDRESS_INDEX_FORMS:
            return self.indexed_address(value)
        return value

    def indexed_address(self, index: int) -> int:
        base = self.root_values.get(dw.AT_ADDR_BASE) or self.root_values.get(dw.AT_GNU_ADDR_BASE, 0)
        size = self.sizes.address
        return unsigned(self.info.section(".debug_addr").whole(), base + index * size, size)

    def indexed_offset(self, section: str, base: int, index: int) -> int:
        size = self.sizes.offset
        position = base + index * size
        return unsigned(self.info.section(section).upto(position + size), position, size)

    def string(self, layout: Layout, values: Values, attribute: int) -> str | None:
        form, value = layout.forms.get(attribute), values.get(attribute, 0)
        if form == dw.FORM_STRP:
            return self.info.section(".debug_str").string(value)
        if form == dw.FORM_LINE_STRP:
            return self.info.section(".debug_line_str").string(value)
        if form == dw.FORM_STRING:
            return str(value, errors="replace")
        if form in dw.STRING_INDEX_FORMS:
            base = self.root_values.get(dw.AT_STR_OFFSETS_BASE, 0)
            offset = self.indexed_offset(".debug_str_offsets", base, value)
            return self.info.section(".debug_str").string(offset)
        if form in dw.SUPPLEMENT_STRING_FORMS and (supplement := self.info.supplement()):
            return supplement.section(".debug_str").string(value)
        return None

    def reference(
        self, layout: Layout, values: Values, attribute: int
    ) -> "tuple[Unit, int] | None":
        """The unit and the position of the entry that an attribute points to."""
        form, value = layout.forms.get(attribute), values.get(attribute, 0)
        if form in dw.UNIT_REFERENCE_FORMS:
            return self, value
        if form == dw.FORM_REF_ADDR:
            unit = self.info.unit_holding(value)
        elif form in dw.SUPPLEMENT_REFERENCE_FORMS and (supplement := self.info.supplement()):
            unit = supplement.unit_holding(value)
        else:
            return None
        return unit, value - unit.offset
