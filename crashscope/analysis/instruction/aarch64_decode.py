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
# By their names in /proc/cpuinfo. The first match counts.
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


def whole_register(found: Any, register: int) -> str | None:
    """`w3` is `x3`. The zero register is none."""
    name = found.reg_name(register) if register else "xzr"
    aliases = {"fp": "x29", "lr": "x30", "wsp": "sp", "xzr": None, "wzr": None}
    return aliases.get(name, re.sub("^w", "x", name))


def text_of(found: Any) -> str:
    return f"{found.mnemonic} {found.op_str}".rstrip()


def kind_of(found: Any) -> str:
    return next((kind for rule, kind in _KINDS.items() if re.match(rule, text_of(found))), "other")


def _width(found: Any) -> int:
    name, data = found.mnemonic, found.op_str.rpartition("[")[0]
    if vectors := re.findall(r"\b[vz]\d+\.(\d*)([bhsd])", data):
        whole = not name.endswith("r")  # else one element is repeated
        return sum(_SIZES[size] * int(lanes if lanes and whole else 1) for lanes, size in vectors)
    last = re.findall(r"\b([bhwsxdq])(?:\d+|zr)\b", data)[-1:]
    narrowed = re.search(r"(?:[bh]|sw)$", name)
    size = _SIZES[narrowed[0][-1] if narrowed else last[0] if last else "b"]
    return size * (2 if re.search(r"^casp|^(ld|st)[alnx]*p(sw)?$", name) else 1)


def memory_operand(found: Any) -> Operand | None:
    name = found.mnemonic
    if text_of(found).startswith("dc zva"):  # how memset clears a cache line
        return Operand("write", 64, whole_register(found, found.operands[-1].reg))
    operand = next((each for each in found.operands if each.type == arm64.ARM64_OP_MEM), None)
    if operand is None or name.startswith("prf"):
        return None
    return Operand(
        "write" if re.match(f"st|{_ATOMIC}", name) else "read",
        _width(found),
        whole_register(found, operand.mem.base),
        whole_register(found, operand.mem.index),
        1 << operand.shift.value,
        operand.mem.disp,
        opaque=bool(re.search(r"mul vl|\[.*\bz\d", found.op_str)),
        signed_32=operand.ext == arm64.ARM64_EXT_SXTW,
    )


def _alignment(name: str, operand: Operand | None) -> int:
    ordered = re.match(f"ld(a|x)|st(l|x)|{_ATOMIC}", name)
    return operand.width if operand and ordered else 1


def decode(instruction: Instruction) -> Decoded | None:
    found = next(disassembler().disasm(instruction.code, instruction.address, 1), None)
    if found is None:
        return None
    text, kind, operand = text_of(found), kind_of(found), memory_operand(found)
    register = None
    if kind in ("call", "jump") and found.operands[0].type == arm64.ARM64_OP_REG:
        register = whole_register(found, found.operands[0].reg)
    features = [feature for rule, feature in _FEATURES.items() if re.match(rule, text)][:1]
    return Decoded(
        text,
        kind,
        (operand,) if operand else (),
        register,
        width=8 if register else 0,
        alignment=_alignment(found.mnemonic, operand),
        features=tuple(features),
    )
