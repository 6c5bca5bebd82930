"""How DWARF stores numbers and lists of attribute values."""

import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.formats.sections import DamageError

Buffer = bytes | memoryview
Values = dict[int, Any]  # by attribute, as stored: a number, or the bytes of a string or block
Field = tuple[int, int, int]  # attribute, form, and the value if the form is implicit

STRUCT_CODES = {1: "B", 2: "H", 4: "I", 8: "Q", 16: "16s"}
FIXED_SIZES = {form: size for size, forms in dw.FORMS_BY_SIZE.items() for form in forms}
# Ten bytes hold any 64-bit number. This allows for padding, and stops a run of damaged bytes.
LONGEST_LEB = 20
BEYOND_ALL_ADDRESSES = 1 << 64


class Sizes(NamedTuple):
    """What the sizes of a unit's forms depend on."""

    address: int
    offset: int
    version: int

    def of(self, form: int) -> int | None:
        """The size of this form's values in bytes, or None if each value says how long it is."""
        if form == dw.FORM_ADDR or (form == dw.FORM_REF_ADDR and self.version == 2):
            return self.address
        if form in dw.OFFSET_FORMS or form == dw.FORM_REF_ADDR:
            return self.offset
        return FIXED_SIZES.get(form)


def unsigned(data: Buffer, position: int, size: int) -> int:
    if position + size > len(data):
        raise DamageError("an offset points outside its section")
    return int.from_bytes(data[position : position + size], "little")


def uleb(data: Buffer, position: int) -> tuple[int, int]:
    """An unsigned LEB128 number, and the position after it."""
    value = data[position]
    if value < 0x80:
        return value, position + 1
    if (second := data[position + 1]) < 0x80:
        return value - 0x80 + (second << 7), position + 2
    value, length = finish_leb(value, iter(data[position + 1 : position + LONGEST_LEB]))
    return value, position + length


def sleb(data: Buffer, position: int) -> tuple[int, int]:
    value, end = uleb(data, position)
    return signed(value, end - position), end


def finish_leb(first: int, rest: Iterator[int]) -> tuple[int, int]:
    """The unsigned value and the length of a number whose first byte says that more follow."""
    value = first & 0x7F
    for length in range(1, LONGEST_LEB):
        byte = next(rest)
        value |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return value, length + 1
    raise DamageError("a number has no end")


def signed(value: int, leb_length: int) -> int:
    return value - (1 << 7 * leb_length) if value >> 7 * leb_length - 1 else value


def initial_length(head: Buffer) -> tuple[int, int, int]:
    """The whole size of a record that starts with its length, the size of an offset in it,
    and the position after the length."""
    length = unsigned(head, 0, 4)
    if length == 0xFFFFFFFF:
        return 12 + unsigned(head, 4, 8), 8, 12
    return 4 + length, 4, 4


class Layout:
    """A list of attributes. Each run of values of fixed size is read or skipped in one step."""

    def __init__(self, fields: Iterable[Field], sizes: Sizes) -> None:
        self.forms: dict[int, int] = {}
        self._sizes = sizes
        self._implicit: Values = {}
        self._stored: list[tuple[int, int, int | None]] = []
        self._gaps: list[tuple[int, int]] = []  # bytes of fixed size, then a form that varies
        self._tail = 0
        for attribute, form, constant in fields:
            self.forms[attribute] = form
            if form in (dw.FORM_IMPLICIT_CONST, dw.FORM_FLAG_PRESENT):
                self._implicit[attribute] = constant if form == dw.FORM_IMPLICIT_CONST else 1
                continue
            size = sizes.of(form)
            self._stored.append((attribute, form, size))
            if size is None:
                self._gaps.append((self._tail, form))
            self._tail = 0 if size is None else self._tail + size
        self.size = -1 if self._gaps else self._tail  # -1 if it varies

    def skip(self, data: bytes, position: int) -> int:
        for fixed, form in self._gaps:
            position += fixed
            if form == dw.FORM_STRING:
                position = data.index(0, position) + 1
            elif (first := data[position]) < 0x80 and form in dw.LEB_BLOCK_FORMS:
                position += first + 1
            elif first < 0x80 and form in dw.LEB_FORMS:
                position += 1
            else:
                position = self._read_varying(form, data, position)[1]
        return position + self._tail

    def read(self, data: bytes, position: int) -> tuple[Values, int]:
        values = self._implicit.copy()
        for run, attributes, attribute, form in self._runs:
            values.update(zip(attributes, run.unpack_from(data, position)))  # noqa: B905
            position += run.size
            if form:
                values[attribute], position = self._read_varying(form, data, position)
        return values, position

    @cached_property
    def _runs(self) -> list[tuple[struct.Struct, list[int], int, int]]:
        runs = []
        codes = "<"
        attributes: list[int] = []
        for attribute, form, size in self._stored:
            if size is None:
                runs.append((struct.Struct(codes), attributes, attribute, form or -1))
                codes, attributes = "<", []
            else:
                codes += STRUCT_CODES[size]
                attributes.append(attribute)
        return [*runs, (struct.Struct(codes), attributes, 0, 0)] if attributes else runs

    def _read_varying(self, form: int, data: bytes, position: int) -> tuple[Any, int]:
        if form in dw.LEB_FORMS:
            return sleb(data, position) if form == dw.FORM_SDATA else uleb(data, position)
        if form == dw.FORM_STRING:
            end = data.index(0, position)
            return data[position:end], end + 1
        if form in dw.LEB_BLOCK_FORMS:
            length, position = uleb(data, position)
            return data[position : position + length], position + length
        if size := dw.BLOCK_LENGTH_SIZES.get(form):
            end = position + size + unsigned(data, position, size)
            return data[position + size : end], end
        if form in dw.THREE_BYTE_FORMS:
            return unsigned(data, position, 3), position + 3
        if form == dw.FORM_INDIRECT:
            form, position = uleb(data, position)
            if form != dw.FORM_INDIRECT:
                values, position = Layout([(0, form, 0)], self._sizes).read(data, position)
                return values[0], position
        raise DamageError(f"attribute form {form:#x} is not supported")
