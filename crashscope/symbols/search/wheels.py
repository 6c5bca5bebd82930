"""Takes the binaries out of a wheel, or any other zip archive."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crashscope.errors import CrashscopeError
from crashscope.symbols.cache.file_cache import set_build_time
from crashscope.symbols.identity import MAGIC_SIZE, is_binary, reason

# Larger than any real library, so that a zip bomb cannot take unlimited space.
LARGEST_MEMBER = 16 << 30
# zipfile raises RuntimeError for encryption and for an unknown method of compression.
DAMAGE_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def unpack_binaries(wheel: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    """Yields each binary's name and a copy of it.

    The copies are numbered, so that a member's name can never choose where a file is written.
    """
    with _opened(wheel) as archive:
        for number, member in enumerate(archive.infolist()):
            with archive.open(member) as stream:
                if not is_binary(stream.read(MAGIC_SIZE)):
                    continue
            _copy(archive, member, folder / str(number), wheel)
            yield member.filename, folder / str(number)


def unpack(wheel: Path, member: str, target: Path) -> None:
    with _opened(wheel) as archive:
        _copy(archive, archive.getinfo(member), target, wheel)


@contextmanager
def _opened(wheel: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            yield archive
    except DAMAGE_ERRORS as error:
        raise CrashscopeError(f"{wheel} cannot be unpacked: {reason(error)}") from error


def _copy(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path, wheel: Path) -> None:
    if member.file_size > LARGEST_MEMBER:
        raise ValueError(f"{member.filename} is larger than {LARGEST_MEMBER >> 30} GiB")
    with archive.open(member) as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 1 << 20)
    # A member's own date has no time zone, and reproducible builds fix it in the past.
    set_build_time(target, wheel.stat().st_mtime)
