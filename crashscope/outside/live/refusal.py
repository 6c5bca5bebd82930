"""Says why a process cannot be read, and what to change."""

import os
from contextlib import suppress

from crashscope.outside.live import proc

_CAP_SYS_PTRACE = 1 << 19
_YAMA = "/proc/sys/kernel/yama/ptrace_scope"


def _yama_scope() -> int:
    with suppress(OSError):
        return int(proc.read(_YAMA))
    return 0


def advice(pid: int) -> str:
    ours, theirs = proc.status("/proc/self"), proc.status(f"/proc/{pid}")
    scope = _yama_scope()
    if scope == 3:
        return "kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot"
    if int(ours["CapEff"], 16) & _CAP_SYS_PTRACE:
        return (
            "a security module, a seccomp filter or a user namespace forbids it; "
            "try from the host, as root"
        )
    if os.geteuid() == 0:
        return (
            "root lacks the capability SYS_PTRACE here; start the container with "
            "`--cap-add SYS_PTRACE`, or run this command on its host"
        )
    if set(theirs["Uid"].split()) != {str(os.geteuid())}:
        return "it belongs to another user; run this command with sudo"
    # The kernel gives root the files of such a process.
    if os.stat(f"/proc/{pid}/mem").st_uid != os.geteuid():
        return "it is not dumpable, as after a change of user; run this command with sudo"
    if scope:
        return (
            f"kernel.yama.ptrace_scope is {scope}; run this command with sudo, or allow it with "
            "`sudo sysctl kernel.yama.ptrace_scope=0`"
        )
    return "it has privileges that you lack, or a security module forbids it; try with sudo"


def why_not_stopped(pid: int) -> str:
    """For a process whose memory can be read."""
    with suppress(OSError):
        if proc.status(f"/proc/{pid}")["TracerPid"] != "0":
            return "a debugger or a tracer is attached to it"
    return "ptrace is denied here"
