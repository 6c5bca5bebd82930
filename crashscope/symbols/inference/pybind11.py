"""Names functions by the code that registers them with pybind11.

That code fills a record with the name and the address of a stub, which converts arguments and
often has the function inlined. It is either inlined into the module's initialiser, or is a copy of
`def(name, function)` for one signature.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crashscope.symbols.inference.flow import LOWER_HALVES, ONLY_READ, Flow, outlives_call
from crashscope.symbols.inference.functions import Functions
from crashscope.symbols.inference.image import DIRECT_CALL, Image

# The offsets of `name`, `impl` and `data` in pybind11's `function_record`.
NAME, STUB, FUNCTION = 0, 0x30, 0x38
FIELD = re.compile(r"(q|xmm)word ptr \[(?!rsp)(\w+)(?: \+ (0x3[08]))?\]")
RELATIVE = re.compile(r"(qword ptr )?\[rip ([+-]) (\w+)\]")
# GCC stores neighbouring fields together, from the two halves of a vector register.
MOVES, JOINS = ("mov", "movq", "movups", "lea"), ("punpcklqdq", "movhps")
# Decoding a larger function would hold up the report for too long.
LARGEST_INITIALISER = 1 << 20
GIVEN_NAME = -1  # stands for the second argument of the function being read

RecordFields = dict[int, int | None]


class Call(NamedTuple):
    target: int | None
    arguments: tuple[int | None, int | None]  # the second and the third
    record: RecordFields  # the fields stored since the call before, if a stub is one


class Pybind11:
    def __init__(self, image: Image, functions: Functions) -> None:
        self._image, self._functions = image, functions
        self._in_data = set(image.pointers.values())
        self._calls_in = cache(lambda code: list(self._read_calls(code)))

    def name_of(self, code: range) -> str | None:
        """The function's Python name. None if it has several, or is also put to another use."""
        if code.start in self._in_data:  # so not all of its uses can be found
            return None
        texts: set[int | None] = set()
        for owner in set(map(self._functions.around, self._image.loads.get(code.start, ()))):
            texts |= (owner and self._names_given_in(owner, code.start)) or {None}
        name = self._image.string(texts.pop()) if len(texts) == 1 else ""
        return name if name.isidentifier() else None

    def _names_given_in(self, owner: range, function: int) -> set[int | None]:
        """The address of each name under which this code registers the function."""
        names = set()
        for target, (second, third), record in self._calls_in(owner):
            if function in (record.get(STUB), record.get(FUNCTION)):
                names.add(record.get(NAME))
            elif function == third and self._is_def(target):
                names.add(second)
        if names != {GIVEN_NAME}:
            return names
        calls = (call for caller in self._callers(owner.start) for call in self._calls_in(caller))
        return {call.arguments[0] for call in calls if call.target == owner.start}

    def _is_def(self, target: int | None) -> bool:
        code = self._functions.around(target) if target else None
        calls = self._calls_in(code) if code else []
        return any(call.record.get(NAME) == GIVEN_NAME for call in calls)

    def _callers(self, function: int) -> set[range]:
        calls = self._image.references(DIRECT_CALL, self._image.section_range(b".text"))
        return set(filter(None, (self._functions.around(at) for at, to in calls if to == function)))

    def _read_calls(self, code: range) -> Iterator[Call]:
        """Reads straight through, and tracks the addresses that registers and the stack hold."""
        flow, address = Flow(self._image, [code]), code.start
        values: dict[str, int | None] = {"rsi": GIVEN_NAME}
        stored: defaultdict[str, RecordFields] = defaultdict(dict)  # behind each register
        record: RecordFields = {}
        while len(code) <= LARGEST_INITIALISER and (instruction := flow.at(address)):
            address, mnemonic, operands = instruction
            written, _, source = operands.partition(", ")
            if mnemonic in ("call", "jmp", "ret"):
                yield Call(instruction.target, (values.get("rsi"), values.get("rdx")), record)
                kept = filter(outlives_call, values) if mnemonic == "call" else ()
                values, record = {place: values[place] for place in kept if values[place]}, {}
                stored.clear()
            elif mnemonic in MOVES and (field := FIELD.fullmatch(written)):
                fields, offset = stored[field[2]], int(field[3] or "0", 0)
                fields[offset] = values.get(source)
                if field[1] == "xmm":
                    fields[offset + 8] = values.get(f"{source} high")
                if fields.get(STUB) in self._functions.starts:
                    record = fields
            elif mnemonic in JOINS:
                values[f"{written} high"] = self._constant(source, address) or values.get(source)
            elif mnemonic not in ONLY_READ:
                written = LOWER_HALVES.get(written, written)
                source = source if mnemonic in MOVES else ""
                values[written] = self._constant(source, address) or values.get(source)
                values.pop(f"{written} high", None)
                stored[written] = stored[source] if source.isalnum() else {}

    def _constant(self, operand: str, next_instruction: int) -> int | None:
        if not (relative := RELATIVE.fullmatch(operand)):
            return None
        address = next_instruction + int(relative[2] + relative[3], 0)
        return self._image.pointers.get(address) if relative[1] else address
