"""The heap records of a dump, as typed values. docs/heap-records.md gives their meaning."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar, get_args

from crashscope.dump.fields import DamagedRecordError, parse_number
from crashscope.dump.holders import Holding, StackWord, parse_path
from crashscope.dump.model import Dump, MisuseKind, Stack
from crashscope.dump.parser import MAX_FRAMES

T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)

MISUSE_KINDS: tuple[MisuseKind, ...] = get_args(MisuseKind)
# A real history is far shorter. This bounds the work that a forged one can cause.
_MOST_PERIODS = 256
# Each use of a stack counts as this many frames more, so that empty stacks are limited too.
_RECORD_COST = 10
_NO_STACK = Stack()
_ACCESSES = ("read", "write", "pointer", "size", "alignment")


class Summary(NamedTuple):
    occasion: str  # "running", "checkpoint" or "exit"
    bytes: int
    blocks: int
    resident: int
    scanned: bool  # for leaks
    unchecked: tuple[str, ...]  # what the library could not see, each as a word
    mapped: int  # bytes in use in mappings that hold no known block
    mapped_by: Stack
    anonymous: int  # the resident bytes that are neither of a file nor shared; 0 if unknown
    estimated: bool  # from samples


class Residency(NamedTuple):
    """The `account` record: resident bytes as the library found them."""

    heap: int  # live or free
    allocators: int
    mappings: int
    files: int
    globals: int
    stacks: int
    own: int
    untouched: int  # in live blocks, and not resident
    inherited: int  # in the live blocks of the parent process


class Pressure(NamedTuple):
    """A limit on memory that the process was near."""

    source: str  # "cgroup", "machine" or "setting"
    limit: int
    used: int  # by all who share the limit
    untouched: int  # allocated by this process, and not yet in use
    bytes_per_second: int


class Kill(NamedTuple):
    """What `crashscope run` saw of the end of a process, and added to its snapshot."""

    later_ms: int  # than the snapshot
    by_kernel: bool  # the kernel has killed a process for memory meanwhile


class Misuse(NamedTuple):
    kind: MisuseKind
    times: int
    bytes: int
    size: int | None  # None if no block is known
    offset: int
    family: str
    released_by: str
    access: str  # one of _ACCESSES, or empty
    fatal: bool
    by_fault: bool
    misused: Stack
    allocated: Stack
    freed: Stack
    function: str  # of the C library, if the misuse lies in its arguments
    given_size: int  # to `delete`


class Leak(NamedTuple):
    kind: str  # "direct", "indirect" or "mapping"
    bytes: int
    blocks: int
    calls: int
    live: int
    stack: Stack  # empty for the sum of those that the dump leaves out
    holder: Stack
    warm: int  # the blocks from after the warm-up of their line; all, if the dump does not say
    in_import: bool
    are_objects: bool = False  # of Python


class Descriptor(NamedTuple):
    number: int
    type: str
    stack: Stack


class LiveMemory(NamedTuple):
    bytes: int
    blocks: int
    stack: Stack
    history: tuple[int, ...]
    calls: int | None = None
    mapped_bytes: int = 0


class Periods(NamedTuple):
    """The whole process over time. A series is empty, or has one value for each period."""

    times_ms: tuple[int, ...] = ()
    cpu_us: tuple[int, ...] = ()  # of the program up to each time, as are its waits
    waits: tuple[int, ...] = ()
    resident: tuple[int, ...] = ()
    live: tuple[int, ...] = ()
    imports: tuple[int, ...] = ()
    limit: int | None = None  # on memory, as last seen


class PeakRecords(NamedTuple):
    bytes: int
    time_ms: int
    sites: list[LiveMemory]


class HeapRecords(NamedTuple):
    summary: Summary | None
    misuse: list[Misuse]
    leaks: list[Leak]
    descriptors: list[Descriptor]
    periods: Periods
    sites: list[LiveMemory]
    stacks: list[LiveMemory]
    pressure: Pressure | None
    peak: PeakRecords | None
    residency: Residency | None
    kill: Kill | None
    holdings: list[Holding]
    suppressions: list[str]  # the program's own lines for LeakSanitizer


class _Stacks:
    """Hands out stacks within a budget of frames.

    Without one, a forged dump could name one long stack in many small records, and so make an
    enormous report.
    """

    def __init__(self, dump: Dump) -> None:
        self._stacks, self._frames_left = dump.stacks, max(MAX_FRAMES, len(dump.text))

    def get(self, number: int) -> Stack:
        stack = self._stacks.get(number, _NO_STACK)
        self._frames_left -= len(stack.entries) + _RECORD_COST
        if self._frames_left < 0:
            raise DamagedRecordError("it would take the report beyond its limit of frames")
        return stack


class _Values:
    def __init__(self, fields: Mapping[str, str], stacks: _Stacks) -> None:
        self.fields, self._stacks = fields, stacks

    def number(self, key: str, default: str = "") -> int:
        return parse_number(self.fields.get(key, default), key)

    def signed(self, key: str) -> int:
        text = self.fields.get(key, "0")
        return parse_number(text.removeprefix("-"), key) * (-1 if text.startswith("-") else 1)

    def numbers(self, key: str) -> tuple[int, ...]:
        items = self.fields.get(key, "").split(",")[:_MOST_PERIODS]
        return tuple(parse_number(item, key) for item in items if item)

    def choice(self, key: str, choices: tuple[Choice, ...]) -> Choice:
        if self.fields.get(key) not in choices:
            raise DamagedRecordError(f"`{key}` is unknown")
        return choices[choices.index(self.fields[key])]

    def text(self, key: str) -> str:
        return self.fields.get(key, "")

    def flag(self, key: str) -> bool:
        return self.fields.get(key) == "1"

    def stack(self, key: str) -> Stack:
        return self._stacks.get(self.number(key, "0"))


def _summary(values: _Values) -> Summary:
    return Summary(
        values.text("occasion"),
        values.number("bytes"),
        values.number("blocks"),
        values.number("resident"),
        values.flag("scanned"),
        tuple(filter(None, values.text("unchecked").split(","))),
        values.number("mapped", "0"),
        values.stack("mapped-by"),
        values.number("anonymous", "0"),
        values.flag("estimated"),
    )


def _residency(values: _Values) -> Residency:
    return Residency._make(map(values.number, Residency._fields))


def _pressure(values: _Values) -> Pressure:
    return Pressure(
        values.choice("source", ("cgroup", "machine", "setting")),
        values.number("bytes"),
        values.number("used"),
        values.number("untouched"),
        values.number("rate"),
    )


def _kill(values: _Values) -> Kill:
    return Kill(values.number("later-ms"), values.flag("by-kernel"))


def _misuse(values: _Values) -> Misuse:
    return Misuse(
        values.choice("kind", MISUSE_KINDS),
        values.number("count"),
        values.number("bytes"),
        values.number("size") if "size" in values.fields else None,
        values.signed("offset"),
        values.text("family"),
        values.text("released-by"),
        values.choice("access", _ACCESSES) if "access" in values.fields else "",
        values.flag("fatal"),
        values.flag("fault"),
        values.stack("misused"),
        values.stack("allocated"),
        values.stack("freed"),
        values.text("function"),
        values.number("given-size", "0"),
    )


def _leak(values: _Values) -> Leak:
    return Leak(
        values.choice("kind", ("direct", "indirect", "mapping")),
        values.number("bytes"),
        values.number("blocks"),
        values.number("calls", "0"),
        values.number("live", "0"),
        values.stack("stack"),
        values.stack("holder"),
        values.number("warm" if "warm" in values.fields else "blocks"),
        values.flag("import"),
        values.flag("objects"),
    )


def _descriptor(values: _Values) -> Descriptor:
    return Descriptor(values.number("number"), values.text("type"), values.stack("stack"))


def _live(values: _Values) -> LiveMemory:
    return LiveMemory(
        values.number("bytes"),
        values.number("blocks"),
        values.stack("stack"),
        values.numbers("history"),
        values.number("calls") if "calls" in values.fields else None,
        values.number("mapped", "0"),
    )


def _periods(values: _Values) -> Periods:
    times = values.numbers("list")

    def series(key: str) -> tuple[int, ...]:
        return found if len(found := values.numbers(key)) == len(times) else ()

    return Periods(
        times,
        series("cpu-us"),
        series("waits"),
        series("resident"),
        series("live"),
        series("imports"),
        values.number("limit", "0") or None,
    )


def _peak(values: _Values, sites: list[LiveMemory]) -> PeakRecords:
    return PeakRecords(values.number("bytes"), values.number("time-ms"), sites)


def _holding(values: _Values) -> Holding:
    offsets = (values.number(f"{part}below-cfa", "0") for part in ("", "sp-", "fp-"))
    return Holding(
        values.stack("stack"),
        values.number("bytes"),
        values.number("of"),
        values.flag("partial"),
        values.flag("freed"),
        values.text("type"),
        parse_path(values.text("path")),
        values.number("variable", "0"),
        StackWord(values.stack("frame"), *offsets) if "frame" in values.fields else None,
    )


def read_heap(dump: Dump) -> HeapRecords:
    """Skips each damaged record, and keeps the rest."""
    stacks = _Stacks(dump)

    def each(name: str, read: Callable[[_Values], T]) -> list[T]:
        found = []
        for record in dump.records:
            if record.name == name:
                with suppress(DamagedRecordError):
                    found.append(read(_Values(record.fields, stacks)))
        return found

    peak_sites = each("peak-site", _live)
    return HeapRecords(
        next(iter(each("heap", _summary)), None),
        each("misuse", _misuse),
        each("leak", _leak),
        each("descriptor", _descriptor),
        next(iter(each("heap-times", _periods)), Periods()),
        each("heap-site", _live),
        each("heap-stack", _live),
        next(iter(each("memory-limit", _pressure)), None),
        next(iter(each("heap-peak", lambda values: _peak(values, peak_sites))), None),
        next(iter(each("account", _residency)), None),
        next(iter(each("killed", _kill)), None),
        each("holder", _holding),
        each("suppression", lambda values: values.text("line")),
    )
