"""One machine instruction, in terms that hold for any CPU."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from crashscope.dump.model import Instruction, Word
from crashscope.symbols.expressions import FrameLayout, Load, Value


class Operand(NamedTuple):
    """Memory at base + scaled * scale + offset. Registers go by their names in the dump."""

    access: str  # "read" or "write"
    width: int
    base: str | None = None
    scaled: str | None = None
    scale: int = 1
    offset: int = 0
    opaque: bool = False  # the address also depends on something that the dump lacks
    index_is_32_bit: bool = False  # only the lower half of `scaled` counts, with its sign
    base_loaded_through: str | None = None  # points at the object that `base` was read from


class Decoded(NamedTuple):
    """An instruction, with what the rules need to know of it."""

    text: str
    # "call", "jump", "return", "divide", "trap" (undefined on purpose), "breakpoint",
    # "privileged", "authenticate" (checks a signed return address) or "other"
    kind: str
    operands: tuple[Operand, ...] = ()
    register: str | None = None  # holds the target of a call or jump, or the divisor
    width: int = 0  # how many bytes of that register are used
    dividend: str | None = None
    alignment: int = 1  # that the instruction demands of its memory operand
    features: tuple[str, ...] = ()  # that the CPU must have, named as in /proc/cpuinfo

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Decoded":
        """Rebuilds what the cache has turned into plain lists."""
        plain = cls(*fields)
        operands = tuple(Operand(*operand) for operand in plain.operands)
        return plain._replace(operands=operands, features=tuple(plain.features))


# What to trace: a register by its name, a memory operand by its index, or None for the target of
# the call that a return address follows.
TraceTarget = str | int | None


class ValueTracer(Protocol):
    def trace(self, wanted: TraceTarget) -> Value | Load | None: ...

    def loaded_through(self, register: str | None) -> str | None: ...


class Cpu(NamedTuple):
    """All that the rules know of a CPU. Instructions come with their address in the file."""

    bits: int
    pc: str
    sp: str
    frame_pointer: str
    arguments: tuple[str, ...]  # the registers that carry a call's first arguments
    callee_saved: tuple[str, ...]  # the registers that keep their values across a call
    dwarf_registers: tuple[str, ...]  # by DWARF number
    is_canonical: Callable[[int], bool]  # whether the CPU would even look the address up
    decoder: Callable[[Instruction], Decoded | None]
    tracer: Callable[["Cpu", Instruction], ValueTracer]
    layout_finder: Callable[["Cpu", Mapping[str, Word]], FrameLayout]

    @property
    def pointer_registers(self) -> tuple[str, ...]:
        """The registers most likely to hold a pointer that is still in use.

        They are the first argument, the result and the callee-saved ones. The others often keep an
        address that `free` itself left there.
        """
        return (*self.arguments[:1], self.dwarf_registers[0], *self.callee_saved)

    def decode(self, instruction: Instruction) -> Decoded | None:
        decoded = self.decoder(instruction)
        if decoded is None:
            return None
        tracer = self.tracer(self, instruction)
        operands = (
            o._replace(base_loaded_through=tracer.loaded_through(o.base)) for o in decoded.operands
        )
        return decoded._replace(operands=tuple(operands))

    def trace(self, instruction: Instruction, wanted: TraceTarget) -> Value | Load | None:
        return self.tracer(self, instruction).trace(wanted)

    def frame_layout(self, registers: Mapping[str, Word]) -> FrameLayout:
        return self.layout_finder(self, registers)

    def signed(self, value: int, bits: int = 0) -> int:
        half = 1 << (bits or self.bits) - 1
        return (value + half) % (2 * half) - half
