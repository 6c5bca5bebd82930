"""The string constants of a Cython module, which from 3.2 are joined and mostly compressed."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from crashscope.symbols.inference.image import Image

LARGEST_TABLE = 4 << 20
SHORTEST_TABLE = 200  # Cython compresses nothing shorter


def string_tables(image: Image) -> Iterator[bytes]:
    """Yields each run of bytes that may be the table. Some have other data at their end."""
    constants, start = image.section(b".rodata"), image.section_range(b".rodata").start
    yield constants
    view = memoryview(constants)
    for place in image.loads:
        if 0 <= place - start < len(view):
            rest = view[place - start :]
            if len(table := _inflate(rest) or _expand_lzss(rest)) >= SHORTEST_TABLE:
                yield table


def _inflate(packed: memoryview) -> bytes:
    with suppress(zlib.error):
        if bytes(packed[:2]) == b"\x78\xda":
            return zlib.decompressobj().decompress(packed, LARGEST_TABLE)
    return b""


def _expand_lzss(packed: memoryview) -> bytes:
    """The default from Cython 3.3. Its length is not stored, so this reads while it makes sense.

    A byte of flags, lowest bit first, marks each of the next eight items as a literal or a copy. A
    copy gives its length less 3, and how far back its source ends, in one of three forms.
    """
    text, take = bytearray(), iter(packed).__next__
    with suppress(StopIteration):
        while len(text) < LARGEST_TABLE:
            flags = take()
            for bit in range(8):
                if flags >> bit & 1:
                    text.append(take())
                    continue
                first, second = take(), take()
                if first < 0x80:
                    back, length = first, second
                elif second < 0x80:
                    back, length = first + (second >> 5 << 7), second & 0x1F
                else:
                    back, length = first + (second - 0x80 << 7), take()
                end = len(text) - back
                if end < length + 3:
                    return bytes(text)
                text += text[end - length - 3 : end]
    return bytes(text)
