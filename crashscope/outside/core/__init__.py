"""The dump of a core file, from the kernel or from a debugger's `gcore`.

Only the pages that a walk of the stacks touches are read, so the core's size does not matter.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from crashscope.errors import CrashscopeError
from crashscope.outside.core.binaries import Binaries
from crashscope.outside.core.memory import Memory
from crashscope.outside.core.notes import Notes
from crashscope.outside.cpus import Cpu, cpu_of, own_cpu
from crashscope.outside.native import dump_of
from crashscope.outside.packed import HEADER_SIZE, is_core_header, open_core
from crashscope.outside.target import AT_PAGESZ, PAGE_SIZE, Target, Thread
from crashscope.symbols.elf.headers import ElfHeaders

_PAGE_SIZES = [PAGE_SIZE << bits for bits in range(5)]
_BIG_ENDIAN = b"\2"


def dump_core(source: Path | BinaryIO, symbols: Sequence[Path] = ()) -> str:
    """The text of the dump. `symbols` names more places to look for the process's binaries."""
    name = str(source) if isinstance(source, Path) else "the input"
    try:
        written = source.stat().st_mtime if isinstance(source, Path) else time.time()
        with open_core(source) as stream:
            return dump_of(_target(stream, name, Binaries(symbols, written), int(written)))
    except OSError as error:
        raise CrashscopeError(f"cannot read {name}: {error.strerror or error}") from error


def _read_headers(stream: BinaryIO, name: str) -> tuple[ElfHeaders, Cpu]:
    start = stream.read(HEADER_SIZE)
    if not is_core_header(start):
        empty = "is empty; was `ulimit -c` too low, or the disk full?"
        raise CrashscopeError(f"{name} {'is not a core file' if start else empty}")
    if start[5:6] == _BIG_ENDIAN:
        raise CrashscopeError(f"{name} is the core of a big-endian CPU, which is not supported")
    try:
        return ElfHeaders(stream), cpu_of(start)
    except ValueError as error:
        raise CrashscopeError(f"{name} is a core file whose header is cut or damaged") from error


def _target(stream: BinaryIO, name: str, binaries: Binaries, written: int) -> Target:
    core, cpu = _read_headers(stream, name)
    notes = Notes(core, cpu)
    if not notes.threads:
        raise CrashscopeError(f"{name} lists no threads: it is cut or damaged, or not of Linux")
    memory = Memory(core, notes, binaries)
    program = memory.program.path.removesuffix(" (deleted)") if memory.program else ""
    is_local = memory.program and memory.binary_of(memory.program) == Path(program)
    vector = notes.auxiliary_vector
    return Target(
        notes.pid or notes.threads[0].id,
        # Not even the loader's list or Python's frames can be read with another size of word.
        memory.read_page if cpu.word == own_cpu().word else lambda _: None,
        memory.mappings(),
        vector if vector.get(AT_PAGESZ) in _PAGE_SIZES else vector | {AT_PAGESZ: PAGE_SIZE},
        list(_threads(notes, cpu)),
        signal=notes.signal,
        parent=notes.parent,
        started=written,
        seen=written,
        foreign_cpu="" if cpu == own_cpu() else cpu.name,
        program=program,
        find_file=_local_file if is_local else lambda _: "",
        notes=lambda: [*_losses(core, cpu), *binaries.notes()],
    )


def _threads(notes: Notes, cpu: Cpu) -> Iterator[Thread]:
    """A core has only the main thread's name. All of its threads are seen at the same moment."""
    for thread in notes.threads:
        if cpu != own_cpu():
            thread = Thread(thread.id, pc=thread.pc)
        name = notes.name if thread.id == notes.pid else ""
        yield thread._replace(name=name, is_asleep=thread.syscall >= 0)


def _local_file(path: str) -> str:
    """A dump has the checksums of Python files, and a report quotes them. A stranger's core must
    not get that done to any other file of this machine."""
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    return path if real.endswith(".py") or os.path.isdir(real) else ""


def _losses(core: ElfHeaders, cpu: Cpu) -> Iterator[str]:
    whole = max((segment.offset + segment.size for segment in core.segments), default=0)
    if core.file_size < whole:
        yield (
            f"The core file is cut: it has {core.file_size:,} of {whole:,} bytes, and the stacks "
            "come last. Raise `ulimit -c`, or ProcessSizeMax and ExternalSizeMax in coredump.conf."
        )
    if cpu != own_cpu():
        yield (
            f"The core is of another CPU ({cpu.name}), so its native stacks cannot be followed "
            "here. Run `crashscope dump CORE` on such a machine."
        )
