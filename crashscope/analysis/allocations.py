"""Pairs a dump's last allocation records into blocks, to tell what an address was used for.

A dump keeps only the newest records of each thread, so the absence of one proves nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crashscope.analysis.model import Allocation, Frames, FramesOf
from crashscope.dump.model import AllocationRecord

RELEASE_OPERATIONS = frozenset({"free", "delete", "delete[]", "munmap"})
# A real dump has far fewer. Rules compare blocks in pairs, so a forged dump needs a limit.
_MOST_RECORDS = 512


class Block(NamedTuple):
    """A heap block, or a region that `munmap` removed. Either of its two records may be missing."""

    address: int
    size: int | None
    allocated: AllocationRecord | None
    freed: AllocationRecord | None

    @property
    def end(self) -> int:
        return self.address + (self.size or 0)

    def holds(self, address: int) -> bool:
        """A block of unknown size is known to hold only its first address."""
        return address == self.address or self.address < address < self.end


def blocks(records: Sequence[AllocationRecord], page_size: int) -> list[Block]:
    """Pairs each release with its allocation. The block that changed last comes first."""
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
        if record.operation in RELEASE_OPERATIONS:
            # Only `munmap` has a size, and it removes whole pages.
            size = record.size and record.size + -record.size % page_size
            release(record.address, record, size)
            continue
        # `realloc` releases the old block even if it stays in place, since it may have shrunk.
        if record.old_address:
            release(record.old_address, record, None)
        live[record.address] = len(found)
        found.append(Block(record.address, record.size, record, None))
    return [block for block in reversed(found) if block]


def block_at(history: Sequence[Block], address: int) -> Block | None:
    """The last block to have held this address. Memory that was reused thus counts as live."""
    return next((block for block in history if block.holds(address)), None)


def _new_operation(frames: Frames) -> str | None:
    """`new` or `new[]`, if a call of `malloc` was made on behalf of that operator.

    The operators of a C++ library that is loaded late are not hooked, and show only as callers of
    `malloc`. `new[]` calls `new`, so the first few frames are searched.
    """
    names = [frame.function or "" for frame in frames[:3]]
    if not names or not names[0].startswith("operator new"):
        return None
    return "new[]" if any(name.startswith("operator new[]") for name in names) else "new"


def resolve(records: Sequence[AllocationRecord], frames_of: FramesOf) -> tuple[Allocation, ...]:
    """The records as a report shows them: with frames, and with the size of each freed block."""
    resolved: list[Allocation] = []
    live: dict[int, Allocation] = {}
    for record in reversed(records):
        frames = frames_of(record.stack)
        operation, size = record.operation, record.size
        if operation not in RELEASE_OPERATIONS:
            operation = _new_operation(frames) or operation
        elif operation != "munmap" and (made := live.pop(record.address, None)):
            size = made.size
            if operation == "free" and _new_operation(made.frames):
                operation = made.operation.replace("new", "delete")
        resolved.append(Allocation(operation, record.address, size, record.thread, frames))
        if operation not in RELEASE_OPERATIONS:
            live.pop(record.old_address or 0, None)
            live[record.address] = resolved[-1]
    return tuple(reversed(resolved))
