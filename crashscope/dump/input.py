"""Turns a file or a stream into text of bounded size, undoing what was done to it on its way."""

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

from crashscope.errors import CrashscopeError

# Dumps are small, but the logs that hold them are not. This much still fits in memory.
MAX_INPUT_BYTES = 128 << 20
_CHUNK_BYTES = 1 << 16
_QUOTED_PRINTABLE_HEADER = rb"crashscope-dump\s+version=3D"
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,32}[mK]")
_ESCAPED = re.compile(rb"\\([/_~+])")
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"\xfd7zX": "xz", b"(\xb5/\xfd": "zstd", b"BZh9": "bzip2"}


class NoDumpError(CrashscopeError):
    """The input was read, and has no trace of a dump."""


def read_text(source: Path | BinaryIO, name: str) -> str:
    try:
        data = _read_file(source, name) if isinstance(source, Path) else _read(source, name)
    except OSError as error:
        raise CrashscopeError(f"cannot read {name}: {error.strerror or error}") from error
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name)
    if archive := _OTHER_ARCHIVES.get(data[:4]):
        raise CrashscopeError(f"{name} is a {archive} file; unpack it, or pack it with gzip")
    # Records are ASCII, so dropping zero bytes reads UTF-16 too, even appended to a UTF-8 log.
    data = data.replace(b"\0", b"")
    if b"=3D" in data and re.search(_QUOTED_PRINTABLE_HEADER, data):
        import quopri

        data = quopri.decodestring(data)
    # No record holds colour codes or backslashes. `grep --color` adds the former, and writers of
    # JSON and Markdown add the latter.
    return _ESCAPED.sub(rb"\1", _COLOUR.sub(b"", data)).decode(errors="replace")


def _read_file(path: Path, name: str) -> bytes:
    with path.open("rb") as file:
        if file.peek(4).startswith(b"\x7fELF"):
            raise NoDumpError(
                f"{name} is a program or a kernel core file, not a crashscope dump; "
                "`crashscope run -- COMMAND` writes one, and so does `crashscope dump CORE`"
            )
        _check_size(os.fstat(file.fileno()).st_size, name)
        return _read(file, name)


def _read(stream: BinaryIO, name: str) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        data.write(chunk)
        _check_size(data.tell(), name)
    return data.getvalue()


def _gunzip(packed: bytes, name: str) -> bytes:
    """If the archive was cut short, this returns the part that is there."""
    import gzip
    import zlib

    data = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as archive:
            while chunk := archive.read1(_CHUNK_BYTES):
                data.write(chunk)
                _check_size(data.tell(), f"{name}, unpacked,")
    except EOFError:
        pass
    except (OSError, zlib.error) as error:
        raise CrashscopeError(f"{name} is a damaged gzip file: {error}") from error
    return data.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > MAX_INPUT_BYTES:
        raise CrashscopeError(
            f"{name} is larger than the limit of {MAX_INPUT_BYTES >> 20} MiB; "
            "`grep -E 'cs[0-9]+ '` takes the dumps out of a log"
        )
