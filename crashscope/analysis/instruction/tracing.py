"""Follows a value back through the instructions that led to a fault, on any CPU.

Only the last basic block is followed: where control may have come from elsewhere, the trace ends.
Throughout this package, `insn` is an instruction as capstone gives it.
"""

from abc import ABC, abstractmethod
from typing import Any

from crashscope.analysis.instruction.model import Cpu, TraceTarget
from crashscope.dump.model import Instruction
from crashscope.symbols.expressions import Load, Result, Sum, Value

# An expression of more steps than this would be too long to help a reader.
_DEEPEST = 12


class Tracer(ABC):
    """A position is an index into `basic_block`. The faulting instruction comes just after it."""

    def __init__(self, instruction: Instruction, cpu: Cpu) -> None:
        self.instruction, self.cpu = instruction, cpu
        listing = self.listing()
        jump_targets = (address for insn in listing for address in self.jump_targets(insn))
        start = max(
            (address for address in jump_targets if address <= instruction.address), default=0
        )
        self.basic_block = [insn for insn in listing if insn.address >= start]
        self._addresses = [*(insn.address for insn in self.basic_block), instruction.address]
        self._values: dict[tuple[str, int], Value] = {}

    @abstractmethod
    def listing(self) -> list[Any]:
        """The instructions before the one that faulted."""

    @abstractmethod
    def jump_targets(self, insn: Any) -> list[int]:
        """The addresses that, going by this instruction, can be reached by a jump."""

    @abstractmethod
    def is_call(self, insn: Any) -> bool: ...

    @abstractmethod
    def writes(self, insn: Any, register: str) -> bool:
        """Whether the instruction changes this register."""

    @abstractmethod
    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        """What the instruction at this position puts in a register that it writes."""

    @abstractmethod
    def callee(self, position: int) -> int | Value | Load | None:
        """The address that the call at this position names, or where it takes one from."""

    @abstractmethod
    def faulting_operand(self, index: int) -> Value | Load | None:
        """Traces the memory operand with this index of the faulting instruction."""

    def value(self, register: str | None, position: int, depth: int = 0) -> Value | None:
        """What the register holds before the instruction at this position."""
        if register is None or register not in self.cpu.dwarf_registers:
            return None
        if (register, position) not in self._values:
            origin = self._origin(register, position, depth + 1) if depth < _DEEPEST else None
            number: int | None = self.cpu.dwarf_registers.index(register)
            if register == self.cpu.sp and any(map(self._moves_stack, self.basic_block[position:])):
                number = None  # the frame's layout is known only as it is at the end
            self._values[register, position] = Value(number, self._addresses[position], origin)
        return self._values[register, position]

    def _moves_stack(self, insn: Any) -> bool:
        return self.writes(insn, self.cpu.sp) and not self.is_call(insn)

    def _origin(self, register: str, position: int, depth: int) -> Sum | Load | Result | None:
        if register == self.cpu.sp:
            return None
        for earlier in reversed(range(position)):
            insn = self.basic_block[earlier]
            # A call overwrites the other registers. Only its result, in DWARF's register 0, can be
            # traced.
            if self.is_call(insn) and register not in self.cpu.callee_saved:
                target = self.callee(earlier) if register == self.cpu.dwarf_registers[0] else None
                if not isinstance(target, int):
                    return None
                first = next(iter(self.cpu.arguments), None)
                return Result(target, self.value(first, earlier, depth))
            if self.writes(insn, register):
                return self.assigned(register, earlier, depth)
        return None

    def loaded_through(self, register: str | None) -> str | None:
        """For `register = [other + offset]`, the name of `other` if it has not changed since."""
        value = self.value(register, len(self.basic_block))
        while value and isinstance(value.origin, Sum) and not value.origin.scaled:
            value = value.origin.base
        load = value and value.origin
        if not (isinstance(load, Load) and load.address.base) or load.address.base.register is None:
            return None
        name = self.cpu.dwarf_registers[load.address.base.register]
        since = (insn for insn in self.basic_block if insn.address >= load.pc)
        changed = any(self.writes(insn, name) or self.is_call(insn) for insn in since)
        return None if changed else name

    def trace(self, wanted: TraceTarget) -> Value | Load | None:
        end = len(self.basic_block)
        if self.instruction.code:
            if isinstance(wanted, int):
                return self.faulting_operand(wanted)
            return self.value(wanted, end)
        # An instruction without code stands for a return address, and the state before its call
        # counts.
        if not (self.basic_block and self.is_call(self.basic_block[-1])) or isinstance(wanted, int):
            return None
        if wanted is not None:
            return self.value(wanted, end - 1)
        target = self.callee(end - 1)
        if isinstance(target, int):
            return Value(None, self.basic_block[-1].address, Result(target))
        return target
