"""Why the library cannot be preloaded into a program."""

import os
import shutil
import stat

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from crashscope import library


def obstacle(command: str) -> str | None:
    """What keeps the library out of this program, or of the interpreter of this script."""
    path = shutil.which(command)
    if not path:
        return None
    try:
        with open(path, "rb") as program:
            if program.read(2) != b"#!":
                return _binary_obstacle(path)
            interpreter = program.readline(256).split()
        return _binary_obstacle(os.fsdecode(interpreter[0])) if interpreter else None
    except (OSError, ELFError):
        return None


def _binary_obstacle(path: str) -> str | None:
    status = os.stat(path)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return f"{path} is setuid"
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return f"{path} is setgid"
    with ELFFile.load_from_path(path) as program, ELFFile.load_from_path(library.PATH) as ours:
        if (program["e_machine"], program.elfclass) != (ours["e_machine"], ours.elfclass):
            return f"{path} is built for another architecture ({program.get_machine_arch()})"
        if not any(program.iter_segments("PT_INTERP")):
            return f"{path} is statically linked"
    return None
