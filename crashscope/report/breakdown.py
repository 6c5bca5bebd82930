"""Divides memory into parts that add up to the whole, for flame graphs and for pprof.

A dump has only the largest stacks whole. What they leave of each line, the lines that it leaves
out, and the memory outside the heap become parts with a name in place of a caller.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crashscope.analysis.heap.sites import LineKey, line_key
from crashscope.analysis.heap_model import HeapStack, Peak
from crashscope.analysis.model import Frame, Frames, Heap
from crashscope.report.folding import fold
from crashscope.report.heap_text import kinds_outside_lines

SMALLER_STACKS = "smaller stacks"
OTHER_LINES = "other lines"

Step = Frame | str


class Part(NamedTuple):
    path: tuple[Step, ...]  # outermost first
    bytes: int
    blocks: int = 0


def path_of(frames: Frames) -> tuple[Frame, ...]:
    """The frames that a report would not fold, outermost first."""
    return tuple(row for row in reversed(fold(frames)) if isinstance(row, Frame)) or frames[:1]


def _whole_stacks(stacks: Iterable[HeapStack]) -> list[Part]:
    return [Part(path_of(stack.frames), stack.bytes, stack.blocks) for stack in stacks]


def _with_rest(parts: Sequence[Part], total_bytes: int, total_blocks: int = 0) -> list[Part]:
    rest = total_bytes - sum(part.bytes for part in parts)
    blocks = max(0, total_blocks - sum(part.blocks for part in parts))
    return [*parts, Part((OTHER_LINES,), rest, blocks)] if rest > 0 else [*parts]


def _rests_of_lines(heap: Heap) -> Iterator[Part]:
    """A site record may hold a stack that is another line's, so the total is kept as a bound."""
    left = heap.bytes_on_lines - sum(stack.bytes for stack in heap.stacks)
    by_line: defaultdict[LineKey, list[HeapStack]] = defaultdict(list)
    for stack in heap.stacks:
        by_line[line_key(stack.site)].append(stack)
    callers = (SMALLER_STACKS,) if heap.stacks else ()
    for site in heap.sites:
        stacks = by_line[line_key(site.frame)]
        rest = min(left, site.bytes - sum(stack.bytes for stack in stacks))
        blocks = max(0, site.blocks - sum(stack.blocks for stack in stacks))
        if rest > 0:
            left -= rest
            yield Part((*callers, site.frame), rest, blocks)


def live_parts(heap: Heap) -> list[Part]:
    """What the program's lines have: the live heap, and the memory of other allocators."""
    parts = [*_whole_stacks(heap.stacks), *_rests_of_lines(heap)]
    return _with_rest(parts, heap.bytes_on_lines, heap.live_blocks)


def all_parts(heap: Heap) -> list[Part]:
    """They add up to the resident memory, and the blocks that were never touched."""
    outside = (Part((name,), amount) for amount, name in kinds_outside_lines(heap) if amount)
    return [*live_parts(heap), *outside]


def peak_parts(peak: Peak) -> list[Part]:
    """Each begins at the user's line, since a dump has no callers for the peak."""
    return _with_rest(_whole_stacks(peak.stacks), peak.bytes)
