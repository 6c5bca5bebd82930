"""The x86 family. capstone is slow to import, so the modules that use it are loaded on demand."""

from collections.abc import Mapping

from crashscope.analysis.instruction.model import Cpu, Decoded, Wanted
from crashscope.dump.model import Instruction, Word
from crashscope.symbols.expressions import FrameLayout, Load, Value

_NAMED = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp")
_REGISTERS = (*_NAMED, *(f"r{number}" for number in range(8, 16)))
_LARGEST_FRAME = 1 << 24


def _decode(instruction: Instruction) -> Decoded | None:
    from crashscope.analysis.instruction import x86_decode, x86_trace

    decoded = x86_decode.decode(instruction, X86_64.bits)
    return decoded and x86_trace.with_sources(decoded, instruction, X86_64)


def _trace(instruction: Instruction, wanted: Wanted) -> Value | Load | None:
    from crashscope.analysis.instruction import x86_trace

    return x86_trace.trace(instruction, wanted, X86_64)


def _frame_layout(registers: Mapping[str, Word]) -> FrameLayout:
    frame, stack, cfa = (registers.get(name) for name in ("rbp", "rsp", "cfa"))
    layout = {}
    if isinstance(frame, int) and isinstance(stack, int) and 0 <= frame - stack < _LARGEST_FRAME:
        # Above the saved rbp lies the return address, and above that the caller's frame.
        layout[_REGISTERS.index("rbp")] = 16
    if isinstance(cfa, int) and isinstance(stack, int):
        layout[_REGISTERS.index("rsp")] = cfa - stack
    return layout


X86_64 = Cpu(
    bits=64,
    pc="rip",
    sp="rsp",
    arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
    dwarf_registers=_REGISTERS,
    is_canonical=lambda address: address >> 47 in (0, 0x1FFFF),
    decode=_decode,
    trace=_trace,
    frame_layout=_frame_layout,
)
