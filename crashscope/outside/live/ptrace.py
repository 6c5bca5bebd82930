"""Stops one thread of another process for a moment, to read its registers.

The stop is a debugger's and needs no signal. The kernel ends it as soon as the tracing thread ends,
however that happens, so nothing here can leave a process stopped.
"""

import ctypes
import errno
import functools
import os
import time
from collections.abc import Sequence
from contextlib import suppress

from crashscope.outside.cpus import Cpu

_DETACH, _GET_REGISTERS, _SET_REGISTERS, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4205, 0x4206, 0x4207
_GENERAL_REGISTERS = 1
_ANY_THREAD = 0x40000000  # __WALL
_RESTART_UNLESS_HANDLED = 514  # the kernel's ERESTARTNOHAND
# A thread stops when it next gets a CPU, unless it is stuck in the kernel.
_PATIENCE_SECONDS = 2
_PAUSE_SECONDS = 0.00002


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _ptrace(request: int, thread: int, address: int = 0, data: int = 0) -> None:
    if _libc().ptrace(request, thread, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Stop:
    """Raises OSError if the thread cannot be stopped."""

    def __init__(self, thread: int, cpu: Cpu) -> None:
        self._thread = thread
        self._words = (ctypes.c_size_t * cpu.length)()
        _ptrace(_SEIZE, thread)
        _ptrace(_INTERRUPT, thread)
        status = self._wait()
        # If it stopped for a signal of its own before it came to our request, it must still get it.
        self._signal = 0 if status >> 8 else status
        self._transfer(_GET_REGISTERS)
        self.registers: Sequence[int] = list(self._words)
        self._resume_failed_call(cpu)

    def end(self) -> None:
        with suppress(ProcessLookupError):  # it has been killed
            _ptrace(_DETACH, self._thread, data=self._signal)

    def _wait(self) -> int:
        """The report is left unconsumed, so that a signal in it is not lost if we are killed."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        options = os.WSTOPPED | os.WNOHANG | os.WNOWAIT | _ANY_THREAD
        while not (report := os.waitid(os.P_PID, self._thread, options)):
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(_PAUSE_SECONDS)
        return report.si_status

    def _transfer(self, request: int) -> None:
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(self._words), ctypes.sizeof(self._words))
        _ptrace(request, self._thread, _GENERAL_REGISTERS, ctypes.addressof(vector))

    def _resume_failed_call(self, cpu: Cpu) -> None:
        """The thread may have entered a call such as `epoll_wait` just now, which fails for a mere
        stop. The kernel is told to make it again. Only `close` must not be repeated."""
        if cpu.syscall is None:
            return
        number, result = (ctypes.c_ssize_t(self._words[n]).value for n in (cpu.syscall, cpu.result))
        if number >= 0 and number != cpu.close and result == -errno.EINTR:
            self._words[cpu.result] = -_RESTART_UNLESS_HANDLED
            self._transfer(_SET_REGISTERS)
