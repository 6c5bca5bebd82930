"""Follows a value back through the instructions that led to a fault, on any CPU.

Only straight-line code is followed: where control may have come from elsewhere, the trace ends.
An instruction, here called `found`, is one of capstone's.
"""

from abc import ABC, abstractmethod
from typing import Any

from crashscope.analysis.instruction.model import Cpu, Wanted
from crashscope.dump.model import Instruction
from crashscope.symbols.expressions import Load, Result, Sum, Value

_DEEPEST = 12


class Tracer(ABC):
    """A position counts the instructions of the run; the one that faulted comes after them all."""

    def __init__(self, instruction: Instruction, cpu: Cpu) -> None:
        self.instruction, self.cpu = instruction, cpu
        listing = self.listing()
        joins = (address for found in listing for address in self.joins(found))
        start = max((address for address in joins if address <= instruction.address), default=0)
        self.run = [found for found in listing if found.address >= start]
        self._addresses = [*(found.address for found in self.run), instruction.address]
        self._values: dict[tuple[str, int], Value] = {}

    @abstractmethod
    def listing(self) -> list[Any]:
        """The instructions before the one that faulted."""

    @abstractmethod
    def joins(self, found: Any) -> list[int]:
        """The addresses that this instruction shows can be reached by a jump."""

    @abstractmethod
    def is_call(self, found: Any) -> bool: ...

    @abstractmethod
    def writes(self, found: Any, register: str) -> bool: ...

    @abstractmethod
    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        """What the instruction at this position puts in a register that it writes."""

    @abstractmethod
    def callee(self, position: int) -> int | Value | Load | None:
        """The address that the call at this position names, or where it takes one from."""

    @abstractmethod
    def faulting_operand(self, index: int) -> Value | Load | None: ...

    def value(self, register: str | None, position: int, depth: int = 0) -> Value | None:
        """The register before the instruction at this position."""
        if register is None or register not in self.cpu.dwarf_registers:
            return None
        if (register, position) not in self._values:
            origin = self._origin(register, position, depth + 1) if depth < _DEEPEST else None
            number: int | None = self.cpu.dwarf_registers.index(register)
            if register == self.cpu.sp and any(map(self._moves_stack, self.run[position:])):
                number = None  # the frame's layout is known only as it is at the end
            self._values[register, position] = Value(number, self._addresses[position], origin)
        return self._values[register, position]

    def _moves_stack(self, found: Any) -> bool:
        return self.writes(found, self.cpu.sp) and not self.is_call(found)

    def _origin(self, register: str, position: int, depth: int) -> Sum | Load | Result | None:
        if register == self.cpu.sp:
            return None
        for earlier in reversed(range(position)):
            found = self.run[earlier]
            if self.is_call(found) and register not in self.cpu.kept_by_calls:
                target = self.callee(earlier) if register == self.cpu.dwarf_registers[0] else None
                if not isinstance(target, int):
                    return None
                first = next(iter(self.cpu.arguments), None)
                return Result(target, self.value(first, earlier, depth))
            if self.writes(found, register):
                return self.assigned(register, earlier, depth)
        return None

    def loaded_through(self, register: str | None) -> str | None:
        """The register that this one was loaded through, if it has not changed since."""
        value = self.value(register, len(self.run))
        while value and isinstance(value.origin, Sum) and not value.origin.scaled:
            value = value.origin.base
        load = value and value.origin
        if not (isinstance(load, Load) and load.address.base) or load.address.base.register is None:
            return None
        name = self.cpu.dwarf_registers[load.address.base.register]
        since = (found for found in self.run if found.address >= load.pc)
        changed = any(self.writes(found, name) or self.is_call(found) for found in since)
        return None if changed else name

    def trace(self, wanted: Wanted) -> Value | Load | None:
        end = len(self.run)
        if self.instruction.code:
            if isinstance(wanted, int):
                return self.faulting_operand(wanted)
            return self.value(wanted, end)
        # A return address: what matters is the state before its call.
        if not (self.run and self.is_call(self.run[-1])) or isinstance(wanted, int):
            return None
        if wanted is not None:
            return self.value(wanted, end - 1)
        target = self.callee(end - 1)
        if isinstance(target, int):
            return Value(None, self.run[-1].address, Result(target))
        return target
