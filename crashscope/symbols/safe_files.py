"""Opens paths that a stranger may have chosen."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

# These hold files that look regular, but block or act on the machine when read.
KERNEL_FOLDERS = ("/proc/", "/sys/")


def open_regular(path: Path) -> BinaryIO:
    """Opens an ordinary file. Anything else is an OSError, and is not even opened."""
    if "\0" in str(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if not stat.S_ISREG(path.stat().st_mode) or os.path.realpath(path).startswith(KERNEL_FOLDERS):
        raise OSError(errno.EINVAL, "Not a regular file")
    return path.open("rb")


def local_path(recorded: str, folder: str = "") -> Path:
    """A dump's path on this machine: `~` is the home folder, and `folder` is the working one."""
    path = os.path.join(folder, recorded) if recorded.partition("/")[0] != "~" else recorded
    return Path(os.path.expanduser(path) if path.partition("/")[0] == "~" else path)
