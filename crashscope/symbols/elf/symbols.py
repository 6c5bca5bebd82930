"""The functions and variables of an ELF symbol table."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from crashscope.symbols.formats.sections import Section, whole_rows
from crashscope.symbols.formats.spans import Span, Spans

# Values of st_info: a binding times 16, plus a type. Local symbols without a type are labels
# or mapping symbols (`$x`), which name no function.
LOCAL_FUNCTIONS = frozenset({0x02, 0x0A})
FUNCTIONS = LOCAL_FUNCTIONS | {0x10, 0x12, 0x1A, 0x20, 0x22, 0x2A}
VARIABLES = frozenset({0x01, 0x11, 0x21, 0xA1})
# To keep large tables quick, a span's number packs the offset of the name above these flags.
LOCAL, SIZELESS, FLAG_BITS = 1, 2, 2
# The C runtime's start and end stubs have no size, and none is longer than this.
LONGEST_STUB = 128


class SymbolTable:
    def __init__(
        self, entries: memoryview, strings: Section, address_size: int, code: Sequence[range]
    ) -> None:
        self._strings, self._code = strings, code
        self._entries, self._address_size = entries, address_size
        spans = [
            (start, start + (size or 1), name << FLAG_BITS | (not size) << 1 | (info < 0x10))
            for name, info, where, start, size in self._rows()
            if info in FUNCTIONS and where and name
        ]
        self._spans = Spans(spans)
        self._has_locals = any(number & LOCAL for _, _, number in spans)

    def _rows(self) -> Iterator[tuple[int, ...]]:
        """Each symbol's name, info, section, start and size."""
        if self._address_size == 8:
            return whole_rows("<IBxHQQ", self._entries)
        rows = whole_rows("<IIIBxH", self._entries)
        return ((name, info, where, start, size) for name, start, size, info, where in rows)

    @cached_property
    def _variables(self) -> Spans:
        return Spans(
            [
                (start, start + size, name << FLAG_BITS | (info < 0x10))
                for name, info, where, start, size in self._rows()
                if info in VARIABLES and where and name and size
            ]
        )

    def variable_covering(self, address: int) -> str | None:
        return next(iter(self._names(self._variables.covering(address))), None)

    def names_at(self, address: int) -> list[str]:
        """The names of the function that starts at an address, the most public first."""
        return self._names(span for span in self._spans.covering(address) if span[0] == address)

    def name_covering(self, address: int) -> str | None:
        section = next((section for section in self._code if address in section), None)
        if section is None:
            return None
        spans = self._spans.covering(address) or self._sizeless_before(address, section)
        return self._names(span for span in spans if span[0] == spans[0][0])[0] if spans else None

    def _sizeless_before(self, address: int, section: range) -> list[Span]:
        """Assembly often gives a function no size, and it is then taken to end at the next symbol.

        That holds only if no symbol is missing in between, so the table must have local symbols.
        """
        start = self._spans.start_before(address)
        if start is None or start not in section or not self._has_locals:
            return []
        spans = self._spans.covering(start)
        if not all(number & SIZELESS for _, _, number in spans):
            return []
        end = min(self._spans.start_after(address) or section.stop, section.stop)
        return [span for span in spans if end - start <= LONGEST_STUB or not span[2] & LOCAL]

    def _names(self, spans: Iterable[Span]) -> list[str]:
        symbols = [(self._strings.string(number >> FLAG_BITS), number) for _, _, number in spans]
        return [name for name, _ in sorted(symbols, key=_obscurity)]


def _obscurity(symbol: tuple[str, int]) -> tuple[int, int, int, int, str]:
    """Puts the alias that callers know first, as `malloc` before `__libc_malloc`."""
    versioned, flags = symbol
    name = versioned.partition("@")[0]
    return flags & SIZELESS, len(name) - len(name.lstrip("_")), flags & LOCAL, len(name), name
