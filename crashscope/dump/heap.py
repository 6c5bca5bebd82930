"""The heap records besides the totals. docs/heap-records.md gives their meaning.

Most dumps have none, so the parser imports this only when it meets one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, TypeVar, get_args

from crashscope.dump.fields import Fields, parse_number
from crashscope.dump.holders import Holding, StackWord, parse_path
from crashscope.dump.model import HeapRecords, MisuseKind, Periods, Stack, Summary

T = TypeVar("T")
StackOf = Callable[[Fields, str], Stack]  # takes the key of the field that has the stack's number

MISUSE_KINDS: tuple[MisuseKind, ...] = get_args(MisuseKind)
# A real history is far shorter. This bounds the work that a forged one can cause.
_MOST_PERIODS = 256
_ACCESSES = ("read", "write", "pointer", "size", "alignment")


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


class PeakRecords(NamedTuple):
    bytes: int
    time_ms: int
    sites: tuple[LiveMemory, ...]


class ReadEach(Protocol):
    def __call__(self, name: str, read: Callable[[Fields], T]) -> list[T]:
        """Reads the records of one name, and skips those that are damaged."""


def read_heap(summary: Summary | None, each: ReadEach, stack_of: StackOf) -> HeapRecords:
    def first(name: str, read: Callable[[Fields], T]) -> T | None:
        return next(iter(each(name, read)), None)

    def every(name: str, read: Callable[[StackOf, Fields], T]) -> tuple[T, ...]:
        return tuple(each(name, partial(read, stack_of)))

    peak_sites = every("peak-site", _live)
    return HeapRecords(
        summary,
        misuse=every("misuse", _misuse),
        leaks=every("leak", _leak),
        descriptors=every("descriptor", _descriptor),
        periods=first("heap-times", _periods) or Periods(),
        sites=every("heap-site", _live),
        stacks=every("heap-stack", _live),
        pressure=first("memory-limit", _pressure),
        peak=first("heap-peak", partial(_peak, peak_sites)),
        residency=first("account", _residency),
        kill=first("killed", _kill),
        holdings=every("holder", _holding),
        suppressions=tuple(each("suppression", lambda fields: fields.text("line", ""))),
    )


def _series(fields: Fields, key: str) -> tuple[int, ...]:
    items = fields.raw.get(key, "").split(",")[:_MOST_PERIODS]
    return tuple([parse_number(item, key) for item in items if item])


def _residency(fields: Fields) -> Residency:
    return Residency._make(map(fields.number, Residency._fields))


def _pressure(fields: Fields) -> Pressure:
    return Pressure(
        fields.choice("source", ("cgroup", "machine", "setting")),
        fields.number("bytes"),
        fields.number("used"),
        fields.number("untouched"),
        fields.number("rate"),
    )


def _kill(fields: Fields) -> Kill:
    return Kill(fields.number("later-ms"), bool(fields.flag("by-kernel")))


def _misuse(stack_of: StackOf, fields: Fields) -> Misuse:
    return Misuse(
        fields.choice("kind", MISUSE_KINDS),
        fields.number("count"),
        fields.number("bytes"),
        fields.optional_number("size"),
        fields.signed("offset") if "offset" in fields.raw else 0,
        fields.text("family", ""),
        fields.text("released-by", ""),
        fields.choice("access", _ACCESSES) if "access" in fields.raw else "",
        bool(fields.flag("fatal")),
        bool(fields.flag("fault")),
        stack_of(fields, "misused"),
        stack_of(fields, "allocated"),
        stack_of(fields, "freed"),
        fields.text("function", ""),
        fields.number("given-size", 0),
    )


def _leak(stack_of: StackOf, fields: Fields) -> Leak:
    return Leak(
        fields.choice("kind", ("direct", "indirect", "mapping")),
        fields.number("bytes"),
        fields.number("blocks"),
        fields.number("calls", 0),
        fields.number("live", 0),
        stack_of(fields, "stack"),
        stack_of(fields, "holder"),
        fields.number("warm" if "warm" in fields.raw else "blocks"),
        bool(fields.flag("import")),
        bool(fields.flag("objects")),
    )


def _descriptor(stack_of: StackOf, fields: Fields) -> Descriptor:
    return Descriptor(fields.number("number"), fields.text("type", ""), stack_of(fields, "stack"))


def _live(stack_of: StackOf, fields: Fields) -> LiveMemory:
    return LiveMemory(
        fields.number("bytes"),
        fields.number("blocks"),
        stack_of(fields, "stack"),
        _series(fields, "history"),
        fields.optional_number("calls"),
        fields.number("mapped", 0),
    )


def _periods(fields: Fields) -> Periods:
    times = _series(fields, "list")

    def series(key: str) -> tuple[int, ...]:
        return found if len(found := _series(fields, key)) == len(times) else ()

    return Periods(
        times,
        series("cpu-us"),
        series("waits"),
        series("resident"),
        series("live"),
        series("imports"),
        fields.number("limit", 0) or None,
    )


def _peak(sites: tuple[LiveMemory, ...], fields: Fields) -> PeakRecords:
    return PeakRecords(fields.number("bytes"), fields.number("time-ms"), sites)


def _holding(stack_of: StackOf, fields: Fields) -> Holding:
    offsets = (fields.number(f"{part}below-cfa", 0) for part in ("", "sp-", "fp-"))
    return Holding(
        stack_of(fields, "stack"),
        fields.number("bytes"),
        fields.number("of"),
        bool(fields.flag("partial")),
        bool(fields.flag("freed")),
        fields.text("type", ""),
        parse_path(fields.text("path", "")),
        fields.number("variable", 0),
        StackWord(stack_of(fields, "frame"), *offsets) if "frame" in fields.raw else None,
    )
