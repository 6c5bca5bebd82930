"""Writes the dump of a Linux process from outside it.

The unwinder, the CPython reader and the dump writer are those that run inside a crashing program,
built a second time to read a `Target`. Whoever makes the target reads /proc or parses a core file,
and sees to it that the stacks hold still. The target must be of this machine's CPU.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from crashscope import library
from crashscope.errors import CrashscopeError

PATH = os.path.join(library.FOLDER, "libcrashscope-outside.so")
PAGE_SIZE = 4096


class Thread(NamedTuple):
    id: int
    name: str = ""
    state: str = ""  # as `ps` shows it
    pc: int = 0
    sp: int = 0  # with 0 the thread has only its Python frames
    registers: Sequence[int] = ()  # by DWARF number, if more than `pc` and `sp` are known
    syscall: int = -1  # the number of the one that it is blocked in
    arguments: Sequence[int] = ()  # of that system call


class Target(NamedTuple):
    pid: int
    # Gives the PAGE_SIZE bytes at an aligned address, or None if they cannot be read.
    read_page: Callable[[int], bytes | None]
    mappings: bytes  # in the form of /proc/PID/maps
    auxiliary_vector: Mapping[int, int]
    threads: Sequence[Thread]
    parent: int = 0
    started: int = 0  # Unix time; a source file that is newer may not be the one that runs
    program: str = ""
    program_as_started: str = ""  # with links unresolved
    folder: str = ""  # the working folder
    root: str = ""  # where we find its "/"; empty if its files are out of reach
    home: str = ""  # its user's home folder, whose name the dump leaves out


_Word = ctypes.c_size_t
_ReadPage = ctypes.CFUNCTYPE(ctypes.c_bool, _Word, ctypes.c_void_p)
_Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
_PATHS = ("program", "program_as_started", "folder", "root", "home")
# AT_PHDR, AT_PHNUM, AT_ENTRY, AT_BASE and AT_PAGESZ, in the order of `struct cs_start_facts`.
_START_FACTS = (3, 5, 9, 7, 6)


# These two mirror crashscope/native/target/outside/target.h.
class _NativeThread(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint32),
        ("state", ctypes.c_char),
        ("name", ctypes.c_char_p),
        ("syscall", ctypes.c_long),
        ("arguments", _Word * 2),
        ("pc", _Word),
        ("sp", _Word),
        ("registers", ctypes.POINTER(_Word)),
        ("register_count", ctypes.c_size_t),
    )


class _NativeTarget(ctypes.Structure):
    _fields_ = (
        ("read_page", _ReadPage),
        ("pid", ctypes.c_uint32),
        ("parent", ctypes.c_uint32),
        ("started", ctypes.c_int64),
        *((name, ctypes.c_char_p) for name in _PATHS),
        ("mappings", ctypes.c_char_p),
        ("start", _Word * len(_START_FACTS)),
        ("threads", ctypes.POINTER(_NativeThread)),
        ("thread_count", ctypes.c_size_t),
    )


# The native side keeps the dump that it is writing in static memory.
_one_at_a_time = threading.Lock()


@functools.cache
def _load() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(PATH)
    except OSError as error:
        raise CrashscopeError(f"cannot load the reader of other processes: {error}") from error


def _native_thread(thread: Thread) -> _NativeThread:
    return _NativeThread(
        id=thread.id,
        state=thread.state.encode()[:1] or b"\0",
        name=os.fsencode(thread.name),
        syscall=thread.syscall,
        arguments=tuple(thread.arguments[:2]),
        pc=thread.pc,
        sp=thread.sp,
        registers=(_Word * len(thread.registers))(*thread.registers),
        register_count=len(thread.registers),
    )


def dump_of(target: Target) -> str:
    """The text of the dump. Whatever `target.read_page` raises is raised again here."""
    records: list[bytes] = []
    errors: list[BaseException] = []

    def read_page(address: int, copy: int) -> bool:
        try:
            page = None if errors else target.read_page(address)
        except BaseException as error:  # noqa: BLE001 (it cannot pass through native frames)
            errors.append(error)
            return False
        if page is None or len(page) != PAGE_SIZE:
            return False
        ctypes.memmove(copy, page, PAGE_SIZE)
        return True

    native = _NativeTarget(
        read_page=_ReadPage(read_page),
        pid=target.pid,
        parent=target.parent,
        started=target.started,
        mappings=target.mappings,
        start=tuple(target.auxiliary_vector.get(key, 0) for key in _START_FACTS),
        threads=(_NativeThread * len(target.threads))(*map(_native_thread, target.threads)),
        thread_count=len(target.threads),
        **{name: os.fsencode(getattr(target, name)) for name in _PATHS},
    )
    sink = _Sink(lambda text, size: records.append(ctypes.string_at(text, size)))
    with _one_at_a_time:
        _load().crashscope_dump_target(ctypes.byref(native), sink)
    if errors:
        raise errors[0]
    return b"".join(records).decode("ascii")
