"""Finds dumps on disk. Watched programs import this, so it uses only the standard library."""

import os
import re
from contextlib import suppress
from pathlib import Path

from crashscope.dump.scan import begins_with_header
from crashscope.runtime import DEFAULT_PATH


def dumps(path: str | os.PathLike[str] = DEFAULT_PATH, *, unreadable: bool = False) -> list[Path]:
    """The dumps that `install(path)` has left, newest first. Of a folder, all that are in it.

    Only its owner may read a dump. `unreadable` adds those of others, going by the default name.
    """
    path = Path(path)
    folder, names = (path, None) if os.path.isdir(path) else (path.parent, _numbered(path))
    times = {}
    with suppress(OSError):
        for file in folder.absolute().iterdir():
            if names is None or names.fullmatch(file.name):
                with suppress(OSError):
                    if (unreadable and _is_anothers_dump(file)) or is_dump(file):
                        times[file] = file.stat().st_mtime_ns
    # Within one tick of the clock, core.10.txt is newer than core.9.txt.
    return sorted(times, key=lambda file: (times[file], len(file.name), file.name), reverse=True)


def is_dump(path: Path) -> bool:
    """Whether the file is a dump as the library leaves it."""
    if not path.is_file():
        return False
    with path.open("rb", buffering=0) as file:
        return begins_with_header(file)


def _numbered(path: Path) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(path.stem)}(\.[0-9]+)?{re.escape(path.suffix)}")


def _is_anothers_dump(file: Path) -> bool:
    return bool(_numbered(Path(DEFAULT_PATH)).fullmatch(file.name)) and not os.access(file, os.R_OK)
