"""Builds stacks from `module`, `generated`, `file`, `code` and `frames` records, in that order."""

import re
from bisect import bisect_right, insort
from typing import get_args

from crashscope.dump.fields import DamagedRecordError, Fields
from crashscope.dump.model import (
    Author,
    FoundBy,
    Gap,
    Module,
    NativeFrame,
    PythonFile,
    PythonFrame,
    Repeat,
    Stack,
    StackEntry,
    Word,
    cell_path,
)

# The library folds recursion and cuts deep stacks, so only a forged stack is this long.
MAX_STACK_ENTRIES = 16_384
UNKNOWN = "??"  # a Python function or file whose record is lost
# The letter before each address in a `frames` record.
_FOUND_BY: dict[str, FoundBy] = {
    "i": "context",
    "x": "signal",
    "t": "tables",
    "c": "code",
    "f": "frame-pointer",
    "s": "stack-pointer",
    "g": "scan",
}
_ADDRESS = re.compile(r"[0-9a-fA-F]{1,16}")
_COUNT = r"[0-9]{1,10}"
_PAIR = re.compile(r"([0-9]{1,20})\.([0-9]{1,10})")
_GAP = re.compile(r"([0-9a-f]{1,16})-([0-9a-f]{1,16})")
_CODE_HASH = r"[0-9a-f]{1,16}-[0-9a-f]{8}"


def _author(fields: Fields) -> Author | None:
    return next((each for each in get_args(Author) if each == fields.raw.get("author")), None)


class ModuleMap:
    def __init__(self, modules: list[Module]) -> None:
        self._modules = sorted(modules, key=lambda module: module.start)
        self._starts = [module.start for module in self._modules]

    def find(self, address: int) -> Module | None:
        index = bisect_right(self._starts, address) - 1
        return self._modules[index] if index >= 0 and self._modules[index].holds(address) else None


class StackBuilder:
    def __init__(self) -> None:
        self.modules: list[Module] = []
        self.longest_name = 0
        self._generated: list[tuple[int, int, str]] = []
        self._files: dict[int, PythonFile] = {}
        self._codes: dict[int, PythonFrame] = {}
        self._maps: tuple[ModuleMap, ModuleMap] | None = None
        self._entries: dict[str, StackEntry] = {}  # stacks share most of their frames
        self._parts: dict[int, list[StackEntry]] = {}
        self._next_index: dict[int, int] = {}
        self._ends: dict[int, str] = {}

    def add_module(self, fields: Fields) -> None:
        module = Module(
            fields.path("path"),
            fields.number("start"),
            fields.number("end"),
            fields.number("bias"),
            fields.hex_digits("build-id") or None,
            fields.optional_text("code-hash"),
            bool(fields.flag("unloaded")),
            fields.optional_text("pdb"),
            author=_author(fields),
        )
        gaps = [_GAP.fullmatch(item) for item in fields.items("gaps")]
        module = module._replace(gaps=tuple((int(g[1], 16), int(g[2], 16)) for g in gaps if g))
        if module.bias >> 63:  # it was loaded below the address that it was linked for
            module = module._replace(bias=module.bias - 2**64)
        if module.start >= module.end:
            raise DamagedRecordError("it ends before it starts")
        if module.code_hash is not None and not re.fullmatch(_CODE_HASH, module.code_hash):
            raise DamagedRecordError("`code-hash` is not a size and a CRC")
        self.longest_name = max(self.longest_name, len(module.path))
        self.modules.append(module)

    def add_generated(self, fields: Fields) -> None:
        name = fields.text("name")
        self.longest_name = max(self.longest_name, len(name))
        insort(self._generated, (fields.number("start"), fields.number("end"), name))

    def _generated_at(self, address: int) -> str | None:
        index = bisect_right(self._generated, address, key=lambda function: function[0])
        _, end, name = self._generated[index - 1] if index else (0, 0, "")
        return name if address < end else None

    def add_file(self, fields: Fields) -> None:
        cell = fields.optional_number("cell")
        self._files[fields.number("id")] = PythonFile(
            fields.path("path") if cell is None else cell_path(cell),
            fields.optional_number("size"),
            fields.optional_number("crc32"),
        )

    def add_code(self, fields: Fields) -> None:
        name = fields.text("name")
        file = self._files.get(fields.number("file")) or PythonFile(UNKNOWN)
        self.longest_name = max(self.longest_name, len(name) + len(file.path))
        self._codes[fields.number("id")] = PythonFrame(name, file, None, _author(fields))

    def add_frames(self, fields: Fields) -> None:
        stack, at = fields.number("stack"), fields.number("at")
        items = fields.raw.get("list", "")
        if at + items.count(",") >= MAX_STACK_ENTRIES:
            raise DamagedRecordError(f"a stack has more than {MAX_STACK_ENTRIES:,} entries")
        lost = at - self._next_index.get(stack, 0)
        if lost < 0:
            raise DamagedRecordError("it overlaps an earlier part of its stack")
        known = self._entries
        part = [known.get(item) or self._entry(item) for item in items.split(",") if item]
        entries = self._parts.setdefault(stack, [])
        if lost:
            entries.append(Gap(lost))
        entries += part
        self._next_index[stack] = at + len(part)
        if "end" in fields.raw:
            self._ends[stack] = fields.text("end")

    def stacks(self) -> dict[int, Stack]:
        repeats = any(item.startswith("r:") for item in self._entries)
        return {
            stack: Stack(
                _checked_repeats(entries) if repeats else tuple(entries),
                self._ends.get(stack, "lost"),
            )
            for stack, entries in self._parts.items()
        }

    def _entry(self, item: str) -> StackEntry:
        kind, _, value = item.partition(":")
        entry: StackEntry
        if kind in _FOUND_BY:
            entry = self._native_frame(value, _FOUND_BY[kind])
        elif kind == "p" and (pair := _PAIR.fullmatch(value)):
            code = self._codes.get(int(pair[1])) or PythonFrame(UNKNOWN, PythonFile(UNKNOWN), None)
            entry = code._replace(line=int(pair[2]) or None)
        elif kind == "r" and (pair := _PAIR.fullmatch(value)) and int(pair[1]):
            entry = Repeat(int(pair[1]), int(pair[2]))
        elif kind == "o" and re.fullmatch(_COUNT, value):
            entry = Gap(int(value))
        else:
            raise DamagedRecordError("a stack entry is malformed")
        self._entries[item] = entry
        return entry

    def _native_frame(self, value: str, found_by: FoundBy) -> NativeFrame:
        if value in ("text", "data"):
            withheld: Word = "text" if value == "text" else "data"
            return NativeFrame(withheld, found_by)
        if not _ADDRESS.fullmatch(value):
            raise DamagedRecordError("a frame's address is malformed")
        if self._maps is None:
            self._maps = (
                ModuleMap([module for module in self.modules if not module.unloaded]),
                ModuleMap([module for module in self.modules if module.unloaded]),
            )
        loaded, unloaded = self._maps
        address = int(value, 16)
        # A call may be its module's last instruction, and then the return address is outside it.
        inside = address if found_by in ("context", "signal") else address - 1
        module = loaded.find(inside) or unloaded.find(inside)
        return NativeFrame(
            address, found_by, module, None if module else self._generated_at(inside)
        )


def _checked_repeats(entries: list[StackEntry]) -> tuple[StackEntry, ...]:
    """Turns a repeat into a gap if the frames that it repeats were lost from the dump."""
    checked: list[StackEntry] = []
    frames_in_a_row = 0
    for entry in entries:
        if isinstance(entry, Repeat) and entry.length > frames_in_a_row:
            entry = Gap(min(entry.length * entry.count_more, 1 << 32))
        if isinstance(entry, Gap):
            frames_in_a_row = 0
        elif not isinstance(entry, Repeat):
            frames_in_a_row += 1
        checked.append(entry)
    return tuple(checked)
