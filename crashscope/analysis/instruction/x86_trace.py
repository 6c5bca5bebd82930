"""What x86 instructions do to the values that are traced."""

from typing import Any

import capstone
from capstone import x86

from crashscope.analysis.instruction import x86_decode
from crashscope.analysis.instruction.tracing import Tracer
from crashscope.symbols.expressions import Load, Sum, Value

_COPIES = ("mov", "movabs", "movsxd", "movsx", "movzx")


class X86Tracer(Tracer):
    def listing(self) -> list[Any]:
        """x86 code cannot be read backwards, but a decoder soon falls into step with it."""
        engine, before = x86_decode.disassembler(self.cpu.bits), self.instruction.before
        for skipped in range(len(before)):
            code, start = before[skipped:], self.instruction.address - len(before) + skipped
            if start >= 0 and sum(lite[1] for lite in engine.disasm_lite(code, start)) == len(code):
                return list(engine.disasm(code, start))
        return []

    def joins(self, found: Any) -> list[int]:
        jumps = found.group(capstone.CS_GRP_JUMP) and found.operands[0].type == x86.X86_OP_IMM
        ends = x86_decode.mnemonic(found) in ("jmp", "ret", "ud2")
        targets = [found.operands[0].imm] if jumps else []
        return [*targets, found.address + found.size] if ends else targets

    def is_call(self, found: Any) -> bool:
        return bool(found.group(capstone.CS_GRP_CALL))

    def _name(self, found: Any, register: int) -> str | None:
        return x86_decode.whole_register(found, register, self.cpu.bits)

    def writes(self, found: Any, register: str) -> bool:
        return register in (self._name(found, written) for written in found.regs_access()[1])

    def _operand(self, found: Any, operand: Any, position: int, depth: int) -> Value | Load | None:
        if operand.type == x86.X86_OP_REG:
            return self.value(self._name(found, operand.reg), position, depth)
        if operand.type == x86.X86_OP_IMM:
            return None
        memory = x86_decode.describe_operand(found, operand, self.cpu.bits)
        base, index = (self.value(name, position, depth) for name in (memory.base, memory.scaled))
        offset = memory.offset + (found.address if memory.base == "rip" else 0)
        address = Sum(base, index, memory.scale, offset)
        return None if memory.opaque else Load(address, memory.width, found.address)

    def callee(self, position: int) -> int | Value | Load | None:
        found = self.run[position]
        target = found.operands[0]
        if target.type == x86.X86_OP_IMM:
            return int(target.imm)
        return self._operand(found, target, position, 0)

    def faulting_operand(self, index: int) -> Value | Load | None:
        engine = x86_decode.disassembler(self.cpu.bits)
        found = next(engine.disasm(self.instruction.code, self.instruction.address, 1))
        return self._operand(found, x86_decode.memory_operands(found)[index], len(self.run), 0)

    def _own_address(self, position: int) -> int | None:
        """32-bit code finds its data by a call, whose return address it then adds a long way to."""
        found = self.run[position]
        if self.cpu.bits != 32 or x86_decode.mnemonic(found) != "add" or found.imm_size != 4:
            return None
        popped = position > 0 and x86_decode.mnemonic(self.run[position - 1]) == "pop"
        call = self.run[position - 1 - popped] if position > popped else None
        return call.address + call.size if call and self.is_call(call) else None

    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        found = self.run[position]
        name = x86_decode.mnemonic(found)
        old = self.value(register, position, depth)
        if name == "cdqe":
            return Sum(old)
        if len(found.operands) < 2:
            return None
        last = found.operands[-1]
        if (here := self._own_address(position)) is not None:
            return Sum(offset=here + last.imm)
        source = self._operand(found, found.operands[1], position, depth)
        if name == "lea":
            return source.address if isinstance(source, Load) else None
        if name in _COPIES:
            if register == self.cpu.frame_pointer and found.op_str.endswith(self.cpu.sp):
                return None  # the frame pointer, by which locals are found
            if last.type == x86.X86_OP_IMM:  # in code that is not relocated, perhaps an address
                return Sum(offset=last.imm)
            return Sum(source) if isinstance(source, Value) else source
        if last.type == x86.X86_OP_IMM:
            return _with_constant(name, source if isinstance(source, Value) else old, last.imm)
        if name == "add" and source:
            added = source if isinstance(source, Value) else Value(None, found.address, source)
            return Sum(old, added)
        return None


def _with_constant(name: str, value: Value | None, constant: int) -> Sum | None:
    if name in ("add", "sub"):
        return Sum(value, offset=constant if name == "add" else -constant)
    if name in ("shl", "imul"):
        return Sum(None, value, 1 << (constant & 63) if name == "shl" else constant)
    return None
