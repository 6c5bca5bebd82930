"""Opens a core file that may be compressed, as systemd's are, or that comes through a pipe.

Those can only be read from their start, and the stacks are at the end. So they are copied once,
into blocks that can each be unpacked alone. That takes little memory, and about as much disk as the
compressed core. The copy is a temporary file with no name.
"""

import functools
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from crashscope.errors import CrashscopeError

_BLOCK_SIZE = 1 << 18
_ZSTD, _XZ, _GZIP, _LZ4 = b"(\xb5/\xfd", b"\xfd7zX", b"\x1f\x8b", b'\x04"M\x18'
HEADER_SIZE = 20  # as far as an ELF header's machine


def is_core_header(start: bytes) -> bool:
    return start.startswith(b"\x7fELF") and start[16:18] in (b"\4\0", b"\0\4")


def holds_core(source: Path | io.BufferedReader) -> bool:
    """It takes nothing from a stream or a named pipe."""
    with suppress(OSError):
        if not isinstance(source, Path):
            return is_core_header(source.peek(HEADER_SIZE))
        if source.is_file():
            with _unpacked(source) as stream:
                return is_core_header(next(_blocks(stream, HEADER_SIZE)))
    return False


@contextmanager
def open_core(source: Path | BinaryIO) -> Iterator[BinaryIO]:
    """Gives a stream that can seek."""
    with ExitStack() as stack:
        stream = stack.enter_context(_unpacked(source)) if isinstance(source, Path) else source
        if isinstance(stream, io.BufferedReader) and stream.seekable():
            yield stream
            return
        import tempfile

        yield cast(BinaryIO, _Copy(stream, stack.enter_context(tempfile.TemporaryFile())))


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.peek(4)
        if start.startswith(_ZSTD):
            from crashscope.symbols.formats.zstd import zstd

            yield zstd.open(file)
        elif start.startswith(_XZ):
            import lzma

            yield lzma.open(file)  # noqa: SIM115
        elif start.startswith(_GZIP):
            import gzip

            yield gzip.open(file)  # noqa: SIM115
        elif start.startswith(_LZ4):
            yield from _through_lz4(path)
        else:
            yield file


def _through_lz4(path: Path) -> Iterator[Any]:
    """Only older versions of systemd use this format, which is not worth a dependency."""
    import shutil
    import subprocess

    if not shutil.which("lz4"):
        raise CrashscopeError(
            f"{path} needs the program `lz4`; install it, or use `coredumpctl dump -o FILE`"
        )
    command = ["lz4", "-dc", str(path.absolute())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield process.stdout


def _blocks(stream: Any, size: int) -> Iterator[bytes]:
    """An archive that is cut or damaged ends there, like a core that was cut."""
    block = b""
    # Each library has its own error for that, and they have no base class in common.
    with suppress(Exception):
        while piece := stream.read1(size - len(block)):
            block += piece
            if len(block) == size:
                yield block
                block = b""
    yield block


class _Copy(io.RawIOBase):
    def __init__(self, stream: BinaryIO, file: BinaryIO) -> None:
        from crashscope.symbols.formats.zstd import zstd

        self._decompress = zstd.decompress
        self._file, self._offsets = file, [0]
        self._size = self._position = 0
        self._block = functools.lru_cache(16)(self._read_block)
        for block in _blocks(stream, _BLOCK_SIZE):
            self._offsets.append(self._offsets[-1] + file.write(zstd.compress(block, level=-1)))
            self._size += len(block)

    def _read_block(self, number: int) -> bytes:
        start, end = self._offsets[number : number + 2]
        self._file.seek(start)
        return self._decompress(self._file.read(end - start))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        pieces, end = [], self._size if size < 0 else min(self._position + size, self._size)
        while self._position < end:
            number, start = divmod(self._position, _BLOCK_SIZE)
            pieces.append(self._block(number)[start : start + end - self._position])
            self._position += len(pieces[-1])
        return b"".join(pieces)
