"""A folder of bounded size for whole files that can be had again: downloads and parts of wheels."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crashscope.symbols.files.safe import atomic_write
from crashscope.symbols.files.user_folders import user_folder

LARGEST_TOTAL = 4 << 30
# A file that was read this recently is never evicted, as a running report may be using it.
IN_USE_SECONDS = 3600
UNUSED_SECONDS = 30 * 86400


def path_of(name: str) -> Path:
    return user_folder("cache") / "files" / name


def writable_path_of(name: str) -> Path:
    """As `path_of`, but in a temporary folder if the cache cannot be written."""
    path = path_of(name)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path if os.access(path.parent, os.W_OK) else _temporary_folder() / name


@contextmanager
def adding(path: Path) -> Iterator[Path]:
    """Yields a path to write to as `atomic_write` does, and then evicts old files."""
    with atomic_write(path) as partial:
        yield partial
    _evict(path.parent)


def set_build_time(path: Path, seconds: float) -> None:
    """Sets the modification time, which decides whether source is too new to quote.

    Eviction goes by the access time instead.
    """
    os.utime(path, (time.time(), seconds))


def _evict(folder: Path) -> None:
    files = []
    for path in folder.iterdir():
        with suppress(OSError):
            status = path.stat()
            files.append((time.time() - status.st_atime, status.st_size, path))
    total = 0
    for idle, size, path in sorted(files):
        total += size
        if idle > (IN_USE_SECONDS if total > LARGEST_TOTAL else UNUSED_SECONDS):
            with suppress(OSError):
                path.unlink()


@functools.cache
def _temporary_folder() -> Path:
    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="crashscope-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
