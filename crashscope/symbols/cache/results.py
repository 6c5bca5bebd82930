"""Results that depend only on the content of files, kept between runs.

An entry appears whole or not at all, and carries its key and a checksum. Concurrent use, damage and
a folder that cannot be written therefore cause a miss, and never a wrong answer.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import adler32, crc32

from crashscope.symbols.cache.code_version import code_version
from crashscope.symbols.files.safe import atomic_write
from crashscope.symbols.files.user_folders import user_folder

LIMIT = 256 << 20
# Each entry is charged this much beyond its size, which keeps them few enough to list quickly.
OVERHEAD = 32 << 10

_unchecked_bytes: int | None = None  # written since this process last measured the folder


def folder() -> Path:
    return user_folder("cache") / "results"


def can_be_kept() -> bool:
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
    return os.access(folder(), os.W_OK)


def file_key(path: Path | None) -> str:
    """A text that changes whenever the file at this path does."""
    try:
        status = path.stat() if path else None
    except OSError:
        status = None
    if status is None:
        return "-"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def load(kind: str, key: str) -> Any:
    """The value that `store` last kept under this kind and key, or None."""
    body = load_bytes(kind, key)
    return None if body is None else json.loads(body)


def store(kind: str, key: str, value: Any) -> None:
    """Keeps a value that JSON can hold."""
    store_bytes(kind, key, json.dumps(value, separators=(",", ":")).encode())


def load_bytes(kind: str, key: str) -> bytes | None:
    path = _path(kind, key)
    try:
        heading, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if heading != _heading(key, body):
        return None
    with suppress(OSError):
        os.utime(path)  # eviction goes by this time
    return body


def store_bytes(kind: str, key: str, body: bytes) -> None:
    global _unchecked_bytes
    path = _path(kind, key)
    with suppress(OSError):
        with atomic_write(path) as partial:
            partial.write_bytes(b"%b\n%b" % (_heading(key, body), body))
        # Measuring the folder is slow, so it is done once at first and then for each sixteenth of
        # the limit that is written.
        if _unchecked_bytes is None or _unchecked_bytes + len(body) > LIMIT // 16:
            _unchecked_bytes = 0
            _evict(path.parent)
        else:
            _unchecked_bytes += len(body) + OVERHEAD


def _path(kind: str, key: str) -> Path:
    encoded = ascii(key).encode()
    return folder() / f"{kind}-{crc32(encoded):08x}{adler32(encoded):08x}"


def _heading(key: str, body: bytes) -> bytes:
    return f"{crc32(body):08x} {code_version()} {key!a}".encode()


def _evict(entries: Path) -> None:
    """Removes the entries used longest ago, leaving room for the writes before the next check."""
    files = []
    for entry in os.scandir(entries):
        with suppress(OSError):
            status = entry.stat()
            files.append((status.st_mtime_ns, status.st_size + OVERHEAD, entry.path))
    room = LIMIT - LIMIT // 16
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with suppress(OSError):
                os.unlink(path)
