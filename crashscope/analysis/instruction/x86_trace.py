"""Follows a value back through the x86 instructions that led to a fault.

Only straight-line code is followed: where control may have come from elsewhere, the trace ends.
"""

from typing import Any

import capstone
from capstone import x86

from crashscope.analysis.instruction import x86_decode
from crashscope.analysis.instruction.model import Cpu, Decoded, Wanted
from crashscope.dump.model import Instruction
from crashscope.symbols.expressions import Load, Result, Sum, Value

_COPIES = ("mov", "movabs", "movsxd", "movsx", "movzx")
_KEPT_BY_CALLS = ("rbx", "rbp", "rsp", "r12", "r13", "r14", "r15")
_DEEPEST = 12


def _leading_to(instruction: Instruction, bits: int) -> list[Any]:
    """x86 code cannot be read backwards, but a decoder soon falls into step with it."""
    engine, before = x86_decode.disassembler(bits), instruction.before
    for skipped in range(len(before)):
        code, start = before[skipped:], instruction.address - len(before) + skipped
        if start >= 0 and sum(size for _, size, _, _ in engine.disasm_lite(code, start)) == len(
            code
        ):
            return _last_run(list(engine.disasm(code, start)), instruction.address)
    return []


def _last_run(listing: list[Any], end: int) -> list[Any]:
    """The instructions after the last join of two paths."""
    jumps = [found for found in listing if found.group(capstone.CS_GRP_JUMP)]
    starts = [j.operands[0].imm for j in jumps if j.operands[0].type == x86.X86_OP_IMM]
    starts += [
        f.address + f.size for f in listing if x86_decode.mnemonic(f) in ("jmp", "ret", "ud2")
    ]
    start = max((address for address in starts if address <= end), default=0)
    return [found for found in listing if found.address >= start]


class _Tracer:
    def __init__(self, run: list[Any], end: int, cpu: Cpu) -> None:
        self._run, self._cpu = run, cpu
        self._addresses = [*(found.address for found in run), end]
        self._values: dict[tuple[str, int], Value] = {}

    def _name(self, found: Any, register: int) -> str | None:
        return x86_decode.whole_register(found, register, self._cpu.bits)

    def _writes(self, found: Any, register: str) -> bool:
        return register in (self._name(found, written) for written in found.regs_access()[1])

    def _moves_stack(self, found: Any) -> bool:
        return self._writes(found, self._cpu.sp) and not found.group(capstone.CS_GRP_CALL)

    def value(self, register: str | None, position: int, depth: int = 0) -> Value | None:
        """The register before the instruction at this position of the run."""
        if register is None or register not in self._cpu.dwarf_registers:
            return None
        if (register, position) not in self._values:
            origin = self._origin(register, position, depth + 1) if depth < _DEEPEST else None
            number: int | None = self._cpu.dwarf_registers.index(register)
            if register == self._cpu.sp and any(map(self._moves_stack, self._run[position:])):
                number = None  # the frame's layout is known only as it is at the end
            self._values[register, position] = Value(number, self._addresses[position], origin)
        return self._values[register, position]

    def operand(
        self, found: Any, operand: Any, position: int, depth: int = 0
    ) -> Value | Load | None:
        if operand.type == x86.X86_OP_REG:
            return self.value(self._name(found, operand.reg), position, depth)
        if operand.type == x86.X86_OP_IMM:
            called = found.group(capstone.CS_GRP_CALL)
            return Value(None, found.address, Result(operand.imm)) if called else None
        memory = x86_decode.describe_operand(found, operand, self._cpu.bits)
        base, index = (self.value(name, position, depth) for name in (memory.base, memory.scaled))
        offset = memory.offset + (found.address if memory.base == "rip" else 0)
        address = Sum(base, index, memory.scale, offset)
        return None if memory.opaque else Load(address, memory.width, found.address)

    def loaded_through(self, register: str | None) -> str | None:
        """The register that this one was loaded through, if it has not changed since."""
        value = self.value(register, len(self._run))
        while value and isinstance(value.origin, Sum) and not value.origin.scaled:
            value = value.origin.base
        load = value and value.origin
        if (
            not isinstance(load, Load)
            or not load.address.base
            or load.address.base.register is None
        ):
            return None
        name = self._cpu.dwarf_registers[load.address.base.register]
        since = [found for found in self._run if found.address >= load.pc]
        changed = any(self._writes(f, name) or f.group(capstone.CS_GRP_CALL) for f in since)
        return None if changed else name

    def _origin(self, register: str, position: int, depth: int) -> Sum | Load | Result | None:
        if register == self._cpu.sp:
            return None
        for earlier in reversed(range(position)):
            found = self._run[earlier]
            if found.group(capstone.CS_GRP_CALL) and register not in _KEPT_BY_CALLS:
                target = found.operands[0]
                if register != self._cpu.dwarf_registers[0] or target.type != x86.X86_OP_IMM:
                    return None
                first = next(iter(self._cpu.arguments), None)
                return Result(target.imm, self.value(first, earlier, depth))
            if self._writes(found, register):
                return self._assigned(found, register, earlier, depth)
        return None

    def _assigned(self, found: Any, register: str, position: int, depth: int) -> Sum | Load | None:
        name = x86_decode.mnemonic(found)
        old = self.value(register, position, depth)
        if name == "cdqe":
            return Sum(old)
        if len(found.operands) < 2:
            return None
        last = found.operands[-1]
        source = self.operand(found, found.operands[1], position, depth)
        if name == "lea":
            return source.address if isinstance(source, Load) else None
        if name in _COPIES:
            if register == "rbp" and found.op_str.endswith(self._cpu.sp):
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


def with_sources(decoded: Decoded, instruction: Instruction, cpu: Cpu) -> Decoded:
    tracer = _Tracer(_leading_to(instruction, cpu.bits), instruction.address, cpu)
    operands = (o._replace(base_from=tracer.loaded_through(o.base)) for o in decoded.operands)
    return decoded._replace(operands=tuple(operands))


def trace(instruction: Instruction, wanted: Wanted, cpu: Cpu) -> Value | Load | None:
    engine = x86_decode.disassembler(cpu.bits)
    run = _leading_to(instruction, cpu.bits)
    tracer = _Tracer(run, instruction.address, cpu)
    after_call = bool(run) and run[-1].group(capstone.CS_GRP_CALL)
    if not instruction.code:  # a return address: what matters is the state before its call
        if not after_call or isinstance(wanted, int):
            return None
        if wanted is None:
            return tracer.operand(run[-1], run[-1].operands[0], len(run) - 1)
        return tracer.value(wanted, len(run) - 1)
    if not isinstance(wanted, int):
        return tracer.value(wanted, len(run))
    found = next(engine.disasm(instruction.code, instruction.address, 1))
    return tracer.operand(found, x86_decode.memory_operands(found)[wanted], len(run))
