"""The report: what `crashscope.symbolize()` returns and every output format renders."""

from typing import Literal, NamedTuple

from crashscope.dump.model import Dump, FoundBy
from crashscope.symbols.model import Origin, SourceLine


class Cycle(NamedTuple):
    """Recursion: `length` frames, ending with the one that carries this, occur `times` in all."""

    length: int
    times: int


class Frame(NamedTuple):
    language: Literal["native", "python"]
    function: str | None
    file: str | None
    line: int | None
    module: str | None  # file name of the native module
    inlined: bool = False
    column: int | None = None
    address: int | None = None  # in the process
    offset: int | None = None  # in the module's file, as `crashscope resolve` takes it
    found_by: FoundBy | None = None
    name_origin: Origin | None = None
    # Whose code it is: the C library and other runtimes, the interpreter, or anything else.
    owner: Literal["runtime", "interpreter", "program"] = "program"
    source: tuple[SourceLine, ...] = ()
    cycle: Cycle | None = None
    omitted_after: int = 0  # frames that the dump leaves out below this one


Frames = tuple[Frame, ...]


class Thread(NamedTuple):
    id: int
    name: str
    crashed: bool
    frames: Frames
    end: str = "root"
    gil: bool | None = None
    state: str | None = None


class Allocation(NamedTuple):
    operation: str
    address: int
    size: int | None
    thread: int
    frames: Frames


class Diagnosis(NamedTuple):
    cause: str
    summary: str
    evidence: tuple[str, ...] = ()
    certainty: Literal["certain", "likely", "unknown"] = "unknown"
    advice: tuple[str, ...] = ()


class Finding(NamedTuple):
    kind: str
    bytes: int
    blocks: int
    summary: str
    allocated: Frames = ()
    freed: Frames = ()
    misused: Frames = ()
    pattern: str | None = None  # of a leak: "constant", "occasional", "one-time" or "implicit"


class HeapSite(NamedTuple):
    """Live memory of one line of the user's code, however many stacks reach it."""

    frame: Frame
    bytes: int
    blocks: int
    share: float  # of the process's resident memory
    growing: bool
    history: tuple[int, ...]  # live bytes at each of `Heap.sample_times_ms`


class HeapStack(NamedTuple):
    frames: Frames
    bytes: int
    blocks: int


class Heap(NamedTuple):
    live_bytes: int
    live_blocks: int
    resident_bytes: int
    sample_times_ms: tuple[int, ...]
    sites: tuple[HeapSite, ...]  # largest first
    stacks: tuple[HeapStack, ...]  # live memory by whole stack, largest first


class Report(NamedTuple):
    complete: bool
    signature: str
    diagnosis: Diagnosis | None  # None for a dump that is not of a crash or a hang
    threads: tuple[Thread, ...]  # the crashed one first
    allocations: tuple[Allocation, ...]  # newest first
    findings: tuple[Finding, ...]  # worst first
    heap: Heap | None
    notes: tuple[str, ...]  # missing symbols and other limits of this report
    dump: Dump
