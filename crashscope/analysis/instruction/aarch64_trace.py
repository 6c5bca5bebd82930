"""What the instructions of 64-bit ARM do to the values that are traced."""

import re
from typing import Any

from capstone import arm64

from crashscope.analysis.instruction import aarch64_decode
from crashscope.analysis.instruction.aarch64_decode import LENGTH, whole_register
from crashscope.analysis.instruction.tracing import Tracer
from crashscope.symbols.expressions import Load, Sum, Value

_BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z)$")
# Most instructions write their first register. Stores, comparisons and branches write none, and
# loads of a pair and atomic operations are taken to write two.
_WRITES_NO_REGISTER = re.compile(r"st(?!l?x)|[cf]?c?cm[pn]|tst|[ct]bn?z|bl?r|ret|prf|dc$|msr")
_WRITES_TWO = re.compile(r"ld[anx]*p(sw)?$|ld(add|clr|eor|set|[su]m)|swp|casp")
_COPIES = ("mov", "sxtw", "sxth", "sxtb", "uxtw", "uxth", "uxtb")
_LOADS = re.compile(r"ld(u?r|ap?r|p)(s?[bhw])?$")


def _registers(insn: Any) -> list[str | None]:
    operands = (each for each in insn.operands if each.type == arm64.ARM64_OP_REG)
    return [whole_register(insn, operand.reg) for operand in operands]


def _constants(insn: Any) -> list[int]:
    operands = (each for each in insn.operands if each.type == arm64.ARM64_OP_IMM)
    return [operand.imm << operand.shift.value for operand in operands]


class Aarch64Tracer(Tracer):
    def listing(self) -> list[Any]:
        """Reads backwards, and stops at the first word that is not an instruction."""
        engine, code = aarch64_decode.disassembler(), self.instruction.before
        listing: list[Any] = []
        for back in range(LENGTH, min(len(code), self.instruction.address) + 1, LENGTH):
            insn = list(engine.disasm(code[-back:], self.instruction.address - back, 1))
            if not insn:
                break
            listing = insn + listing
        return listing

    def jump_targets(self, insn: Any) -> list[int]:
        targets = _constants(insn)[-1:] if _BRANCH.match(insn.mnemonic) else []
        ends = re.match(r"(b|br|ret\w*|brk|udf)$", insn.mnemonic)
        return [*targets, insn.address + LENGTH] if ends else targets

    def is_call(self, insn: Any) -> bool:
        return aarch64_decode.kind_of(insn) == "call"

    def writes(self, insn: Any, register: str) -> bool:
        memory = aarch64_decode.memory_operand(insn)
        if memory and insn.writeback and memory.base == register:
            return True
        name = insn.mnemonic
        count = 0 if _WRITES_NO_REGISTER.match(name) else 2 if _WRITES_TWO.match(name) else 1
        return register in _registers(insn)[:count]

    def _load(self, insn: Any, position: int, depth: int, part: int | None = None) -> Load | None:
        """`part` picks the first or the second register of a load or store of a pair."""
        memory = aarch64_decode.memory_operand(insn)
        if memory is None or memory.opaque:
            return None
        base, index = (self.value(name, position, depth) for name in (memory.base, memory.scaled))
        width = memory.width if part is None else memory.width // 2
        address = Sum(base, index, memory.scale, memory.offset + (part or 0) * width)
        return Load(address, width, insn.address)

    def callee(self, position: int) -> int | Value | Load | None:
        insn = self.basic_block[position]
        if insn.mnemonic == "bl":
            return _constants(insn)[0]
        return self.value(_registers(insn)[0], position)

    def faulting_operand(self, index: int) -> Value | Load | None:
        engine = aarch64_decode.disassembler()
        insn = next(engine.disasm(self.instruction.code, self.instruction.address, 1))
        return self._load(
            insn, len(self.basic_block), 0, 0 if insn.mnemonic in ("ldp", "stp") else None
        )

    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        insn = self.basic_block[position]
        name, registers = insn.mnemonic, _registers(insn)
        if _LOADS.match(name) and register in registers:
            part = registers.index(register) if name.startswith("ldp") else None
            return self._load(insn, position, depth, part)
        if register == "x29" and "sp" in registers:
            return None  # locals are found from the frame pointer, so the trace ends there
        sources = [self.value(source, position, depth) for source in registers[1:]]
        return _computed(insn, sources, _constants(insn)) if all(sources) else None


def _computed(insn: Any, sources: list[Value | None], constants: list[int]) -> Sum | None:
    """The result of the arithmetic that compilers use for addresses, or None for any other."""
    name = insn.mnemonic
    if name in ("adrp", "adr", *_COPIES):
        return Sum(sources[0]) if sources else Sum(offset=constants[0]) if constants else None
    if name in ("add", "sub"):
        sign, last = 1 if name == "add" else -1, insn.operands[-1]
        if constants:
            return Sum(sources[0], offset=sign * constants[0]) if sources else None
        shifts_left = last.shift.type in (arm64.ARM64_SFT_INVALID, arm64.ARM64_SFT_LSL)
        return Sum(sources[0], sources[1], sign << last.shift.value) if shifts_left else None
    if name in ("lsl", "sbfiz", "ubfiz") and constants:
        return Sum(None, sources[0], 1 << constants[0])
    if name in ("madd", "smaddl", "umaddl", "mul", "smull", "umull"):
        for index, factor in (sources[:2], sources[1::-1]):
            origin = factor and factor.origin
            if isinstance(origin, Sum) and not (origin.base or origin.scaled):
                return Sum(sources[2] if sources[2:] else None, index, origin.offset)
    return None
