"""64-bit ARM. capstone is slow to import, so the modules that use it are loaded on demand."""

from collections.abc import Mapping

from crashscope.analysis.instruction.model import Cpu, Decoded, ValueTracer
from crashscope.dump.model import Instruction, Word
from crashscope.symbols.expressions import FrameLayout

_REGISTERS = (*(f"x{number}" for number in range(31)), "sp")


def _decode(instruction: Instruction) -> Decoded | None:
    from crashscope.analysis.instruction import aarch64_decode

    return aarch64_decode.decode(instruction)


def _tracer(cpu: Cpu, instruction: Instruction) -> ValueTracer:
    from crashscope.analysis.instruction.aarch64_trace import Aarch64Tracer

    return Aarch64Tracer(instruction, cpu)


def _frame_layout(cpu: Cpu, registers: Mapping[str, Word]) -> FrameLayout:
    """x29 may point anywhere in its frame, so nothing is known without the canonical frame address
    (CFA) from the dump.
    """
    stack, cfa = registers.get(cpu.sp), registers.get("cfa")
    if not (isinstance(stack, int) and isinstance(cfa, int)):
        return {}
    names = cpu.frame_pointer, cpu.sp
    bases = {_REGISTERS.index(name): registers.get(name) for name in names}
    return {n: cfa - at for n, at in bases.items() if isinstance(at, int) and stack <= at <= cfa}


AARCH64 = Cpu(
    bits=64,
    pc="pc",
    sp="sp",
    frame_pointer="x29",
    arguments=_REGISTERS[:8],
    callee_saved=_REGISTERS[19:30],
    dwarf_registers=_REGISTERS,
    is_canonical=lambda address: address >> 48 & 0xFF in (0, 0xFF),  # the top byte is ignored
    decoder=_decode,
    tracer=_tracer,
    layout_finder=_frame_layout,
)
