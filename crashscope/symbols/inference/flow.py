"""Follows the control flow of one function, decoding only the instructions that it passes."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from crashscope.symbols.inference.image import Image

# Each call of capstone is costly, so it decodes this many bytes ahead.
DECODED_AT_ONCE = 96
# A string is passed soon after it is loaded, so the search gives up after this many steps.
MOST_STEPS = 400
CALLEE_SAVED = frozenset({"rbx", "rbp", "r12", "r13", "r14", "r15"})
ONLY_READ = ("cmp", "test", "push")
NEVER_RETURN = frozenset(
    b"abort __assert_fail __stack_chk_fail __cxa_throw __cxa_rethrow _Unwind_Resume "
    b"_Py_FatalErrorFunc Py_FatalError _ZSt9terminatev".split()
)
LOWER_HALVES = {f"e{name}": f"r{name}" for name in ("ax", "bx", "cx", "dx", "si", "di", "bp")}
LOWER_HALVES |= {f"r{number}d": f"r{number}" for number in range(8, 16)}


class Disassembled(NamedTuple):
    end: int
    mnemonic: str
    operands: str

    @property
    def target(self) -> int | None:
        """Where a direct call or jump goes."""
        is_branch = self.mnemonic == "call" or self.mnemonic[0] == "j"
        return int(self.operands, 0) if is_branch and self.operands[:1].isdigit() else None


@functools.cache
def decoder() -> Any:
    """capstone is slow to import, and most modules are named without it."""
    import capstone

    return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)


class Flow:
    def __init__(self, image: Image, parts: list[range]) -> None:
        self._image, self._parts = image, parts
        self._decoded: dict[int, Disassembled] = {}

    def at(self, address: int) -> Disassembled | None:
        if address not in self._decoded:
            end = next((part.stop for part in self._parts if address in part), address)
            code = self._image.read(address, min(end - address, DECODED_AT_ONCE))
            for start, size, mnemonic, operands in decoder().disasm_lite(code, address):
                self._decoded[start] = Disassembled(start + size, mnemonic.split()[-1], operands)
        return self._decoded.get(address)

    def _successors(self, instruction: Disassembled) -> list[int]:
        mnemonic, target = instruction.mnemonic, instruction.target
        if mnemonic == "call":
            stops = target is not None and self._image.import_at(target) in NEVER_RETURN
            return [] if stops else [instruction.end]
        following = [] if mnemonic in ("jmp", "ret", "ud2") else [instruction.end]
        return following if target is None else [*following, target]

    def places_with_first_argument(self, load: int) -> Iterator[int]:
        """The instructions at which rdi holds the value that the one at `load` set."""
        if not (first := self.at(load)):
            return
        pending = [(first.end, frozenset([first.operands.partition(",")[0]]))]
        seen: set[tuple[int, frozenset[str]]] = set()
        while pending and len(seen) < MOST_STEPS:
            address, holders = state = pending.pop()
            if state in seen or not holders or not (instruction := self.at(address)):
                continue
            seen.add(state)
            if "rdi" in holders:
                yield address
            holders = _holders_after(instruction, holders)
            pending += [(successor, holders) for successor in self._successors(instruction)]

    def reachable(self, start: int) -> Iterator[int]:
        pending, seen = [start], {start}
        for address in pending:
            if instruction := self.at(address):
                yield address
                fresh = [after for after in self._successors(instruction) if after not in seen]
                seen.update(fresh)
                pending += fresh


def outlives_call(place: str) -> bool:
    return place in CALLEE_SAVED or "[" in place


def _holders_after(instruction: Disassembled, holders: frozenset[str]) -> frozenset[str]:
    """The registers and stack slots that still hold a value."""
    if instruction.mnemonic == "call":
        return frozenset(filter(outlives_call, holders))
    if instruction.mnemonic in ONLY_READ:
        return holders
    written, _, source = instruction.operands.partition(", ")
    if instruction.mnemonic == "mov" and source in holders:
        return holders | {written}
    return holders - {LOWER_HALVES.get(written, written)}
