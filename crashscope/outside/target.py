"""What the dump writer needs to know of a process that it is not running in."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

PAGE_SIZE = 4096
# Keys of the auxiliary vector.
AT_PHDR, AT_PHNUM, AT_PAGESZ, AT_BASE, AT_ENTRY = 3, 5, 6, 7, 9
AT_EXECFN, AT_SYSINFO_EHDR = 31, 33

# Gives the PAGE_SIZE bytes at an aligned address, or None if they cannot be read.
PageReader = Callable[[int], bytes | None]


class Thread(NamedTuple):
    id: int  # as the process itself knows it, which in a container differs from ours
    name: str = ""
    state: str = ""  # as `ps` shows it
    pc: int = 0
    sp: int = 0  # with 0 the thread has only its Python frames
    registers: Sequence[int] = ()  # by DWARF number, if more than `pc` and `sp` are known
    syscall: int = -1  # the number of the one that it is blocked in
    arguments: Sequence[int] = ()  # of that system call
    is_asleep: bool = False  # it has not run since the dump began


class Signal(NamedTuple):
    name: str
    number: int
    code: int
    sender: int = 0
    address: int = 0


class Holder(Protocol):
    """Keeps the threads of a running process still, one at a time, while their stacks are read."""

    def hold(self, index: int, holds_gil: bool) -> Thread | None:
        """The thread as it is now, or None if it has ended."""

    def has_moved(self, index: int, holds_gil: bool) -> bool:
        """Lets go of the thread, and tells whether its stack must be read again."""


class Target(NamedTuple):
    pid: int
    read_page: PageReader
    mappings: bytes  # in the form of /proc/PID/maps
    auxiliary_vector: Mapping[int, int]
    threads: Sequence[Thread]
    holder: Holder | None = None  # None if the threads cannot move
    signal: Signal | None = None  # that ended the process; the first thread got it
    parent: int = 0
    pid_in_proc: int = 0  # its ID in our /proc, if it is running
    started: int = 0  # Unix time; a source file that is newer may not be the one that runs
    seen: int = 0  # Unix time of the moment that the dump shows
    foreign_cpu: str = ""  # its name, if it is not this machine's
    program: str = ""
    folder: str = ""  # the working folder
    # Gives the path by which we may open a file that the process knows by another; or "".
    find_file: Callable[[str], str] = lambda _: ""
    # Says what the dump lacks. It is called once the stacks have been read.
    notes: Callable[[], Sequence[str]] = tuple


class Start(NamedTuple):
    """What the kernel left at the top of the first stack."""

    program: str  # with links unresolved, which tells a virtual environment from its Python
    home: str  # the user's home folder, whose name the dump leaves out


def read_start(target: Target) -> Start:
    """The environment lies just below the program's path."""
    address = target.auxiliary_vector.get(AT_EXECFN, 0)
    last = address - address % PAGE_SIZE
    first = max(last - 8 * PAGE_SIZE, 0)
    pages = map(target.read_page, range(first, last + 2 * PAGE_SIZE, PAGE_SIZE))
    memory = b"".join(page or bytes(PAGE_SIZE) for page in pages)
    home = memory[: address - first].rpartition(b"\0HOME=/")[1:]
    program = os.fsdecode(memory[address - first :].partition(b"\0")[0])
    program = os.path.normpath(os.path.join(target.folder, program))
    # A program may write its title over these strings, and a title may hold data. So the path
    # counts only if there is such a file, or such a folder of programs.
    folder = os.path.dirname(program)
    is_real = os.path.isfile(target.find_file(program)) or (
        folder.endswith("/bin") and os.path.isdir(target.find_file(folder))
    )
    return Start(
        program if is_real else target.program,
        os.fsdecode(b"/" + home[1].partition(b"\0")[0]).rstrip("/") if home[0] else "",
    )
