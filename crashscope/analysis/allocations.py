"""The last allocation records, and what they say of an address.

The records have holes, so the absence of one proves nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.model import Allocation, Frames, FramesOf
from crashscope.dump.model import AllocationRecord

RELEASES = frozenset({"free", "delete", "delete[]", "munmap"})
_MOST_RECORDS = 512  # far more than a real dump has; rules compare blocks in pairs


class Block(NamedTuple):
    """A block or an unmapped region. Either of its two records may be missing."""

    address: int
    size: int | None
    allocated: AllocationRecord | None
    freed: AllocationRecord | None

    @property
    def end(self) -> int:
        return self.address + (self.size or 0)

    def holds(self, address: int) -> bool:
        return address == self.address or self.address < address < self.end


def blocks(records: Sequence[AllocationRecord], page_size: int) -> list[Block]:
    """Pairs each release with its allocation. Whatever happened last comes first."""
    found: list[Block | None] = []
    live: dict[int, int] = {}  # address to index

    def release(address: int, record: AllocationRecord, size: int | None) -> None:
        index = live.pop(address, None)
        if index is not None and (block := found[index]):
            found[index] = None
            found.append(block._replace(freed=record))
        else:
            found.append(Block(address, size, None, record))

    for record in reversed(records[:_MOST_RECORDS]):
        if not record.address:
            continue
        if record.operation in RELEASES:
            # Only `munmap` has a size, and it removes whole pages.
            size = record.size and record.size + -record.size % page_size
            release(record.address, record, size)
            continue
        if record.old_address:  # also in place, since the block may have lost its tail
            release(record.old_address, record, None)
        live[record.address] = len(found)
        found.append(Block(record.address, record.size, record, None))
    return [block for block in reversed(found) if block]


def block_at(history: Sequence[Block], address: int) -> Block | None:
    """The last block to have held this address, so one that was reused does not count as freed."""
    return next((block for block in history if block.holds(address)), None)


def _new_operation(frames: Frames) -> str | None:
    """A C++ library that was loaded after the hooks were placed shows as a caller of malloc."""
    names = [frame.function or "" for frame in frames[:3]]
    if not names or not names[0].startswith("operator new"):
        return None
    return "new[]" if any(name.startswith("operator new[]") for name in names) else "new"


def resolve(records: Sequence[AllocationRecord], frames_of: FramesOf) -> tuple[Allocation, ...]:
    resolved: list[Allocation] = []
    live: dict[int, Allocation] = {}
    for record in reversed(records):
        frames = frames_of(record.stack)
        operation, size = record.operation, record.size
        if operation not in RELEASES:
            operation = _new_operation(frames) or operation
        elif operation != "munmap" and (made := live.pop(record.address, None)):
            size = made.size
            if operation == "free" and _new_operation(made.frames):
                operation = made.operation.replace("new", "delete")
        resolved.append(Allocation(operation, record.address, size, record.thread, frames))
        if operation not in RELEASES:
            live.pop(record.old_address or 0, None)
            live[record.address] = resolved[-1]
    return tuple(reversed(resolved))
