"""Decodes the faulting instruction, and traces its values back through the code before it.

A port to another CPU adds a module that defines a `Cpu`, and an entry in `_CPUS`.
"""

from crashscope.analysis.instruction import aarch64, x86
from crashscope.analysis.instruction.model import Cpu
from crashscope.analysis.platforms import platform_of
from crashscope.dump.model import Process

_CPUS = {"x86_64": x86.X86_64, "i386": x86.I386, "aarch64": aarch64.AARCH64}


def cpu_of(process: Process) -> Cpu | None:
    """The process's CPU, with its platform's calling convention. None if it is not supported."""
    cpu = _CPUS.get(process.arch)
    arguments = platform_of(process).argument_registers.get(process.arch)
    return cpu._replace(arguments=arguments) if cpu and arguments else cpu
