"""What a dump says, as typed values. docs/dump-format.md gives the meaning of each field.

Every string here may come from a stranger. Named tuples are used throughout because they cost a
tenth of a dataclass to define, which every command pays at start-up.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from crashscope.dump import heap, holders

# For privacy, a dump shows a machine word only if it looks like an address or a small number. Of
# any other it says only whether it is `text` or other `data`.
Withheld = Literal["text", "data"]
Word = int | Withheld
# The heap levels at which every block is known, and those at which blocks are checked too.
CHECKING_LEVELS = ("check", "strict")
TRACKING_LEVELS = ("track", *CHECKING_LEVELS)

# The kinds of misuse that the heap monitor records, the gravest first.
MisuseKind = Literal[
    "double-free",
    "invalid-free",
    "overflow",
    "use-after-free",
    "underflow",
    "mismatched-free",
    "uninitialised",
    "overlap",
    "absurd-size",
]
FoundBy = Literal["context", "signal", "tables", "code", "frame-pointer", "stack-pointer", "scan"]
# Whose code it is; native/cpython/authors.h explains each. None stands for what the path suggests.
Author = Literal["user", "entry", "other", "generated"]


class Module(NamedTuple):
    """An executable or a shared library in the process."""

    path: str  # the home folder is "~"
    start: int
    end: int
    bias: int  # subtract this from an address in the process to get the address in the file
    build_id: str | None = None
    code_hash: str | None = None
    unloaded: bool = False
    pdb: str | None = None  # on Windows, the name of the PDB file that the build ID identifies
    gaps: tuple[tuple[int, int], ...] = ()  # where something else is mapped between its segments
    author: Author | None = None

    def holds(self, address: int) -> bool:
        in_a_gap = any(start <= address < end for start, end in self.gaps)
        return self.start <= address < self.end and not in_a_gap


class PythonFile(NamedTuple):
    path: str
    size: int | None = None
    crc32: int | None = None


CELL_PREFIX = "Cell In["


def cell_path(number: int) -> str:
    """Stands for the path of a notebook's cell, in the words of IPython's own tracebacks."""
    return f"{CELL_PREFIX}{number}]"


class NativeFrame(NamedTuple):
    address: Word
    found_by: FoundBy
    module: Module | None = None
    generated: str | None = None  # the name that a JIT compiler gave the function there

    @property
    def is_return_address(self) -> bool:
        """If so, the frame's source line is that of the byte before, which is inside the call."""
        return self.found_by not in ("context", "signal")


class PythonFrame(NamedTuple):
    function: str
    file: PythonFile
    line: int | None
    author: Author | None = None


class Repeat(NamedTuple):
    """The `length` frames before this entry occur `count_more` more times."""

    length: int
    count_more: int


class Gap(NamedTuple):
    """Frames that the dump leaves out."""

    frames: int


StackEntry = NativeFrame | PythonFrame | Repeat | Gap


class Stack(NamedTuple):
    entries: tuple[StackEntry, ...] = ()  # innermost first
    end: str = "lost"  # "root", "limit" or "lost"


class Process(NamedTuple):
    pid: int = 0
    time: int | None = None
    uptime_ms: int | None = None
    os: str = ""
    arch: str = ""
    program: str = ""
    folder: str = ""
    heap: str = "off"
    interposed: bool = False
    page_size: int | None = None
    parent: int | None = None


class Signal(NamedTuple):
    name: str
    number: int
    code: int
    address: Word | None = None
    access: str | None = None  # "read", "write" or "execute"
    sender: int | None = None
    sender_name: str | None = None
    exception: str | None = None  # on Windows, what the signal stands for; `number` is its code

    @property
    def title(self) -> str:
        return self.exception or self.name


class Instruction(NamedTuple):
    """The machine code at an address, and the code that leads up to it."""

    address: int
    code: bytes
    before: bytes = b""


class MemoryMapping(NamedTuple):
    role: str
    start: int
    end: int
    access: str
    offset: int = 0
    path: str | None = None
    file_size: int | None = None


class CppException(NamedTuple):
    type: str  # mangled, without "_Z"
    what: str | None = None


class WaitRecord(NamedTuple):
    kind: str  # "mutex", "lock", "rlock", "import" or "join"
    taken: Stack | None = None  # the holder's `with` statement
    is_orphaned: bool = False


class ThreadRecord(NamedTuple):
    id: int
    name: str
    stack: Stack
    crashed: bool = False
    gil: bool | None = None  # None: no Python thread state, or no GIL
    state: str | None = None
    syscall: str | None = None
    waits_for: int | None = None
    waker: str | None = None
    wait: WaitRecord | None = None


class TaskRecord(NamedTuple):
    id: int
    name: str
    kind: str  # "asyncio" or "greenlet"
    stack: Stack
    total: int = 1  # of the tasks with this stack that it stands for
    awaits: str | None = None
    waits_for: int | None = None
    is_overdue: bool = False
    loop_turns: bool = False


class FullPipe(NamedTuple):
    writer: int  # the process that is blocked
    writer_name: str
    reader: int | None
    reader_name: str


class AllocationRecord(NamedTuple):
    operation: str
    address: int
    size: int | None
    thread: int
    stack: Stack
    old_address: int | None = None
    key_in: tuple[str, ...] = ()  # the registers that hold what `free` wrote over the second word


class FreedObject(NamedTuple):
    """A Python object that a register points at, although its memory is free."""

    address: int
    register: str | None  # None for a register of a caller
    type: str | None
    is_referenced: bool  # its count of references has changed since it was freed


class Python(NamedTuple):
    version: str
    free_threaded: bool = False
    frames_known: bool = True
    finalizing: bool = False


class Distribution(NamedTuple):
    name: str
    version: str
    folder: str


class Summary(NamedTuple):
    """The `heap` record: the totals of the heap."""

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


class Periods(NamedTuple):
    """The whole process over time. A series is empty, or has one value for each period."""

    times_ms: tuple[int, ...] = ()
    cpu_us: tuple[int, ...] = ()  # of the program up to each time, as are its waits
    waits: tuple[int, ...] = ()
    resident: tuple[int, ...] = ()
    live: tuple[int, ...] = ()
    imports: tuple[int, ...] = ()
    limit: int | None = None  # on memory, as last seen


class HeapRecords(NamedTuple):
    """All that a dump says of the heap. docs/heap-records.md gives the meaning."""

    summary: Summary | None = None
    misuse: "Sequence[heap.Misuse]" = ()
    leaks: "Sequence[heap.Leak]" = ()
    descriptors: "Sequence[heap.Descriptor]" = ()
    periods: Periods = Periods()
    sites: "Sequence[heap.LiveMemory]" = ()
    stacks: "Sequence[heap.LiveMemory]" = ()
    pressure: "heap.Pressure | None" = None
    peak: "heap.PeakRecords | None" = None
    residency: "heap.Residency | None" = None
    kill: "heap.Kill | None" = None
    holdings: "Sequence[holders.Holding]" = ()
    suppressions: Sequence[str] = ()  # the program's own lines for LeakSanitizer


class Record(NamedTuple):
    """One line of a dump, with its values decoded to text."""

    name: str
    fields: Mapping[str, str]


class Dump(NamedTuple):
    version: int
    kind: str  # "crash", "hang", "request" or "heap"
    complete: bool
    text: str  # the dump as it was written, without what surrounded it
    process: Process
    signal: Signal | None
    registers: Mapping[str, Word]
    instruction: Instruction | None
    mappings: tuple[MemoryMapping, ...]
    abort_message: str | None
    exception: CppException | None
    hang_timeout_ms: int | None
    threads: tuple[ThreadRecord, ...]
    allocations: tuple[AllocationRecord, ...]  # newest first
    modules: tuple[Module, ...]
    other_modules: tuple[str, ...]
    annotations: Mapping[str, str]
    system: Mapping[str, str]
    python: Python | None
    distributions: tuple[Distribution, ...]
    notes: tuple[str, ...]
    stacks: Mapping[int, Stack]  # by id
    records: tuple[Record, ...]  # every record, in order
    tasks: tuple[TaskRecord, ...] = ()
    full_pipes: tuple[FullPipe, ...] = ()
    is_forked: bool = False
    gone_threads: int | None = None  # of a fork: how many Python threads it may have left behind
    freed_objects: tuple[FreedObject, ...] = ()
    extensions: tuple[str, ...] | None = None  # the packages whose native code is loaded, if known
    library_copies: tuple[str, ...] = ()  # paths; below site-packages, where they lie there
    deadline_thread: int | None = None  # of a hang: the thread whose deadline has passed
    is_active: bool = False  # of a hang: the main thread still woke up, or waited for work
    is_from_outside: bool = False  # of a request: `crashscope dump` made it, and not the program
    lasted_ms: int | None = None  # for how long it then saw the first thread at one place
    heap: HeapRecords = HeapRecords()

    @property
    def has_foreign_signal(self) -> bool:
        """Whether its signal was sent, and not by the process itself."""
        return self.signal is not None and self.signal.sender not in (None, self.process.pid)

    @property
    def is_cut_short(self) -> bool:
        """Whether the end is missing. An incomplete dump may instead have lost lines in between."""
        return self.records[-1].name != "end"
