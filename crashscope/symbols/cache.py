"""Results that depend only on a file's content, kept between runs as JSON."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32


def folder() -> Path:
    if base := os.environ.get("XDG_CACHE_HOME"):
        return Path(base, "crashscope", "results")
    if sys.platform == "linux":
        return Path.home() / ".cache/crashscope/results"
    import platformdirs

    return platformdirs.user_cache_path("crashscope") / "results"


def file_key(path: Path | None) -> str:
    """Changes whenever the file at this path does."""
    try:
        status = path.stat() if path else None
    except OSError:
        status = None
    return f"{path}:{status.st_size}:{status.st_mtime_ns}:{status.st_ino}" if status else "-"


def load(kind: str, key: str) -> Any:
    """What `store` last kept under this kind and key, else None."""
    try:
        stored_key, value = json.loads(_path(kind, key).read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    return value if stored_key == key else None


def store(kind: str, key: str, value: Any) -> None:
    """Keeps a value that JSON can hold. A cache that cannot be written is only slower."""
    path = _path(kind, key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps([key, value]))
        partial.replace(path)


def _path(kind: str, key: str) -> Path:
    return folder() / f"{kind}-{crc32(os.fsencode(key)):08x}.json"
