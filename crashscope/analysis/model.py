"""The report: what `crashscope.symbolize()` returns and every output format renders."""

from itertools import takewhile
from typing import Literal, NamedTuple

from crashscope.analysis.frame import Cycle, Frame, Frames, FramesOf
from crashscope.analysis.heap_model import WARNINGS, Finding, FindingKind, Heap, HeapSite, HeapStack
from crashscope.dump.model import Dump

__all__ = [
    "Allocation",
    "Blame",
    "Bug",
    "Cause",
    "Certainty",
    "Cycle",
    "Diagnosis",
    "Finding",
    "FindingKind",
    "Frame",
    "Frames",
    "FramesOf",
    "Heap",
    "HeapSite",
    "HeapStack",
    "Report",
    "Task",
    "Thread",
    "Wait",
]

# docs/reports.md says what each cause rests on.
Cause = Literal[
    "null-dereference",
    "wild-pointer",
    "truncated-pointer",
    "bad-call",
    "unloaded-module",
    "write-to-readonly",
    "truncated-mapping",
    "stack-overflow",
    "stack-smash",
    "use-after-free",
    "double-free",
    "invalid-free",
    "heap-corruption",
    "divide-by-zero",
    "illegal-instruction",
    "assertion",
    "uncaught-exception",
    "python-fatal-error",
    "rust-panic",
    "abort",
    "sent-signal",
    "hang",
    "out-of-memory",
    "killed",
    "unknown",
]
Certainty = Literal["certain", "likely", "unknown"]


class Wait(NamedTuple):
    kind: str  # "mutex", "lock", "rlock", "import" or "join"
    taken: Frame | None = None  # the `with` statement in which the holder took the lock
    is_orphaned: bool = False  # the lock's owner is gone


class Thread(NamedTuple):
    id: int
    name: str
    crashed: bool
    frames: Frames
    end: str = "root"
    gil: bool | None = None
    state: str | None = None
    syscall: str | None = None
    waits_for: int | None = None
    waker: str | None = None  # what can end its wait: "thread", "outside", "timeout" or "lately"
    wait: Wait | None = None
    got_foreign_signal: bool = False

    @property
    def is_waiting(self) -> bool:
        return bool(self.syscall)

    @property
    def is_dying(self) -> bool:
        """A thread that crashes while another's dump is being written sleeps in our handler."""
        handler = list(takewhile(lambda frame: frame.found_by != "signal", self.frames))
        # The last of these is the C library's code that returns from a handler.
        modules = {frame.module for frame in handler[:-1]}
        return self.syscall == "nanosleep" and modules == {"libcrashscope.so"}


class Task(NamedTuple):
    """A suspended asyncio task or a parked greenlet."""

    id: int
    name: str
    kind: str  # "asyncio" or "greenlet"
    frames: Frames
    total: int = 1  # of the tasks with this stack that it stands for
    awaits: str | None = None  # the type of that object
    waits_for: int | None = None  # the task that it awaits, or that holds the lock that it awaits
    is_overdue: bool = False  # its deadline has passed
    loop_turns: bool = False  # and its event loop was still serving others


class Allocation(NamedTuple):
    operation: str
    address: int
    size: int | None  # of a release too, where the block's allocation is on record
    thread: int
    frames: Frames


class Diagnosis(NamedTuple):
    """Why the process crashed or hung. Each item of `evidence` and `advice` is a sentence."""

    cause: Cause
    summary: str
    evidence: tuple[str, ...] = ()
    certainty: Certainty = "unknown"
    advice: tuple[str, ...] = ()


class Blame(NamedTuple):
    """The innermost frame outside the runtimes and the interpreter, and who ships it."""

    frame: Frame
    distribution: str | None = None
    version: str | None = None


class Bug(NamedTuple):
    """What it takes to put dumps of the same bug in one group, and to give that group a title."""

    signature: str
    cause: (
        Cause | FindingKind | None
    )  # None for a dump that is not of a crash or a hang, and has no finding
    title: str
    blame: Blame | None = None


class Report(NamedTuple):
    complete: bool
    signature: str
    diagnosis: Diagnosis | None  # None for a dump that is not of a crash or a hang
    threads: tuple[Thread, ...]  # the crashed one first; in a hang, the one that holds up the rest
    allocations: tuple[Allocation, ...]  # newest first
    findings: tuple[Finding, ...]  # worst first
    heap: Heap | None
    notes: tuple[str, ...]  # missing symbols and other limits of this report
    dump: Dump
    blame: Blame | None = None
    unchecked: tuple[str, ...] = ()  # what the heap monitor could not look at, and what to do
    one_time_losses: tuple[Finding, ...] = ()  # in other people's code; they are no findings
    tasks: tuple[Task, ...] = ()  # the one to look at first
    suppressed: tuple[Finding, ...] = ()  # these would be findings without the suppressions

    @property
    def has_faults(self) -> bool:
        """Whether the user has something to fix in the use of the heap. Warnings do not count."""
        return any(finding.kind not in WARNINGS for finding in self.findings)
