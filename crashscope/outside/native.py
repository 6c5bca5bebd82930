"""Calls libcrashscope-outside, which reads a `Target` through callbacks and writes its dump."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from crashscope import library
from crashscope.errors import CrashscopeError
from crashscope.outside.target import (
    AT_BASE,
    AT_ENTRY,
    AT_PAGESZ,
    AT_PHDR,
    AT_PHNUM,
    PAGE_SIZE,
    Signal,
    Target,
    Thread,
    read_start,
)

PATH = os.path.join(library.FOLDER, "libcrashscope-outside.so")

_Word = _Size = ctypes.c_size_t
_Buffer, _Text, _Flag = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_bool
_Sink = ctypes.CFUNCTYPE(None, _Buffer, _Size)
_CALLBACKS = {
    "read_page": ctypes.CFUNCTYPE(_Flag, _Word, _Buffer),
    "find_file": ctypes.CFUNCTYPE(None, _Text, _Buffer, _Size),
    "get_note": ctypes.CFUNCTYPE(None, _Size, _Buffer, _Size),
    "hold": ctypes.CFUNCTYPE(_Flag, _Size, _Flag),
    "has_moved": ctypes.CFUNCTYPE(_Flag, _Size, _Flag),
}
# In the order of `struct cs_start_facts`.
_START_FACTS = (AT_PHDR, AT_PHNUM, AT_ENTRY, AT_BASE, AT_PAGESZ)


# These three mirror crashscope/native/target/outside/target.h.
class _NativeThread(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint32),
        ("state", ctypes.c_char),
        ("is_asleep", _Flag),
        ("name", _Text),
        ("syscall", ctypes.c_long),
        ("arguments", _Word * 4),
        ("pc", _Word),
        ("sp", _Word),
        ("registers", ctypes.POINTER(_Word)),
        ("register_count", _Size),
    )


class _NativeSignal(ctypes.Structure):
    _fields_ = (
        ("name", _Text),
        ("number", ctypes.c_int),
        ("code", ctypes.c_int),
        ("sender", ctypes.c_uint32),
        ("address", _Word),
    )


class _NativeTarget(ctypes.Structure):
    _fields_ = (
        *_CALLBACKS.items(),
        ("pid", ctypes.c_uint32),
        ("parent", ctypes.c_uint32),
        ("pid_in_proc", ctypes.c_uint32),
        ("started", ctypes.c_int64),
        ("seen", ctypes.c_int64),
        ("foreign_cpu", _Text),
        ("program", _Text),
        ("program_as_started", _Text),
        ("folder", _Text),
        ("home", _Text),
        ("mappings", _Text),
        ("start", _Word * len(_START_FACTS)),
        ("signal", _NativeSignal),
        ("threads", ctypes.POINTER(_NativeThread)),
        ("thread_count", _Size),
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
        is_asleep=thread.is_asleep,
        name=os.fsencode(thread.name),
        syscall=thread.syscall,
        arguments=tuple(thread.arguments[:4]),
        pc=thread.pc,
        sp=thread.sp,
        registers=(_Word * len(thread.registers))(*thread.registers),
        register_count=len(thread.registers),
    )


def _native_signal(signal: Signal | None) -> _NativeSignal:
    return _NativeSignal(signal.name.encode(), *signal[1:]) if signal else _NativeSignal()


def _fill(buffer: int, capacity: int, text: str) -> None:
    encoded = os.fsencode(text)[: capacity - 1] + b"\0"
    ctypes.memmove(buffer, encoded, len(encoded))


class _Callbacks:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._notes = functools.cache(target.notes)
        self.threads = (_NativeThread * len(target.threads))(*map(_native_thread, target.threads))
        self.error: BaseException | None = None

    def guarded(self, name: str) -> Callable[..., bool]:
        """An exception cannot pass through native frames, so it is kept, and every callback fails
        from then on."""
        method = getattr(self, name)

        def call(*arguments: Any) -> bool:
            try:
                return self.error is None and bool(method(*arguments))
            except BaseException as error:  # noqa: BLE001
                self.error = error
                return False

        return call

    def read_page(self, address: int, copy: int) -> bool:
        page = self._target.read_page(address)
        if page is None or len(page) != PAGE_SIZE:
            return False
        ctypes.memmove(copy, page, PAGE_SIZE)
        return True

    def find_file(self, path: bytes, found: int, capacity: int) -> None:
        _fill(found, capacity, self._target.find_file(os.fsdecode(path)))

    def get_note(self, index: int, text: int, capacity: int) -> None:
        if index < len(self._notes()):
            _fill(text, capacity, self._notes()[index])

    def hold(self, index: int, holds_gil: bool) -> bool:
        thread = self._target.holder and self._target.holder.hold(index, holds_gil)
        if thread:
            self.threads[index] = _native_thread(thread)
        return bool(thread)

    def has_moved(self, index: int, holds_gil: bool) -> bool:
        return bool(self._target.holder and self._target.holder.has_moved(index, holds_gil))


def dump_of(target: Target) -> str:
    """The text of the dump. Whatever one of the target's functions raises is raised again here."""
    records: list[bytes] = []
    callbacks, start = _Callbacks(target), read_start(target)
    unused = () if target.holder else ("hold", "has_moved")
    native = _NativeTarget(
        **{n: kind(callbacks.guarded(n)) for n, kind in _CALLBACKS.items() if n not in unused},
        pid=target.pid,
        parent=target.parent,
        pid_in_proc=target.pid_in_proc,
        started=target.started,
        seen=target.seen,
        foreign_cpu=target.foreign_cpu.encode(),
        program=os.fsencode(target.program),
        program_as_started=os.fsencode(start.program),
        folder=os.fsencode(target.folder),
        home=os.fsencode(start.home),
        mappings=target.mappings,
        start=tuple(target.auxiliary_vector.get(key, 0) for key in _START_FACTS),
        signal=_native_signal(target.signal),
        threads=callbacks.threads,
        thread_count=len(target.threads),
    )
    sink = _Sink(lambda text, size: records.append(ctypes.string_at(text, size)))
    with _one_at_a_time:
        _load().crashscope_dump_target(ctypes.byref(native), sink)
    if callbacks.error:
        raise callbacks.error
    return b"".join(records).decode("ascii")
