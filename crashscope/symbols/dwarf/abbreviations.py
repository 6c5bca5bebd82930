"""Abbreviations: the declarations that give the tag and the attributes of a unit's entries."""

import re
from collections.abc import Iterator
from functools import lru_cache

from crashscope.symbols.dwarf import constants as dw
from crashscope.symbols.dwarf.encoding import Field, Layout, Sizes, sleb, uleb
from crashscope.symbols.formats.sections import DamageError, Section

# A code, then a tag, a flag and pairs of attribute and form up to two zeros. Form 0x21 holds a
# third number. The zero that ends a table matches too.
LEB = rb"[\x80-\xff]*[\x00-\x7f]"
DECLARATION = re.compile(
    rb"\x00|%b%b[\x00\x01](?:(?!\x00)%b(?:\x21%b|(?!\x21)%b))*\x00\x00" % ((LEB,) * 5)
)


class Abbreviation(Layout):
    def __init__(self, declaration: bytes, sizes: Sizes) -> None:
        self.tag, position = uleb(declaration, 0)
        self.has_children = bool(declaration[position])
        fields = list(_fields(declaration, position + 1))
        super().__init__(fields, sizes)
        forms = self.forms
        is_function = self.tag in (dw.TAG_SUBPROGRAM, dw.TAG_INLINED_SUBROUTINE)
        self.has_code = is_function and (dw.AT_HIGH_PC in forms or dw.AT_RANGES in forms)
        self.has_sibling = forms.get(dw.AT_SIBLING) in dw.UNIT_REFERENCE_FORMS
        self.ends_with_sibling = fields[-1:] == [(dw.AT_SIBLING, dw.FORM_REF4, 0)]


# Units repeat most of each other's declarations.
_abbreviation = lru_cache(maxsize=1 << 14)(Abbreviation)


class Abbreviations(dict[int, Abbreviation]):
    """One table, by code. It is read only as far as the codes asked for."""

    def __init__(self, section: Section, offset: int, sizes: Sizes) -> None:
        super().__init__()
        self._section, self._offset, self._sizes = section, offset, sizes
        self._declarations: dict[int, bytes] = {}

    def __missing__(self, code: int) -> Abbreviation:
        while code not in self._declarations:
            declaration = self._section.match(DECLARATION, self._offset)
            found, position = uleb(declaration, 0)
            if not found:
                raise DamageError("an entry has no abbreviation")
            self._declarations[found] = declaration[position:]
            self._offset += len(declaration)
        self[code] = abbreviation = _abbreviation(self._declarations[code], self._sizes)
        return abbreviation


def _fields(declaration: bytes, position: int) -> Iterator[Field]:
    while declaration[position]:
        attribute, position = uleb(declaration, position)
        form, position = uleb(declaration, position)
        constant = 0
        if form == dw.FORM_IMPLICIT_CONST:
            constant, position = sleb(declaration, position)
        yield attribute, form, constant
