"""Finds dumps on disk. Watched programs import this, so it uses only the standard library."""

import os
import re
from contextlib import suppress
from pathlib import Path

from crashscope.dump.scan import begins_with_header
from crashscope.library import DEFAULT_PATH

# As in core.running-4121.txt.
_SNAPSHOT_MARK = r"\.running-([0-9]+)"


def dumps(path: str | os.PathLike[str] = DEFAULT_PATH, *, unreadable: bool = False) -> list[Path]:
    """The dumps that `install(path)` has left, newest first. Of a folder, all that are in it.

    Only its owner may read a dump. `unreadable` adds those of others, going by the default name.
    """
    path = Path(path)
    folder, names = (path, None) if os.path.isdir(path) else (path.parent, _numbered(path))
    times = {}
    with suppress(OSError):
        for file in folder.absolute().iterdir():
            if names.fullmatch(file.name) if names else not _is_replacement(file):
                with suppress(OSError):
                    if (unreadable and _is_anothers_dump(file)) or is_dump(file):
                        times[file] = file.stat().st_mtime_ns

    def age(file: Path) -> tuple[int, bool, int, str]:
        # Within one tick of the clock, a crash is newer than its process's snapshot, and
        # core.10.txt than core.9.txt.
        return times[file], not is_snapshot(file), len(file.name), file.name

    return sorted(times, key=age, reverse=True)


def is_snapshot(path: Path) -> bool:
    """Whether the name is that of a dump which a running process keeps up to date."""
    return bool(re.search(_SNAPSHOT_MARK, path.name))


def process_of_snapshot(path: Path) -> int | None:
    marks = re.findall(_SNAPSHOT_MARK, path.name)
    return int(marks[-1]) if marks else None


def or_its_snapshot(path: Path) -> Path:
    """The path; or, until a dump has that name, the newest snapshot that was meant for it."""
    return path if os.path.lexists(path) else next(filter(is_snapshot, dumps(path)), path)


def is_dump(path: Path) -> bool:
    """Whether the file is a dump as the library leaves it."""
    if not path.is_file():
        return False
    with path.open("rb", buffering=0) as file:
        return begins_with_header(file)


def _numbered(path: Path) -> re.Pattern[str]:
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    return re.compile(rf"{stem}({_SNAPSHOT_MARK})?(\.[0-9]+)?{suffix}")


def _is_replacement(file: Path) -> bool:
    """A snapshot's successor is written beside it, and a kill may leave that half done."""
    return file.suffix == ".new" and is_snapshot(file)


def _is_anothers_dump(file: Path) -> bool:
    return bool(_numbered(Path(DEFAULT_PATH)).fullmatch(file.name)) and not os.access(file, os.R_OK)
