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
        """x86 instructions vary in length, and so cannot be read backwards.

        Each start is tried until the decoding ends exactly at the faulting instruction. A decoder
        that starts inside an instruction soon finds the true boundaries.
        """
        engine, before = x86_decode.disassembler(self.cpu.bits), self.instruction.before
        for skipped in range(len(before)):
            code, start = before[skipped:], self.instruction.address - len(before) + skipped
            if start >= 0 and sum(lite[1] for lite in engine.disasm_lite(code, start)) == len(code):
                return list(engine.disasm(code, start))
        return []

    def jump_targets(self, insn: Any) -> list[int]:
        jumps = insn.group(capstone.CS_GRP_JUMP) and insn.operands[0].type == x86.X86_OP_IMM
        ends = x86_decode.mnemonic(insn) in ("jmp", "ret", "ud2")
        targets = [insn.operands[0].imm] if jumps else []
        return [*targets, insn.address + insn.size] if ends else targets

    def is_call(self, insn: Any) -> bool:
        return bool(insn.group(capstone.CS_GRP_CALL))

    def _name(self, insn: Any, register: int) -> str | None:
        return x86_decode.whole_register(insn, register, self.cpu.bits)

    def writes(self, insn: Any, register: str) -> bool:
        return register in (self._name(insn, written) for written in insn.regs_access()[1])

    def _operand(self, insn: Any, operand: Any, position: int, depth: int) -> Value | Load | None:
        if operand.type == x86.X86_OP_REG:
            return self.value(self._name(insn, operand.reg), position, depth)
        if operand.type == x86.X86_OP_IMM:
            return None
        memory = x86_decode.describe_operand(insn, operand, self.cpu.bits)
        base, index = (self.value(name, position, depth) for name in (memory.base, memory.scaled))
        offset = memory.offset + (insn.address if memory.base == "rip" else 0)
        address = Sum(base, index, memory.scale, offset)
        return None if memory.opaque else Load(address, memory.width, insn.address)

    def callee(self, position: int) -> int | Value | Load | None:
        insn = self.basic_block[position]
        target = insn.operands[0]
        if target.type == x86.X86_OP_IMM:
            return int(target.imm)
        return self._operand(insn, target, position, 0)

    def faulting_operand(self, index: int) -> Value | Load | None:
        engine = x86_decode.disassembler(self.cpu.bits)
        insn = next(engine.disasm(self.instruction.code, self.instruction.address, 1))
        return self._operand(
            insn, x86_decode.memory_operands(insn)[index], len(self.basic_block), 0
        )

    def _own_address(self, position: int) -> int | None:
        """The instruction pointer, if the instruction here adds a constant to it.

        Position-independent i386 code cannot address data relative to the instruction pointer. It
        makes a call to learn its own address, and then adds the distance to its data.
        """
        insn = self.basic_block[position]
        if self.cpu.bits != 32 or x86_decode.mnemonic(insn) != "add" or insn.imm_size != 4:
            return None
        popped = position > 0 and x86_decode.mnemonic(self.basic_block[position - 1]) == "pop"
        call = self.basic_block[position - 1 - popped] if position > popped else None
        return call.address + call.size if call and self.is_call(call) else None

    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        insn = self.basic_block[position]
        name = x86_decode.mnemonic(insn)
        old = self.value(register, position, depth)
        if name == "cdqe":
            return Sum(old)
        if len(insn.operands) < 2:
            return None
        last = insn.operands[-1]
        if (here := self._own_address(position)) is not None:
            return Sum(offset=here + last.imm)
        source = self._operand(insn, insn.operands[1], position, depth)
        if name == "lea":
            return source.address if isinstance(source, Load) else None
        if name in _COPIES:
            if register == self.cpu.frame_pointer and insn.op_str.endswith(self.cpu.sp):
                return None  # locals are found from the frame pointer, so the trace ends there
            if last.type == x86.X86_OP_IMM:  # in code that is not relocated, perhaps an address
                return Sum(offset=last.imm)
            return Sum(source) if isinstance(source, Value) else source
        if last.type == x86.X86_OP_IMM:
            return _with_constant(name, source if isinstance(source, Value) else old, last.imm)
        if name == "add" and source:
            added = source if isinstance(source, Value) else Value(None, insn.address, source)
            return Sum(old, added)
        return None


def _with_constant(name: str, value: Value | None, constant: int) -> Sum | None:
    if name in ("add", "sub"):
        return Sum(value, offset=constant if name == "add" else -constant)
    if name in ("shl", "imul"):
        return Sum(None, value, 1 << (constant & 63) if name == "shl" else constant)
    return None
