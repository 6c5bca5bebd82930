"""Lays out the heap's flame graph and growth chart. Positions are percentages of the drawing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crashscope.analysis.model import Frame, Frames, Heap, HeapSite
from crashscope.analysis.names import describe
from crashscope.analysis.wording import size
from crashscope.report.folding import fold

# A box with a smaller share of the whole would be narrower than a pixel.
_NARROWEST = 0.001
# This and the next keep the page small enough for a browser to draw quickly.
_DEEPEST = 60
_MOST_BOXES = 6000
_MOST_LINES = 6  # more colours are hard to tell apart


class Box(NamedTuple):
    depth: int
    left: float
    width: float
    description: str
    kind: str  # "python", "native" or "other"
    bytes: int


class _Node:
    def __init__(self, frame: Frame | None) -> None:
        self.frame = frame
        self.bytes = 0
        self.callees: dict[object, _Node] = {}


def _path(frames: Frames) -> list[Frame]:
    """The frames to draw, outermost first.

    Folded ones are left out, as is the middle of a deep stack.
    """
    path = [row for row in reversed(fold(frames)) if isinstance(row, Frame)] or [*frames[:1]]
    return path if len(path) <= _DEEPEST else path[: _DEEPEST // 2] + path[-_DEEPEST // 2 :]


def flame_graph(stacks: Iterable[tuple[Frames, int]]) -> list[Box]:
    """Each box lies below its caller's, and is as wide as the bytes allocated through it."""
    root = _Node(None)
    for frames, amount in stacks:
        node = root
        node.bytes += amount
        for frame in _path(frames):
            key = (frame.function or frame.address, frame.module, frame.file, frame.line)
            node = node.callees.get(key) or node.callees.setdefault(key, _Node(frame))
            node.bytes += amount
    boxes: list[Box] = []
    pending = [(root, 0, 0)] if root.bytes else []
    for node, depth, start in pending:
        boxes.append(_box(node, depth, start, root.bytes))
        for callee in sorted(node.callees.values(), key=lambda callee: -callee.bytes):
            if callee.bytes >= root.bytes * _NARROWEST:
                pending.append((callee, depth + 1, start))
            start += callee.bytes
    return sorted(boxes, key=lambda box: (-box.bytes, box.depth))[:_MOST_BOXES]


def live_graph(heap: Heap) -> list[Box]:
    """The small stacks that a dump leaves out are counted in the top box only."""
    stacks = [(stack.frames, stack.bytes) for stack in heap.stacks]
    left_out = heap.live_bytes - sum(amount for _, amount in stacks)
    return flame_graph([*stacks, ((), max(0, left_out))]) if stacks else []


def _box(node: _Node, depth: int, start: int, total: int) -> Box:
    frame = node.frame
    return Box(
        depth,
        round(100 * start / total, 4),
        round(100 * node.bytes / total, 4),
        describe(frame) if frame else "all",
        frame.language if frame and frame.owner == "program" else "other",
        node.bytes,
    )


class Tick(NamedTuple):
    position: float
    text: str


class Growth(NamedTuple):
    lines: list[tuple[HeapSite, str]]  # with the points of an SVG polyline
    times: list[Tick]
    sizes: list[Tick]


def polyline(times: Sequence[int], values: Sequence[int], top: int) -> str:
    """The points of an SVG line, in a box of 100 by 100 whose origin is at the top left."""
    span = max(times, default=0) or 1
    return " ".join(
        f"{100 * time / span:.2f},{100 - 100 * value / (top or 1):.2f}"
        for time, value in zip(times, values, strict=False)
    )


def growth(heap: Heap) -> Growth | None:
    """Charts the growing sites first, and then those that were largest at any time."""
    times = heap.sample_times_ms
    sites = [site for site in heap.sites if any(site.history)]
    sites = sorted(sites, key=lambda site: (not site.growing, -max(site.history)))[:_MOST_LINES]
    if len(times) < 2 or not sites:
        return None
    peak, span = max(max(site.history) for site in sites), max(times) or 1
    # Each axis has at most eight steps: a power of two for bytes, and 1, 2 or 5 times a power of
    # ten for time.
    size_step = 1 << max(0, (peak - 1).bit_length() - 3)
    top = -(-peak // size_step) * size_step
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    time_step = next(step for step in steps if span / step <= 8)
    return Growth(
        [(site, polyline(times, site.history, top)) for site in sites],
        [Tick(100 * ms / span, f"{ms / 1000:,g} s") for ms in range(0, span + 1, time_step)],
        [Tick(100 - 100 * amount / top, size(amount)) for amount in range(0, top + 1, size_step)],
    )
