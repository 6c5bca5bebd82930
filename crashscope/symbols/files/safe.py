"""Reads paths that a stranger may have chosen, and writes files whole or not at all."""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# These hold files that look regular, but block or act on the machine when read.
KERNEL_FOLDERS = ("/proc/", "/sys/")
# A forged path of thousands of parts must not cause thousands of searches.
DEEPEST_PATH = 32
HOME_MARKS = ("~", "~user")
# As in native/capture/format/records.c.
HOME_PARENTS = ("/home", "/var/home", "/export/home", "/Users", "/mnt/c/Users", "C:/Users")


def open_regular(path: Path) -> BinaryIO:
    """Opens an ordinary file. Anything else is an OSError, and is not even opened."""
    try:
        mode = path.stat().st_mode
    except ValueError as error:  # no file can have this name
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    if not stat.S_ISREG(mode) or os.path.realpath(path).startswith(KERNEL_FOLDERS):
        raise OSError(errno.EINVAL, "Not a regular file")
    return path.open("rb")


def invokers_home() -> str:
    """The home folder of the user who ran `sudo`, or an empty string."""
    user = os.environ.get("SUDO_USER")
    home = os.environ.get("SUDO_HOME") or (os.path.expanduser(f"~{user}") if user else "")
    return home if os.path.isabs(home) else ""


def _homes(mark: str) -> Iterator[str]:
    """The folders that `~` or `~user` may stand for, the likeliest first."""
    if mark == "~user" and (invoker := invokers_home()):
        yield invoker
    yield os.path.expanduser("~")
    if mark == "~user":
        import glob

        for parent in HOME_PARENTS:
            yield from sorted(glob.glob(f"{parent}/*"))


def local_path(recorded: str, folder: str = "") -> Path:
    """A dump's path on this machine: `~` is the home folder, `~user` is whichever home has such a
    file, and `folder` is the working one."""
    path = recorded if recorded.partition("/")[0] in HOME_MARKS else os.path.join(folder, recorded)
    if os.name == "nt" and path.replace("\\", "/").startswith(("//", "/??")):
        return Path(os.devnull)  # merely opening a network path would send the user's login there
    mark = path.partition("/")[0]
    if mark not in HOME_MARKS:
        return Path(path)
    rest = path.removeprefix(mark)
    found = (home for home in _homes(mark) if os.path.exists(home + rest))
    return Path(next(found, os.path.expanduser("~")) + rest)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a path to write to, and moves it into place only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"partial-{os.urandom(8).hex()}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def path_suffixes(path: str) -> Iterator[str]:
    """Yields `a/b/c`, `b/c` and `c`, which is where a file may lie below a folder that has moved.

    None of them leads out of that folder.
    """
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    parts = [part for part in parts if part not in ("", ".", "..") and not part.endswith(":")]
    return ("/".join(parts[-depth:]) for depth in range(min(len(parts), DEEPEST_PATH), 0, -1))
