"""The x86 family. capstone is slow to import, so the modules that use it are loaded on demand."""

from collections.abc import Mapping
from functools import partial

from crashscope.analysis.instruction.model import Cpu, Decoded, ValueTracer
from crashscope.dump.model import Instruction, Word
from crashscope.symbols.expressions import FrameLayout

_NAMED = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp")
# Optimised code uses the frame pointer for other values. It is believed only if it is at most this
# far above the stack pointer.
_LARGEST_FRAME = 1 << 24


def _decode(bits: int, instruction: Instruction) -> Decoded | None:
    from crashscope.analysis.instruction import x86_decode

    return x86_decode.decode(instruction, bits)


def _tracer(cpu: Cpu, instruction: Instruction) -> ValueTracer:
    from crashscope.analysis.instruction.x86_trace import X86Tracer

    return X86Tracer(instruction, cpu)


def _frame_layout(cpu: Cpu, registers: Mapping[str, Word]) -> FrameLayout:
    frame, stack, cfa = (registers.get(name) for name in (cpu.frame_pointer, cpu.sp, "cfa"))
    layout = {}
    if isinstance(frame, int) and isinstance(stack, int) and 0 <= frame - stack < _LARGEST_FRAME:
        # Above the saved frame pointer lies the return address, and above that the caller's frame.
        layout[cpu.dwarf_registers.index(cpu.frame_pointer)] = 2 * cpu.bits // 8
    if isinstance(cfa, int) and isinstance(stack, int):
        layout[cpu.dwarf_registers.index(cpu.sp)] = cfa - stack
    return layout


X86_64 = Cpu(
    bits=64,
    pc="rip",
    sp="rsp",
    frame_pointer="rbp",
    arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
    callee_saved=("rbx", "rbp", "r12", "r13", "r14", "r15"),
    dwarf_registers=(*_NAMED, *(f"r{number}" for number in range(8, 16))),
    is_canonical=lambda address: address >> 47 in (0, 0x1FFFF),
    decoder=partial(_decode, 64),
    tracer=_tracer,
    layout_finder=_frame_layout,
)

I386 = X86_64._replace(
    bits=32,
    pc="eip",
    sp="esp",
    frame_pointer="ebp",
    arguments=(),
    callee_saved=("ebx", "ebp", "esi", "edi"),
    dwarf_registers=("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"),
    is_canonical=lambda address: True,
    decoder=partial(_decode, 32),
)
