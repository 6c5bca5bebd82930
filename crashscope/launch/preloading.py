"""Why the library cannot be preloaded into a program."""

import os
import shutil
import stat
from typing import NamedTuple

from crashscope import library
from crashscope.symbols.elf.headers import ElfHeaders

_PT_INTERP = 3
_CPUS = {3: "i386", 40: "32-bit ARM", 62: "x86-64", 183: "aarch64", 243: "RISC-V"}
_OTHER_BUILD = "Run it under the build of crashscope for its platform."


class Obstacle(NamedTuple):
    reason: str
    remedy: str
    stops_the_program: bool = False  # its loader would not pass over the library, but give up


def obstacle(command: str) -> Obstacle | None:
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
    except (OSError, ValueError):
        return None


def _libc_of_library(ours: ElfHeaders) -> str:
    names = ours.sections.get(b".dynstr")
    return "musl" if names and b"GLIBC_" not in ours.read(names.offset, names.size) else "glibc"


def _binary_obstacle(path: str) -> Obstacle | None:
    status = os.stat(path)
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return Obstacle(f"{path} is setuid", "Run it as its owner.")
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return Obstacle(f"{path} is setgid", "Run it in its group.")
    with open(path, "rb") as program_file, open(library.PATH, "rb") as our_file:
        program, ours = ElfHeaders(program_file), ElfHeaders(our_file)
        loaders = [program.read(s.offset, s.size) for s in program.segments if s.type == _PT_INTERP]
        our_libc = _libc_of_library(ours)
    if not loaders:
        return Obstacle(f"{path} is statically linked", "Link it dynamically.")
    libc = "musl" if b"musl" in os.path.basename(loaders[0]) else "glibc"
    if (program.machine, program.header_size) != (ours.machine, ours.header_size):
        cpu = _CPUS.get(program.machine, f"ELF machine {program.machine}")
        return Obstacle(f"{path} is built for another architecture ({cpu})", _OTHER_BUILD)
    if libc != our_libc:
        reason = f"{path} uses {libc}, and this build of crashscope {our_libc}"
        return Obstacle(reason, _OTHER_BUILD, stops_the_program=True)
    return None
