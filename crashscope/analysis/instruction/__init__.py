"""Decodes and traces machine code. A port adds a module that defines a `Cpu`, and a line here."""

from crashscope.analysis.instruction import aarch64, x86
from crashscope.analysis.instruction.model import Cpu

_CPUS = {"x86_64": x86.X86_64, "i386": x86.I386, "aarch64": aarch64.AARCH64}


def cpu_of(arch: str, system: str = "linux") -> Cpu | None:
    if (arch, system) == ("x86_64", "windows"):
        return _CPUS[arch]._replace(arguments=("rcx", "rdx", "r8", "r9"))
    return _CPUS.get(arch)
