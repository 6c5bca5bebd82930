"""Reads the notes of a core file: its threads, its signal and the files that it had mapped.

Any of them may be damaged or forged. One that is too short for its kind is passed over.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from crashscope.outside.cpus import Cpu
from crashscope.outside.target import Signal, Thread
from crashscope.symbols.elf.headers import PT_NOTE, ElfHeaders

_THREAD, _PROCESS, _AUXILIARY_VECTOR, _SIGNAL, _FILES = 1, 3, 6, 0x53494749, 0x46494C45
_HEADER = struct.Struct("<III")
# A thread has about four notes, and a dump holds at most 16,384 threads.
_MOST_NOTES = 1 << 17
_SI_KERNEL, _SI_TIMER, _SI_TKILL = 128, -2, -6
_SIGTRAP, _SIGABRT = 5, 6
_FAULTS = {4: "SIGILL", _SIGTRAP: "SIGTRAP", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}
# The signals that leave a core. Any other only stopped the process for a debugger's `gcore`.
_FATAL = _FAULTS | {3: "SIGQUIT", _SIGABRT: "SIGABRT", 24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS"}


class MappedFile(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class Notes:
    def __init__(self, headers: ElfHeaders, cpu: Cpu) -> None:
        self._cpu = cpu
        self.pid = self.parent = 0
        self.name = ""
        self.threads: list[Thread] = []  # the one that got the signal is first
        self.signal: Signal | None = None
        self.auxiliary_vector: dict[int, int] = {}
        self.files: list[MappedFile] = []
        readers = {
            _THREAD: self._read_thread,
            _PROCESS: self._read_process,
            _AUXILIARY_VECTOR: self._read_auxiliary_vector,
            _SIGNAL: self._read_signal,
            _FILES: self._read_files,
        }
        for kind, offset, size in islice(_notes(headers), _MOST_NOTES):
            if reader := readers.get(kind):
                with suppress(struct.error):
                    reader(headers.read(offset, size if kind == _FILES else min(size, 1024)))
                if kind not in (_THREAD, _SIGNAL):  # there is one of each
                    del readers[kind]

    def _words(self, data: bytes, offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{count}{self._cpu.word}", data, offset)

    def _read_thread(self, data: bytes) -> None:
        """`struct elf_prstatus`: a signal, two masks, four IDs, four times and the registers."""
        ids = 16 + 2 * self._cpu.word_size
        (number,) = struct.unpack_from("<h", data, 12)
        thread = Thread(*struct.unpack_from("<I", data, ids))
        if self._cpu.length:
            registers = self._words(data, ids + 16 + 8 * self._cpu.word_size, self._cpu.length)
            thread = self._cpu.thread(thread, registers)
        if not self.threads and number in _FATAL:
            # An emulator's core says no more of it. These codes claim no address and no sender.
            code = _SI_TKILL if number == _SIGABRT else _SI_KERNEL
            self.signal = Signal(_FATAL[number], number, code, self.pid or thread.id)
        self.threads.append(thread)

    def _read_process(self, data: bytes) -> None:
        """`struct elf_prpsinfo` ends with four IDs, the name and the command line."""
        self.pid, self.parent, name = struct.unpack("<II8x16s80x", data[-112:])
        self.name = os.fsdecode(name.partition(b"\0")[0])

    def _read_auxiliary_vector(self, data: bytes) -> None:
        self.auxiliary_vector = dict(struct.iter_unpack(f"<2{self._cpu.word}", data))

    def _read_signal(self, data: bytes) -> None:
        number, code = struct.unpack_from("<i4xi", data)
        (detail,) = self._words(data, 8 + self._cpu.word_size, 1)
        if len(self.threads) != 1 or not self.signal or number != self.signal.number:
            return
        if code <= 0:
            sender = 0 if code == _SI_TIMER else detail & 0xFFFFFFFF
            self.signal = self.signal._replace(code=code, sender=sender)
            return
        self.signal = self.signal._replace(code=code, address=detail if number in _FAULTS else 0)
        if (number, code) == (_SIGTRAP, _SI_KERNEL):
            self.threads[0] = self.threads[0]._replace(
                pc=self.threads[0].pc - self._cpu.trap_length
            )

    def _read_files(self, data: bytes) -> None:
        count, unit = self._words(data, 0, 2)
        word_size = self._cpu.word_size
        numbers = self._words(data, 2 * word_size, 3 * count)
        paths = os.fsdecode(data[(2 + 3 * count) * word_size :]).split("\0", count)
        rows = zip(numbers[::3], numbers[1::3], numbers[2::3], paths, strict=False)
        self.files = [MappedFile(start, end, at * unit, path) for start, end, at, path in rows]


def _notes(headers: ElfHeaders) -> Iterator[tuple[int, int, int]]:
    """The kind, offset and size of each. Together they may be too large to read at once."""
    for segment in (segment for segment in headers.segments if segment.type == PT_NOTE):
        at = segment.offset
        while at < segment.offset + segment.size and (start := headers.read(at, _HEADER.size + 5)):
            owner_size, size, kind = _HEADER.unpack_from(start)
            content = at + _HEADER.size + (owner_size + 3 & -4)
            yield kind if start.endswith(b"CORE\0") else 0, content, size
            at = content + (size + 3 & -4)
