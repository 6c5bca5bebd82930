"""What the instructions of 64-bit ARM do to the values that are traced."""

import re
from typing import Any

from capstone import arm64

from crashscope.analysis.instruction import aarch64_decode
from crashscope.analysis.instruction.aarch64_decode import LENGTH, whole_register
from crashscope.analysis.instruction.tracing import Tracer
from crashscope.symbols.expressions import Load, Sum, Value

_BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z)$")
_WRITES_NO_REGISTER = re.compile(r"st(?!l?x)|[cf]?c?cm[pn]|tst|[ct]bn?z|bl?r|ret|prf|dc$|msr")
_WRITES_TWO = re.compile(r"ld[anx]*p(sw)?$|ld(add|clr|eor|set|[su]m)|swp|casp")
_COPIES = ("mov", "sxtw", "sxth", "sxtb", "uxtw", "uxth", "uxtb")
_LOADS = re.compile(r"ld(u?r|ap?r|p)(s?[bhw])?$")


def _registers(found: Any) -> list[str | None]:
    operands = (each for each in found.operands if each.type == arm64.ARM64_OP_REG)
    return [whole_register(found, operand.reg) for operand in operands]


def _constants(found: Any) -> list[int]:
    operands = (each for each in found.operands if each.type == arm64.ARM64_OP_IMM)
    return [operand.imm << operand.shift.value for operand in operands]


class Aarch64Tracer(Tracer):
    def listing(self) -> list[Any]:
        """Only what follows the last word that is no instruction."""
        engine, code = aarch64_decode.disassembler(), self.instruction.before
        listing: list[Any] = []
        for back in range(LENGTH, min(len(code), self.instruction.address) + 1, LENGTH):
            found = list(engine.disasm(code[-back:], self.instruction.address - back, 1))
            if not found:
                break
            listing = found + listing
        return listing

    def joins(self, found: Any) -> list[int]:
        targets = _constants(found)[-1:] if _BRANCH.match(found.mnemonic) else []
        ends = re.match(r"(b|br|ret\w*|brk|udf)$", found.mnemonic)
        return [*targets, found.address + LENGTH] if ends else targets

    def is_call(self, found: Any) -> bool:
        return aarch64_decode.kind_of(found) == "call"

    def writes(self, found: Any, register: str) -> bool:
        memory = aarch64_decode.memory_operand(found)
        if memory and found.writeback and memory.base == register:
            return True
        name = found.mnemonic
        count = 0 if _WRITES_NO_REGISTER.match(name) else 2 if _WRITES_TWO.match(name) else 1
        return register in _registers(found)[:count]

    def _load(self, found: Any, position: int, depth: int, part: int | None = None) -> Load | None:
        """`part` picks one half of a pair."""
        memory = aarch64_decode.memory_operand(found)
        if memory is None or memory.opaque:
            return None
        base, index = (self.value(name, position, depth) for name in (memory.base, memory.scaled))
        width = memory.width if part is None else memory.width // 2
        address = Sum(base, index, memory.scale, memory.offset + (part or 0) * width)
        return Load(address, width, found.address)

    def callee(self, position: int) -> int | Value | Load | None:
        found = self.run[position]
        if found.mnemonic == "bl":
            return _constants(found)[0]
        return self.value(_registers(found)[0], position)

    def faulting_operand(self, index: int) -> Value | Load | None:
        engine = aarch64_decode.disassembler()
        found = next(engine.disasm(self.instruction.code, self.instruction.address, 1))
        return self._load(found, len(self.run), 0, 0 if found.mnemonic in ("ldp", "stp") else None)

    def assigned(self, register: str, position: int, depth: int) -> Sum | Load | None:
        found = self.run[position]
        name, registers = found.mnemonic, _registers(found)
        if _LOADS.match(name) and register in registers:
            part = registers.index(register) if name.startswith("ldp") else None
            return self._load(found, position, depth, part)
        if register == "x29" and "sp" in registers:
            return None  # the frame pointer, by which locals are found
        sources = [self.value(source, position, depth) for source in registers[1:]]
        return _computed(found, sources, _constants(found)) if all(sources) else None


def _computed(found: Any, sources: list[Value | None], constants: list[int]) -> Sum | None:
    name = found.mnemonic
    if name in ("adrp", "adr", *_COPIES):
        return Sum(sources[0]) if sources else Sum(offset=constants[0]) if constants else None
    if name in ("add", "sub"):
        sign, last = 1 if name == "add" else -1, found.operands[-1]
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
