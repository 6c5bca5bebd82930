"""Describes one instruction of 64-bit ARM.

capstone does not say how wide an access is, and often errs on what is written, so both are worked
out from the instruction's text.
"""

import functools
import re
from typing import Any

import capstone
from capstone import arm64

from crashscope.analysis.instruction.model import Decoded, Operand
from crashscope.dump.model import Instruction

# Every instruction has this many bytes.
LENGTH = 4
_KINDS = {
    r"bl |blr": "call",
    r"b |br(a[ab]z?)? ": "jump",
    r"aut|reta": "authenticate",
    r"ret": "return",
    r"brk #0xf000": "breakpoint",
    r"brk|udf": "trap",
    r"(mrs|msr) .*_el[123]|hvc|smc|eret|tlbi": "privileged",
}
_ATOMIC = r"(ld|st)(add|clr|eor|set|[su]max|[su]min)|cas|swp"
# The CPU feature that an instruction needs, by its name in /proc/cpuinfo. The first match counts.
_FEATURES = {
    r"sm(start|stop)|.*\bza\d*[.\[hv]": "sme",
    r".*\b[zp]\d+\b|(cnt|inc|dec)[bhwd] |addvl|addpl|rdvl": "sve",
    _ATOMIC: "atomics",
    r"ldapr": "lrcpc",
    r"ldapur|stlur": "ilrcpc",
    r"[su]dot": "asimddp",
    r"(s|u|us)mmla|usdot|sudot": "i8mm",
    r"bf(dot|mmla|mlal|cvt)": "bf16",
    r"sqrdml[as]h": "asimdrdm",
    r"fml[as]l": "asimdfhm",
    r"fcmla|fcadd": "fcma",
    r"fjcvtzs": "jscvt",
    r"frint(32|64)": "frint",
    r"f(?!cvt[nl]?2? ).*\.[48]h": "asimdhp",
    r"f(?!cvt ).*\bh\d": "fphp",
    r"crc32": "crc32",
    r"aes": "aes",
    r"pmull2? .*1q": "pmull",
    r"sha1": "sha1",
    r"sha256": "sha2",
    r"sha512": "sha512",
    r"eor3|rax1|xar|bcax": "sha3",
    r"sm3": "sm3",
    r"sm4": "sm4",
    r"(pac|aut)[id][ab] |reta|bl?ra[ab]|ldra[ab]": "paca",
}
_SIZES = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}


@functools.cache
def disassembler() -> Any:
    engine = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    engine.detail = True
    return engine


def whole_register(insn: Any, register: int) -> str | None:
    """The 64-bit register that holds this one, as `x3` holds `w3`. None for the zero register."""
    name = insn.reg_name(register) if register else "xzr"
    aliases = {"fp": "x29", "lr": "x30", "wsp": "sp", "xzr": None, "wzr": None}
    return aliases.get(name, re.sub("^w", "x", name))


def text_of(insn: Any) -> str:
    return f"{insn.mnemonic} {insn.op_str}".rstrip()


def kind_of(insn: Any) -> str:
    return next((kind for rule, kind in _KINDS.items() if re.match(rule, text_of(insn))), "other")


def _width(insn: Any) -> int:
    """The bytes accessed: the size of the data register, unless the mnemonic narrows or
    pairs it.
    """
    name, data = insn.mnemonic, insn.op_str.rpartition("[")[0]
    if vectors := re.findall(r"\b[vz]\d+\.(\d*)([bhsd])", data):
        whole = not name.endswith("r")  # else one element is repeated
        return sum(_SIZES[size] * int(lanes if lanes and whole else 1) for lanes, size in vectors)
    last = re.findall(r"\b([bhwsxdq])(?:\d+|zr)\b", data)[-1:]
    narrowed = re.search(r"(?:[bh]|sw)$", name)
    size = _SIZES[narrowed[0][-1] if narrowed else last[0] if last else "b"]
    return size * (2 if re.search(r"^casp|^(ld|st)[alnx]*p(sw)?$", name) else 1)


def memory_operand(insn: Any) -> Operand | None:
    name = insn.mnemonic
    if text_of(insn).startswith("dc zva"):  # how memset clears a cache line
        return Operand("write", 64, whole_register(insn, insn.operands[-1].reg))
    operand = next((each for each in insn.operands if each.type == arm64.ARM64_OP_MEM), None)
    if operand is None or name.startswith("prf"):
        return None
    return Operand(
        "write" if re.match(f"st|{_ATOMIC}", name) else "read",
        _width(insn),
        whole_register(insn, operand.mem.base),
        whole_register(insn, operand.mem.index),
        1 << operand.shift.value,
        operand.mem.disp,
        opaque=bool(re.search(r"mul vl|\[.*\bz\d", insn.op_str)),
        index_is_32_bit=operand.ext == arm64.ARM64_EXT_SXTW,
    )


def _alignment(name: str, operand: Operand | None) -> int:
    """Only atomic, exclusive and ordered accesses must be aligned."""
    ordered = re.match(f"ld(a|x)|st(l|x)|{_ATOMIC}", name)
    return operand.width if operand and ordered else 1


def decode(instruction: Instruction) -> Decoded | None:
    insn = next(disassembler().disasm(instruction.code, instruction.address, 1), None)
    if insn is None:
        return None
    text, kind, operand = text_of(insn), kind_of(insn), memory_operand(insn)
    register = None
    if kind in ("call", "jump") and insn.operands[0].type == arm64.ARM64_OP_REG:
        register = whole_register(insn, insn.operands[0].reg)
    features = [feature for rule, feature in _FEATURES.items() if re.match(rule, text)][:1]
    return Decoded(
        text,
        kind,
        (operand,) if operand else (),
        register,
        width=8 if register else 0,
        alignment=_alignment(insn.mnemonic, operand),
        features=tuple(features),
    )
