"""The dump of a running process."""

import os
import re
import signal
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from crashscope.background import Background
from crashscope.errors import CrashscopeError
from crashscope.outside.cpus import cpu_of, own_cpu
from crashscope.outside.live import proc, refusal
from crashscope.outside.live.threads import Threads
from crashscope.outside.native import dump_of
from crashscope.outside.target import PAGE_SIZE, Target

# The names of the library's own threads begin like this.
_OUR_THREADS = b"crashscope-h"
_GUESSED_FRAME = re.compile(r" frames .*[=,]g:")
_JOB_CONTROL = ("SIGTSTP", "SIGTTIN", "SIGTTOU")


class NoProcessError(CrashscopeError):
    """There is no such process, or no longer."""


def dump_process(pid: int, *, with_threads: bool = True) -> str:
    """The text of its dump. The process goes on as if nothing had happened."""
    try:
        with suppress(PermissionError):
            return _on_a_thread_of_its_own(lambda: _dump(pid, with_threads))
        from crashscope.outside.live.asking import ask

        # Each signal may restart a timeout, so a process is not asked over and over for `watch`.
        if with_threads and (text := ask(pid)):
            return text
        raise CrashscopeError(f"cannot read process {pid}: {refusal.advice(pid)}")
    except (FileNotFoundError, ProcessLookupError) as error:
        raise NoProcessError(f"there is no process {pid}") from error


def _dump(pid: int, with_threads: bool) -> str:
    with Process(pid, with_threads) as process:
        text = dump_of(process.target())
        # /proc gives only two registers of a blocked thread, and code that was compiled with frame
        # pointers needs a third.
        if _GUESSED_FRAME.search(text):
            text = dump_of(process.target(stops_sleepers=True))
        if not process.exists():
            raise NoProcessError(f"process {pid} ended or was replaced while it was being read")
        return text


def _on_a_thread_of_its_own(work: Callable[[], str]) -> str:
    """The end of a thread lets go of all that it still traces, whatever went wrong. And Ctrl-Z must
    wait, or the thread that we hold would stop along with us."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[n] for n in _JOB_CONTROL])
    try:
        return Background(work).result()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def live_folder(pid: int) -> str:
    """The folder in /proc of a thread that has not ended. The main thread may have."""
    for name in os.listdir(f"/proc/{pid}/task"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if "VmSize" in proc.status(f"/proc/{pid}/task/{name}"):
                return f"/proc/{name}"
    raise NoProcessError(f"process {pid} has no memory: it has ended, or is a thread of the kernel")


class Process:
    def __init__(self, pid: int, with_threads: bool) -> None:
        self._with_threads = with_threads
        self._pid = int(proc.status(f"/proc/{pid}")["Tgid"])  # the ID may be any thread's
        self._folder = live_folder(self._pid)
        self._memory = os.open(f"{self._folder}/mem", os.O_RDONLY)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._memory)

    def exists(self) -> bool:
        """Once the memory is gone, reading it gives nothing, in place of an error."""
        with suppress(OSError):
            return bool(os.pread(self._memory, 1, 0))
        return True

    def target(self, stops_sleepers: bool = False) -> Target:
        self._check_cpu()
        own, working_folder = f"/proc/{self._pid}", os.readlink(f"{self._folder}/cwd")
        status, threads = proc.status(own), Threads(self._thread_folders(), stops_sleepers)
        return Target(
            proc.own_id(status),
            self._read_page,
            proc.read(f"{self._folder}/maps"),
            dict(struct.iter_unpack("NN", proc.read(f"{self._folder}/auxv"))),
            threads.listed(),
            holder=threads,
            parent=int(status["PPid"]) if proc.own_id(status) == self._pid else 0,
            pid_in_proc=self._pid,
            started=int(proc.start_time(own) + 0.02),  # the kernel rounds it down to a tick
            seen=int(time.time()),
            program=os.readlink(f"{self._folder}/exe").removesuffix(" (deleted)"),
            folder=working_folder,
            find_file=self._find_file,
            notes=lambda: self._notes(threads),
        )

    def _check_cpu(self) -> None:
        with open(f"{self._folder}/exe", "rb") as program:
            cpu = cpu_of(program.read(20))
        if cpu != own_cpu():
            raise CrashscopeError(
                f"process {self._pid} is an {cpu.name} program, and this crashscope reads only "
                f"{own_cpu().name} ones; install it for a Python of that kind"
            )

    def _thread_folders(self) -> list[str]:
        folders = []
        for name in os.listdir(f"/proc/{self._pid}/task") if self._with_threads else ():
            folder = f"/proc/{self._pid}/task/{name}"
            with suppress(FileNotFoundError, ProcessLookupError):
                if not proc.read(f"{folder}/comm").startswith(_OUR_THREADS):
                    folders.append(folder)
        return folders

    def _read_page(self, address: int) -> bytes | None:
        try:
            return os.pread(self._memory, PAGE_SIZE, address)
        except (OSError, OverflowError):
            return None

    def _find_file(self, path: str) -> str:
        try:
            if not os.path.isabs(path):
                return proc.path_in(f"{self._folder}/cwd", path)
            return proc.path_in(f"{self._folder}/root", path)
        except OSError:
            return ""

    def _notes(self, threads: Threads) -> list[str]:
        if not threads.unread:
            return []
        why = refusal.why_not_stopped(self._pid) if threads.is_refused else "they never held still"
        ids = ", ".join(map(str, sorted(threads.unread)[:8]))
        return [f"Running threads ({ids}) have no native frames, because {why}."]
