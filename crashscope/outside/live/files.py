"""Where the report of a running process finds files that are not at their paths here.

The process may have another root, as in a container, or its files may have been replaced since it
loaded them. These are only suggestions: a file is used if its identity or its checksum matches.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crashscope.dump.files import dumps, process_of_snapshot
from crashscope.dump.model import TRACKING_LEVELS
from crashscope.dump.reader import read_dump
from crashscope.errors import CrashscopeError
from crashscope.outside.live import live_folder, proc
from crashscope.symbols.files.safe import HOME_PARENTS
from crashscope.symbols.identity import try_examine


def symbol_paths(pid: int) -> list[Path]:
    with suppress(OSError, CrashscopeError):
        folder = live_folder(pid)
        found = [path for path in map(Path, _binaries(folder)) if try_examine(path)]
        debug_files = proc.path_in(f"{folder}/root", "/usr/lib/debug")
        has_own = not _shares_root(folder) and os.path.isdir(debug_files)
        return found + [Path(debug_files)] * has_own
    return []


def source_trees(pid: int) -> list[Path]:
    """A dump writes home folders as `~`, so those are trees too."""
    with suppress(OSError, CrashscopeError):
        folder = live_folder(pid)
        if not _shares_root(folder):
            root = Path(folder, "root")
            homes = [home for parent in HOME_PARENTS for home in root.glob(f"./{parent}/*")]
            return list(filter(Path.is_dir, [root, root / "root", Path(folder, "cwd"), *homes]))
    return []


def snapshot_of(pid: int) -> Path | None:
    """The exact profile that a tracked process keeps, if it is in one of the usual places."""
    with suppress(OSError, CrashscopeError):
        folder = live_folder(pid)
        named = re.findall(rb"(?:^|\0)CRASHSCOPE_DUMP=(/[^\0]*)", proc.read(f"{folder}/environ"))
        places = [proc.path_in(f"{folder}/root", os.fsdecode(path)) for path in named]
        own_id, started = proc.own_id(proc.status(folder)), proc.start_time(folder)
        for path in (path for place in [*places, f"{folder}/cwd"] for path in dumps(place)):
            if process_of_snapshot(path) == own_id and path.stat().st_mtime >= started:
                # The links in /proc go with the process, before its last dump can be read.
                found = path.resolve() if _shares_root(folder) else path
                return found if read_dump(found).process.heap in TRACKING_LEVELS else None
    return None


def _shares_root(folder: str) -> bool:
    names = ("root", "ns/mnt")
    return all(os.path.samefile(f"{folder}/{name}", f"/proc/self/{name}") for name in names)


def _binaries(folder: str) -> Iterator[str]:
    """The kernel's own link to a mapping leads even to a deleted file, but only root may use it."""
    shares_root, program = _shares_root(folder), os.readlink(f"{folder}/exe")
    for line in os.fsdecode(proc.read(f"{folder}/maps")).splitlines():
        span, access, *_, path = line.split(maxsplit=5)
        is_deleted = path.endswith(" (deleted)")
        if "x" not in access or not path.startswith("/") or (shares_root and not is_deleted):
            continue
        start, end = (int(number, 16) for number in span.split("-"))
        if path == program:
            yield f"{folder}/exe"
        elif is_deleted:
            yield f"{folder}/map_files/{start:x}-{end:x}"
        else:
            yield proc.path_in(f"{folder}/root", path)
