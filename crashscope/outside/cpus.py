"""Where each CPU's registers are in the kernel's list, which ptrace and core files share."""

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.outside import native
from crashscope.outside.target import Thread


class Cpu(NamedTuple):
    name: str
    word: str  # the `struct` format of a register
    length: int = 0  # of the registers in the list; the next fields are places in it
    pc: int = 0
    sp: int = 0
    by_dwarf_number: Sequence[int] = ()
    # On AArch64 the registers do not show whether a thread is in a system call.
    syscall: int | None = None
    result: int = 0
    arguments: Sequence[int] = ()
    trap_length: int = 0  # how far a breakpoint instruction leaves `pc` past itself
    # The rest are numbers of system calls.
    close: int = -1
    # Stopping a thread ends these early, with the count so far: write, writev, sendto, sendmsg,
    # sendfile and splice.
    writes: Sequence[int] = ()
    # These go on after a stop, with what is left of their timeout: futex, wait4, waitid, pause,
    # rt_sigsuspend, restart_syscall, and the forms of nanosleep, poll and select.
    resumable: Sequence[int] = ()

    def thread(self, base: Thread, registers: Sequence[int]) -> Thread:
        """The thread with these registers."""
        number = -1 if self.syscall is None else registers[self.syscall]
        return base._replace(
            pc=registers[self.pc],
            sp=registers[self.sp],
            registers=[registers[place] for place in self.by_dwarf_number],
            syscall=number if number < 1 << 16 else -1,
            arguments=[registers[place] for place in self.arguments],
        )

    @property
    def word_size(self) -> int:
        return struct.calcsize(self.word)


# By the machine number in an ELF header.
CPUS = {
    62: Cpu(
        "x86_64",
        "Q",
        length=27,
        pc=16,
        sp=19,
        by_dwarf_number=(10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16),
        syscall=15,
        result=10,
        arguments=(14, 13, 12, 7, 9, 8),
        trap_length=1,
        close=3,
        writes=(1, 20, 44, 46, 40, 275),
        resumable=(202, 61, 247, 34, 130, 219, 35, 230, 7, 271, 23, 270),
    ),
    3: Cpu(
        "i386",
        "I",
        length=17,
        pc=12,
        sp=15,
        by_dwarf_number=(6, 1, 2, 0, 15, 5, 3, 4, 12),
        syscall=11,
        result=6,
        arguments=(0, 1, 2, 3, 4, 5),
        trap_length=1,
        close=6,
        writes=(4, 146, 369, 370, 239, 313, 102),  # the last is socketcall
        resumable=(240, 114, 284, 29, 179, 0, 162, 267, 168, 309, 142, 308),
    ),
    183: Cpu(
        "aarch64",
        "Q",
        length=34,
        pc=32,
        sp=31,
        by_dwarf_number=range(32),
        writes=(64, 66, 206, 211, 71, 76),
        resumable=(98, 260, 95, 133, 128, 101, 115, 73, 72),
    ),
}


def cpu_of(header: bytes) -> Cpu:
    """That of an ELF file with these first bytes. Of one that we have no port to, only the size of
    a word is known."""
    machine, word = int.from_bytes(header[18:20], "little"), "Q" if header[4:5] == b"\2" else "I"
    known = CPUS.get(machine)
    return known if known and known.word == word else Cpu(f"machine-{machine}", word)


@functools.cache
def own_cpu() -> Cpu:
    """The one that the unwinder was built for. A 32-bit system may run on a 64-bit kernel."""
    with open(native.PATH, "rb") as file:
        return cpu_of(file.read(20))
