"""What a report says about the heap."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from crashscope.analysis.frame import Frame, Frames
from crashscope.dump.model import MisuseKind

FindingKind = Literal[
    MisuseKind, "leak", "indirect-leak", "mapping-leak", "descriptor-leak", "growth"
]

# These kinds may be what the program intends, so they do not fail a run.
WARNINGS: frozenset[FindingKind] = frozenset({"growth", "descriptor-leak", "mapping-leak"})

# The kinds whose bytes count as leaked.
LOST: frozenset[FindingKind] = frozenset({"leak", "indirect-leak"})

# From this size on, a report says where a process's memory is even if nobody has asked.
_LARGE_BYTES = 64 << 20


class Holder(NamedTuple):
    """What keeps a line's memory alive."""

    path: str  # as the program spells it: "app.SESSIONS.by_user", "rows, a local of main()"
    # It holds most of the memory; or only the largest part that is known; or the Python objects
    # that likely own the line's memory in a linked allocator.
    extent: Literal["most", "part", "likely"]
    types: tuple[str, ...]  # of the line's Python objects, with the most bytes first
    advice: str


class Finding(NamedTuple):
    """One bug in the use of the heap or of descriptors. docs/heap.md describes the kinds."""

    kind: FindingKind
    bytes: int
    blocks: int
    summary: str
    allocated: Frames = ()
    freed: Frames = ()
    misused: Frames = ()
    pattern: str | None = None  # of a leak: "constant", "occasional", "one-time" or "implicit"
    fatal: bool = False  # it is what ended the process
    indirect_bytes: int = 0  # of a leak: what is lost through its blocks
    is_consequence: bool = False  # it lists those blocks, and is no bug of its own
    holder: Holder | None = None  # of growth
    is_of_objects: bool = False  # a leak of references to Python objects
    advice: str | None = None

    @property
    def bytes_at_stake(self) -> int:
        return self.bytes + self.indirect_bytes

    def with_stacks(self, change: Callable[[Frames], Frames]) -> "Finding":
        return self._replace(
            allocated=change(self.allocated), freed=change(self.freed), misused=change(self.misused)
        )


class Verdict(NamedTuple):
    """The parts of a report that judge the heap."""

    findings: tuple[Finding, ...] = ()
    one_time_losses: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
    suppressed: tuple[Finding, ...] = ()


class HeapSite(NamedTuple):
    """Live memory of one line of the user's code, however many stacks reach it."""

    frame: Frame
    bytes: int
    blocks: int
    share: float  # of the process's resident memory
    growing: bool
    history: tuple[int, ...]  # the lowest level in the period from each of `Heap.sample_times_ms`
    bytes_per_second: float = 0  # over its rise if it is growing, else the run's last quarter
    has_stopped: bool = False  # its growth has paused, or was freed at the end
    allocations: int | None = None  # the calls so far; None where they are not counted
    mapped_bytes: int = 0  # the part that is outside the heap, in mappings
    mapped_by: str | None = None  # the library whose allocator or code has most of that part
    holder: Holder | None = None

    @property
    def mapping_library(self) -> str | None:
        """The library that has mapped most of this line's memory, if the heap has less of it."""
        return self.mapped_by if self.mapped_bytes > self.bytes / 2 else None


class HeapStack(NamedTuple):
    frames: Frames
    bytes: int
    blocks: int
    site: Frame | None = None  # the line that it counts for


class PeakSite(NamedTuple):
    frame: Frame
    bytes: int


class Peak(NamedTuple):
    """The live heap at its largest, however briefly. At every level it comes from samples."""

    bytes: int
    time_ms: int
    sites: tuple[PeakSite, ...]  # largest first
    stacks: tuple[HeapStack, ...] = ()  # the same, with the innermost frames below each line


class Account(NamedTuple):
    """Resident bytes by kind. docs/memory.md describes the kinds."""

    files: int = 0
    other_allocators: int = 0
    mappings: int = 0
    crashscope: int = 0
    stacks: int = 0
    globals: int = 0
    heap: int = 0
    inherited: int = 0
    free: int = 0
    unexplained: int = 0


class Heap(NamedTuple):
    """The memory that was allocated and not yet freed when the dump was written."""

    live_bytes: int
    live_blocks: int
    resident_bytes: int
    sample_times_ms: tuple[int, ...]
    sites: tuple[HeapSite, ...]  # largest first
    stacks: tuple[HeapStack, ...]  # live memory by whole stack, largest first
    estimated: bool = False  # from samples, as at the default level
    peak: Peak | None = None  # None if the heap has always been small
    account: Account | None = None  # sums to `resident_bytes`; None for a leak check
    likely_allocators: tuple[str, ...] = ()  # loaded packages that may own what is unexplained
    # Each has a value for each of `sample_times_ms`, or is empty.
    resident_history: tuple[int, ...] = ()  # the highest in the period
    live_history: tuple[int, ...] = ()  # the lowest of all that lines have
    import_history: tuple[int, ...] = ()  # the part of it that is in no site's history
    limit_bytes: int | None = None

    @property
    def mapped_bytes(self) -> int:
        """What the sites have besides the live heap."""
        return sum(site.mapped_bytes for site in self.sites)

    @property
    def bytes_on_lines(self) -> int:
        """What all lines have, including those that the dump leaves out."""
        account = self.account or Account()
        return self.live_bytes + account.other_allocators + account.mappings

    @property
    def is_large(self) -> bool:
        private = self.resident_bytes - (self.account.files if self.account else 0)
        return max(self.live_bytes, private, self.peak.bytes if self.peak else 0) >= _LARGE_BYTES

    @property
    def is_notable(self) -> bool:
        """Whether a report should show it unasked. A small estimate says nothing of use."""
        return not self.estimated or self.is_large
