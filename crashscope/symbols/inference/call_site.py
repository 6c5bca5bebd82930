"""Finds the text that x86-64 code loads on its way to a call, such as the reason for an abort.

Only the instructions that must have run count: those that lead straight to the call, with no branch
out of them and no jump into them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crashscope.symbols.inference.flow import decoder
from crashscope.symbols.inference.functions import JUMP, Functions
from crashscope.symbols.inference.image import LONGEST_STRING, Image

_NEVER_RETURNS = rb"abort|_?exit|__assert|__stack_chk|__cxa_(?:re)?throw|_Unwind_Resume|.*__throw_"
_PADDING = ("nop", "int3", "ud2")
# Decoding must start where the function does, and takes a few milliseconds for each thousand bytes.
_FARTHEST_CALL = 64 << 10
_LONGEST_INSTRUCTION = 15


class _Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def target(self) -> int | None:
        """The address that is jumped to, called or loaded, where the instruction states it."""
        if relative := re.search(r"\[rip ([+-]) (\w+)\]", self.operands):
            return self.address + self.size + int(relative[1] + relative[2], 0)
        absolute = re.search(r"(?:^|, )(0x\w+)$", self.operands)
        return int(absolute[1], 16) if absolute else None


def _ends_path(instruction: _Instruction, call: _Instruction, image: Image) -> bool:
    if re.match(r"(?:\w+ )?(?:j|ret|ud2|hlt|int3)", instruction.mnemonic):
        return True
    if instruction.mnemonic != "call" or (target := instruction.target) is None:
        return False
    name = image.import_at(target) or b""
    return target == call.target or bool(re.match(_NEVER_RETURNS, name))


def _rust_texts(image: Image, loaded: list[int]) -> Iterator[str]:
    """Rust's text has no end mark. It is reached through a pointer that its length follows.

    The place of a panic is such a text, and then the line.
    """
    for address in loaded:
        length = image.word(address + 8)
        if 0 < length < LONGEST_STRING and address in image.pointers:
            text = image.read(image.pointers[address], length).decode(errors="replace")
            line = image.word(address + 16) & 0xFFFFFFFF
            yield f"{text}:{line}" if text.endswith(".rs") else text


def call_site(image: Image, return_address: int, is_rust: bool) -> tuple[list[str], bool]:
    """The texts in the order of the code, and whether nothing follows the call to return to."""
    functions = Functions(image)
    part = functions.around(return_address - 1)
    if not part or return_address - part.start > _FARTHEST_CALL:
        return [], False
    code = image.read(part.start, min(len(part), 2 * _FARTHEST_CALL + _LONGEST_INSTRUCTION))
    instructions = [_Instruction(*each) for each in decoder().disasm_lite(code, part.start)]
    before = [each for each in instructions if each.address < return_address]
    if not before or before[-1].address + before[-1].size != return_address:
        return [], False
    entries = {each.target for each in instructions if each.mnemonic.startswith("j")}
    for other in set(functions.whole(part)) - {part}:
        entries |= {target for _, target in image.references(JUMP, other)}

    path = [before.pop()]
    while before and path[-1].address not in entries and not _ends_path(before[-1], path[0], image):
        path.append(before.pop())
    # Code that is linked for a fixed address loads a pointer with `mov`.
    is_fixed = not image.read(0, 1)
    loaded = [
        each.target or 0
        for each in reversed(path)
        if each.mnemonic == "lea"
        or (is_fixed and each.mnemonic == "mov" and "[" not in each.operands)
    ]
    after = next((each for each in instructions if each.address == return_address), None)
    texts = _rust_texts(image, loaded) if is_rust else filter(None, map(image.string, loaded))
    return list(texts), after is None or after.mnemonic in _PADDING or after.address in entries
