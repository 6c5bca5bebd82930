"""Finds dumps on disk. Watched programs import this, so it uses only the standard library."""

import os
import re
from pathlib import Path

_FIRST_LINE = re.compile(rb"cs[0-9]+ crashscope-dump ")


def dumps(path: str | os.PathLike[str] = "core.txt") -> list[Path]:
    """The dumps that `install(path)` has left, newest first. Of a folder, all that are in it."""
    path = Path(path)
    if os.path.isdir(path):
        folder, names = path, re.compile(".*", re.DOTALL)
    else:
        folder = path.parent
        names = re.compile(rf"{re.escape(path.stem)}(\.[0-9]+)?{re.escape(path.suffix)}")
    try:
        folder = folder.absolute()
        candidates = [folder / name for name in os.listdir(folder) if names.fullmatch(name)]
    except OSError:
        return []
    times = {file: time for file in candidates if (time := time_of_dump(file)) is not None}
    # Within one tick of the clock, core.10.txt is newer than core.9.txt.
    return sorted(times, key=lambda file: (times[file], len(file.name), file.name), reverse=True)


def time_of_dump(path: Path) -> int | None:
    """When the file was written, if it is a dump as the library leaves it."""
    try:
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                if _FIRST_LINE.match(file.read(64)):
                    return path.stat().st_mtime_ns
    except OSError:
        pass
    return None
