"""Turns the records of one dump into the model. A damaged record is skipped with a note."""

from collections.abc import Callable
from typing import TypeVar

from crashscope.dump import model, waits, windows
from crashscope.dump.fields import DamagedRecordError, Fields, decode, parse_number
from crashscope.dump.scan import RawDump
from crashscope.dump.stacks import StackBuilder
from crashscope.errors import CrashscopeError

VERSION = 1
# Threads and allocations share stacks, so a small forged dump could describe an enormous report.
# Each dump therefore has a budget of frames: its share of the input's allowance, plus some for each
# character of its own text, up to this maximum.
MAX_FRAMES = 500_000
_MAX_FRAMES_OF_INPUT = 1_000_000
_FRAMES_PER_CHARACTER = 4
# Every frame repeats its names, so long names lower the budget further.
_MAX_FRAME_CHARACTERS = 128 << 20
# The heap records have a budget of their own. Each use of a stack counts as this many frames more,
# so that empty stacks are limited too.
_HEAP_RECORD_COST = 10
_MAX_DAMAGE_NOTES = 5
_PAGE_SIZES = [1 << bits for bits in range(12, 21)]  # from 4 KiB to 1 MiB
_LAST_TIME = 253_402_300_799  # the end of the year 9999, beyond which `datetime` fails
_NO_STACK = model.Stack()

T = TypeVar("T")


def parse(raw: RawDump, among: int) -> model.Dump:
    """Reads one of the `among` dumps of an input, which has passed `check_version`."""
    return _Parser(raw, _MAX_FRAMES_OF_INPUT // among).dump()


class _FrameBudget:
    def __init__(self, frames: int) -> None:
        self.left = frames

    def charge(self, frames: int) -> None:
        if frames > self.left:
            raise DamagedRecordError("it would take the report beyond its limit of frames")
        self.left -= frames


class _Parser:
    def __init__(self, raw: RawDump, share_of_frames: int) -> None:
        self._raw = raw
        self._text = raw.text()
        self._by_name: dict[str, list[Fields]] = {}
        self._records: list[model.Record] = []
        for name, text in raw.records:
            fields = Fields(text)
            self._by_name.setdefault(name, []).append(fields)
            values = fields.raw
            if "%" in text:
                values = {key: decode(value) for key, value in values.items()}
            self._records.append(model.Record(name, values))
        self._damage: list[str] = []
        self._stacks: dict[int, model.Stack] = {}
        self._threads: dict[int, model.ThreadRecord] = {}
        self._unread = set(self._by_name)
        self._budget = _FrameBudget(
            min(MAX_FRAMES, share_of_frames + _FRAMES_PER_CHARACTER * len(self._text))
        )
        self._heap_budget = _FrameBudget(max(MAX_FRAMES, len(self._text)))

    def dump(self) -> model.Dump:
        header = self._by_name["crashscope-dump"][0]
        modules = self._read_stacks()
        self._each("thread", self._add_thread)
        self._each("threads", self._add_alike_threads)
        stated = self._first("end", lambda fields: fields.number("records"))
        process = self._first("process", _process) or model.Process(int(self._raw.tag))
        signal = self._first("signal", _signal)
        return model.Dump(
            version=header.number("version"),
            kind=header.text("kind", "crash"),
            complete=stated == len(self._records),
            text=self._text,
            process=process,
            signal=windows.as_signal(signal) if signal and process.os == "windows" else signal,
            registers=dict(self._joined("registers", _registers)),
            instruction=self._first("instruction", _instruction),
            mappings=tuple(self._each("mapping", _mapping)),
            abort_message=self._first("abort", lambda fields: fields.text("message")),
            exception=self._first("exception", _exception),
            hang_timeout_ms=self._first("hang", lambda fields: fields.number("timeout-ms")),
            is_active=bool(self._first("hang", lambda fields: fields.flag("active"))),
            is_from_outside=bool(self._first("crashscope-dump", lambda f: f.flag("outside"))),
            lasted_ms=self._first("crashscope-dump", lambda f: f.optional_number("lasted-ms")),
            threads=self._named_threads(),
            tasks=tuple(self._each("task", lambda fields: waits.task(fields, self._stack(fields)))),
            full_pipes=tuple(self._each("full-pipe", waits.full_pipe)),
            freed_objects=tuple(self._each("freed-object", _freed_object)),
            extensions=self._first("extensions", lambda fields: tuple(fields.items("list"))),
            library_copies=tuple(self._joined("library-copies", lambda f: f.items("list"))),
            is_forked="forked" in self._by_name,
            gone_threads=self._first("forked", lambda f: f.optional_number("gone-threads")),
            deadline_thread=self._first("hang", lambda f: f.optional_number("deadline-of")),
            allocations=tuple(self._each("allocation", self._allocation)),
            modules=modules,
            other_modules=tuple(self._joined("other-modules", lambda fields: fields.items("list"))),
            annotations=dict(self._each("annotation", _annotation)),
            system=self._system(),
            python=self._first("python", _python),
            distributions=tuple(self._joined("distributions", _distributions)),
            stacks=self._stacks,
            records=tuple(self._records),
            heap=self._heap(),  # once all other records are read
            notes=self._notes(stated),  # last, once all damage is known
        )

    def _each(self, name: str, read: Callable[[Fields], T]) -> list[T]:
        self._unread.discard(name)
        values = []
        for fields in self._by_name.get(name, ()):
            try:
                values.append(read(fields))
            except DamagedRecordError as error:
                self._damage.append(f"One `{name}` record of the dump was skipped: {error}.")
        return values

    def _first(self, name: str, read: Callable[[Fields], T]) -> T | None:
        return next(iter(self._each(name, read)), None)

    def _joined(self, name: str, read: Callable[[Fields], list[T]]) -> list[T]:
        return [item for items in self._each(name, read) for item in items]

    def _read_stacks(self) -> tuple[model.Module, ...]:
        builder = StackBuilder()
        self._each("module", builder.add_module)
        self._each("generated", builder.add_generated)
        self._each("file", builder.add_file)
        self._each("code", builder.add_code)
        self._each("frames", builder.add_frames)
        self._stacks = builder.stacks()
        affordable = _MAX_FRAME_CHARACTERS // (builder.longest_name + 1)
        self._budget.left = min(self._budget.left, affordable)
        return tuple(builder.modules)

    def _stack_named_by(self, fields: Fields, key: str) -> model.Stack:
        return self._stacks.get(fields.number(key, -1), _NO_STACK)

    def _stack(self, fields: Fields, key: str = "stack") -> model.Stack:
        stack = self._stack_named_by(fields, key)
        self._budget.charge(len(stack.entries) + 1)
        return stack

    def _heap_stack(self, fields: Fields, key: str) -> model.Stack:
        stack = self._stack_named_by(fields, key)
        self._heap_budget.charge(len(stack.entries) + _HEAP_RECORD_COST)
        return stack

    def _heap(self) -> model.HeapRecords:
        summary = self._first("heap", lambda f: _summary(f, self._heap_stack(f, "mapped-by")))
        if not self._unread:
            return model.HeapRecords(summary)
        from crashscope.dump.heap import read_heap

        return read_heap(summary, self._each, self._heap_stack)

    def _add_thread(self, fields: Fields) -> None:
        thread = model.ThreadRecord(
            fields.number("id"),
            fields.text("name", ""),
            self._stack(fields),
            bool(fields.flag("crashed")),
            fields.flag("gil"),
            fields.optional_text("state"),
            fields.optional_text("syscall"),
            fields.optional_number("waits-for") or fields.optional_number("holder"),
            fields.optional_text("waker"),
            waits.wait(fields, self._stack),
        )
        self._threads.setdefault(thread.id, thread)

    def _named_threads(self) -> tuple[model.ThreadRecord, ...]:
        """Python's name for a thread says more than the system's."""
        names = dict(self._joined("thread-names", waits.thread_names))
        return tuple(t._replace(name=names.get(t.id, t.name)) for t in self._threads.values())

    def _add_alike_threads(self, fields: Fields) -> None:
        """The record lists more threads with the name, state and stack of an earlier one."""
        like = self._threads.get(fields.number("like"))
        if like is None:
            raise DamagedRecordError("the thread that it refers to is missing")
        weight = len(like.stack.entries) + 1 + len(like.name) // 64
        self._budget.charge((fields.required("ids").count(",") + 1) * weight)
        # Only one thread can have crashed or hold the GIL.
        like = like._replace(crashed=False, gil=like.gil and False)
        for number in _ids(fields):
            self._threads.setdefault(number, like._replace(id=number))

    def _allocation(self, fields: Fields) -> model.AllocationRecord:
        return model.AllocationRecord(
            fields.text("operation"),
            fields.shown_number("address") or 0,
            fields.shown_number("size") if "size" in fields.raw else None,
            fields.number("thread"),
            self._stack(fields),
            (fields.shown_number("old") or 0) if "old" in fields.raw else None,
            tuple(fields.items("key-in")),
        )

    def _system(self) -> dict[str, str]:
        """A long list is split over several `system` records, so repeated fields are joined."""
        parts: dict[str, list[str]] = {}
        for fields in self._each("system", lambda fields: fields):
            for key in fields.raw:
                parts.setdefault(key, []).append(fields.text(key))
        return {key: ",".join(filter(None, values)) for key, values in parts.items()}

    def _notes(self, stated: int | None) -> tuple[str, ...]:
        notes = self._each("note", lambda fields: fields.text("text"))
        notes += dict.fromkeys(self._damage[:_MAX_DAMAGE_NOTES])
        if len(self._damage) > _MAX_DAMAGE_NOTES:
            notes.append(f"In all, {len(self._damage):,} records of the dump were skipped.")
        if stated is not None and stated != len(self._records):
            notes.append(
                f"The dump was written with {stated:,} records, and has {len(self._records):,}."
            )
        return tuple(notes)


def check_version(raw: RawDump, name: str) -> None:
    try:
        version = Fields(raw.records[0][1]).number("version")
    except DamagedRecordError as error:
        raise CrashscopeError(f"the first line of the dump in {name} is damaged: {error}") from None
    if version > VERSION:
        raise CrashscopeError(
            f"{name} has a dump of format version {version}, and this crashscope reads version "
            f"{VERSION}; upgrade to a newer crashscope"
        )


def _process(fields: Fields) -> model.Process:
    time = fields.optional_number("time")
    return model.Process(
        fields.number("pid"),
        time if time is not None and time <= _LAST_TIME else None,
        fields.optional_number("uptime-ms"),
        fields.text("os", ""),
        fields.text("arch", ""),
        fields.path("program", ""),
        fields.path("folder", ""),
        fields.text("heap", "off"),
        bool(fields.flag("interposed")),
        _page_size(fields),
        fields.optional_number("parent"),
    )


def _summary(fields: Fields, mapped_by: model.Stack) -> model.Summary:
    return model.Summary(
        fields.text("occasion", ""),
        fields.number("bytes"),
        fields.number("blocks"),
        fields.number("resident"),
        bool(fields.flag("scanned")),
        tuple(fields.items("unchecked")),
        fields.number("mapped", 0),
        mapped_by,
        fields.number("anonymous", 0),
        bool(fields.flag("estimated")),
    )


def _page_size(fields: Fields) -> int | None:
    """A size that no system has counts as unstated, so that the rest of the record is kept."""
    size = fields.optional_number("page-size")
    return size if size in _PAGE_SIZES else None


def _signal(fields: Fields) -> model.Signal:
    return model.Signal(
        fields.text("name"),
        fields.number("number"),
        fields.signed("code"),
        fields.word("address") if "address" in fields.raw else None,
        fields.optional_text("access"),
        fields.optional_number("sender"),
        fields.optional_text("sender-name"),
    )


def _ids(fields: Fields) -> list[int]:
    return [parse_number(item, "ids") for item in fields.items("ids")]


def _registers(fields: Fields) -> list[tuple[str, model.Word]]:
    return [(name, fields.word(name)) for name in fields.raw]


def _instruction(fields: Fields) -> model.Instruction:
    return model.Instruction(
        fields.number("address"),
        bytes.fromhex(fields.hex_digits("bytes")),
        bytes.fromhex(fields.hex_digits("before")),
    )


def _mapping(fields: Fields) -> model.MemoryMapping:
    return model.MemoryMapping(
        fields.text("role"),
        fields.number("start"),
        fields.number("end"),
        fields.text("access"),
        fields.number("offset", 0),
        fields.path("path", "") or None,
        fields.optional_number("file-size"),
    )


def _exception(fields: Fields) -> model.CppException:
    return model.CppException(fields.text("type"), fields.optional_text("what"))


def _freed_object(fields: Fields) -> model.FreedObject:
    return model.FreedObject(
        fields.number("address"),
        fields.optional_text("register"),
        fields.optional_text("type"),
        bool(fields.flag("referenced")),
    )


def _annotation(fields: Fields) -> tuple[str, str]:
    return fields.text("key"), fields.text("value", "")


def _python(fields: Fields) -> model.Python:
    return model.Python(
        fields.text("version"),
        bool(fields.flag("free-threaded")),
        fields.flag("frames") is not False,
        bool(fields.flag("finalizing")),
    )


def _distributions(fields: Fields) -> list[model.Distribution]:
    folder = fields.path("folder", "")
    # A name has no hyphen, because installers write it as "_" in the names of their folders.
    pairs = (item.partition("-") for item in fields.items("list"))
    return [model.Distribution(name, version, folder) for name, _, version in pairs]
