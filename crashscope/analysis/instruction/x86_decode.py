"""Describes one x86 instruction."""

import functools
import re
from typing import Any

import capstone
from capstone import x86

from crashscope.analysis.instruction.model import Decoded, Operand
from crashscope.dump.model import Instruction

_KINDS = {
    "call": "call",
    "jmp": "jump",
    "ret": "return",
    "div": "divide",
    "idiv": "divide",
    "ud0": "trap",
    "ud1": "trap",
    "ud2": "trap",
    "ud2b": "trap",
    "int3": "breakpoint",
    "hlt": "privileged",
}
# capstone's groups of instructions, and the name that /proc/cpuinfo has for each.
_FEATURES = {
    **{name: name for name in ("avx", "avx2", "fma", "fma4", "f16c", "bmi2", "adx", "aes", "xop")},
    **{name: name for name in ("ssse3", "sse4a", "tbm", "rtm", "3dnow", "fsgsbase")},
    "sse3": "pni",
    "sse41": "sse4_1",
    "sse42": "sse4_2",
    "bmi": "bmi1",
    "sha": "sha_ni",
    "pclmul": "pclmulqdq",
    "avx512": "avx512f",
    "bwi": "avx512bw",
    "dqi": "avx512dq",
    "cdi": "avx512cd",
    "vlx": "avx512vl",
    "eri": "avx512er",
    "pfi": "avx512pf",
}
# Instructions that capstone puts in no group, or in that of an older extension.
_FEATURE_OF_MNEMONIC = {
    r"vfn?m(add|sub)\w*\d{3}": "fma",
    r"vfn?m(add|sub)[a-z]+$": "fma4",
    r"vperm(i2|t2)?b|vpmultishiftqb": "avx512vbmi",
    r"vp(compress|expand)[bw]|vpsh[lr]d": "avx512_vbmi2",
    r"vpdp": "avx512_vnni",
    r"vpopcnt[dq]": "avx512_vpopcntdq",
    r"vpmadd52": "avx512ifma",
    r"v?gf2p8": "gfni",
    r"k(mov|and|or|xor|xnor|not|test|ortest|shift|unpck|add)": "avx512f",
    r"popcnt": "popcnt",
    r"movbe": "movbe",
    r"rdrand": "rdrand",
    r"rdseed": "rdseed",
    r"cmpxchg16b": "cx16",
}
# The first bytes of AVX-512 instructions and of three-byte AVX ones, and the opcodes of AMX.
_EVEX, _VEX = 0x62, 0xC4
_TILE_OPCODES = (0x49, 0x4B, 0x5C, 0x5E)
_STORE = re.compile(r"v?(mov|pextr|extract|p?maskmov)|stos|set|fi?st")
# Moves that demand alignment in any encoding; and what takes any address even with 16 bytes.
_NEEDS_ALIGNMENT = re.compile(r"v?mov(ap[sd]|dqa|nt(dq|p))|cmpxchg16b")
_TAKES_ANY_ALIGNMENT = re.compile(r"v|mov(up|dqu)|lddqu|pcmp[ei]str")


@functools.cache
def disassembler(bits: int) -> Any:
    engine = capstone.Cs(capstone.CS_ARCH_X86, getattr(capstone, f"CS_MODE_{bits}"))
    engine.detail = True
    return engine


def whole_register(insn: Any, register: int, bits: int) -> str | None:
    """The full register that holds this one, as `rax` holds `al`, `ax` and `eax`."""
    if not register:
        return None
    name: str = insn.reg_name(register)
    if numbered := re.fullmatch(r"(r\d+)[bwd]?", name):
        return numbered[1]
    if named := re.fullmatch(r"[re]?([abcd])[xlh]|[re]?(si|di|bp|sp|ip)l?", name):
        return ("r" if bits == 64 else "e") + (named[2] or named[1] + "x")
    return name


def mnemonic(insn: Any) -> str:
    """The mnemonic without a prefix such as `rep`, `lock` or `notrack`."""
    return str(insn.mnemonic).rpartition(" ")[2]


def memory_operands(insn: Any) -> list[Any]:
    """Leaves out the operands that name an address without accessing it."""
    touches = not mnemonic(insn).startswith(("lea", "nop", "prefetch", "ud"))
    return [operand for operand in insn.operands if touches and operand.type == x86.X86_OP_MEM]


def describe_operand(insn: Any, operand: Any, bits: int) -> Operand:
    memory = operand.mem
    base = whole_register(insn, memory.base, bits)
    # capstone marks many vector stores as reads.
    stores = operand is insn.operands[0] and _STORE.match(mnemonic(insn))
    return Operand(
        "write" if stores or operand.access & capstone.CS_AC_WRITE else "read",
        operand.size,
        base,
        whole_register(insn, memory.index, bits),
        memory.scale,
        memory.disp + (insn.size if base == "rip" else 0),
        opaque=memory.segment in (x86.X86_REG_FS, x86.X86_REG_GS),
    )


def _features(insn: Any) -> tuple[str, ...]:
    groups = (insn.group_name(group) for group in insn.groups)
    features = [_FEATURES[group] for group in groups if group in _FEATURES]
    features += [f for rule, f in _FEATURE_OF_MNEMONIC.items() if re.match(rule, mnemonic(insn))]
    if insn.bytes[0] == _EVEX and mnemonic(insn).startswith("v"):
        features.insert(0, "avx512f")
    return tuple(dict.fromkeys(features))


def _alignment(name: str, operands: tuple[Operand, ...]) -> int:
    """SSE demands that 16-byte operands are aligned, and AVX only where the mnemonic says so."""
    width = operands[0].width if operands else 0
    if _NEEDS_ALIGNMENT.match(name) or (width == 16 and not _TAKES_ANY_ALIGNMENT.match(name)):
        return max(width, 1)
    return 1


def _unknown(code: bytes, bits: int) -> Decoded | None:
    """An instruction newer than capstone still shows its family in its first bytes."""
    if bits != 64 or len(code) < 4:
        return None
    if code[0] == _EVEX:
        half_floats = ("avx512_fp16",) if code[1] & 7 in (5, 6) else ()
        return Decoded(code[:6].hex(" "), "other", features=("avx512f", *half_floats))
    if code[0] == _VEX and code[1] & 31 == 2 and code[3] in _TILE_OPCODES:
        return Decoded(code[:5].hex(" "), "other", features=("amx_tile",))
    return None


def decode(instruction: Instruction, bits: int) -> Decoded | None:
    insn = next(disassembler(bits).disasm(instruction.code, instruction.address, 1), None)
    if insn is None:
        return _unknown(instruction.code, bits)
    name = mnemonic(insn)
    kind = _KINDS.get(name, "privileged" if insn.group(capstone.CS_GRP_PRIVILEGE) else "other")
    operands = tuple(describe_operand(insn, operand, bits) for operand in memory_operands(insn))
    register, width = None, 0
    if kind in ("call", "jump", "divide") and insn.operands[0].type == x86.X86_OP_REG:
        register, width = whole_register(insn, insn.operands[0].reg, bits), insn.operands[0].size
    text = f"{insn.mnemonic} {insn.op_str}".rstrip()
    dividend = whole_register(insn, x86.X86_REG_EAX, bits) if kind == "divide" else None
    alignment = _alignment(name, operands)
    return Decoded(text, kind, operands, register, width, dividend, alignment, _features(insn))
