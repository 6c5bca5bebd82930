"""The three ways in which ELF files compress debug information."""

import io
import zlib
from collections.abc import Iterator

from crashscope.symbols.formats.sections import CompressedSection, DamageError, Section

ZLIB, ZSTD = 1, 2
PIECE_SIZE = 1 << 15
# A section may claim to inflate to the first of these, or to that multiple of its stored size if
# that is more. zlib hardly ever does better, so a larger claim is taken for damage.
PLAUSIBLE_SIZE, PLAUSIBLE_RATIO = 256 << 20, 1000


def inflating(method: int, data: memoryview, size: int) -> Section:
    if method not in (ZLIB, ZSTD):
        raise DamageError(f"compression method {method} is not supported")
    if size > max(PLAUSIBLE_SIZE, PLAUSIBLE_RATIO * len(data)):
        raise DamageError("a compressed section claims an impossible size")
    pieces = _zlib_pieces(data) if method == ZLIB else _zstd_pieces(data)
    return CompressedSection(pieces, size) if size else Section()


def unpack_xz(data: memoryview) -> bytes:
    import lzma

    try:
        return lzma.LZMADecompressor(memlimit=PLAUSIBLE_SIZE).decompress(data, PLAUSIBLE_SIZE)
    except lzma.LZMAError as error:
        raise DamageError("its MiniDebugInfo is corrupt") from error


def _zlib_pieces(data: memoryview) -> Iterator[bytes]:
    decompressor = zlib.decompressobj()
    try:
        for start in range(0, len(data), PIECE_SIZE):
            yield decompressor.decompress(data[start : start + PIECE_SIZE])
    except zlib.error as error:
        raise DamageError("a compressed section is corrupt") from error


def _zstd_pieces(data: memoryview) -> Iterator[bytes]:
    from crashscope.symbols.formats.zstd import zstd

    # A file object reads on across frames, and linkers write one for each of their threads.
    stream = zstd.ZstdFile(io.BytesIO(data))
    try:
        while piece := stream.read(4 * PIECE_SIZE):
            yield piece
    except (zstd.ZstdError, EOFError) as error:
        raise DamageError("a compressed section is corrupt") from error
