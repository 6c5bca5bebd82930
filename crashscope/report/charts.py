"""Lays out the heap's flame graphs and timeline. Positions are percentages of the drawing."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crashscope.analysis.model import Heap
from crashscope.analysis.names import describe
from crashscope.analysis.wording import size
from crashscope.report.breakdown import Part, Step
from crashscope.report.heap_text import past_peak
from crashscope.report.timeline import Band, timeline

# A box with a smaller share of the whole would be narrower than a pixel.
_NARROWEST = 0.001
# This and the next keep the page small enough for a browser to draw quickly.
_DEEPEST = 60
_MOST_BOXES = 6000
_MOST_SITES = 5  # more colours are hard to tell apart


class Box(NamedTuple):
    depth: int
    left: float
    width: float
    description: str
    kind: str  # "python", "native", "other", or "rest" for what is no frame
    bytes: int


class _Node:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.bytes = 0
        self.callees: dict[object, _Node] = {}


def _key(step: Step) -> object:
    if isinstance(step, str):
        return step
    return step.function or step.address, step.module, step.file, step.line


def flame_graph(parts: Iterable[Part]) -> list[Box]:
    """Each box lies below its caller's, and is as wide as the bytes allocated through it."""
    root = _Node("all")
    for path, amount, _ in parts:
        node = root
        node.bytes += amount
        if len(path) > _DEEPEST:
            path = path[: _DEEPEST // 2] + path[-_DEEPEST // 2 :]
        for step in path:
            node = node.callees.get(_key(step)) or node.callees.setdefault(_key(step), _Node(step))
            node.bytes += amount
    boxes: list[Box] = []
    pending = [(root, 0, 0)] if root.bytes else []
    for node, depth, start in pending:
        boxes.append(_box(node, depth, start, root.bytes))
        for callee in _drawn_callees(node, root.bytes * _NARROWEST):
            pending.append((callee, depth + 1, start))
            start += callee.bytes
    return sorted(boxes, key=lambda box: (-box.bytes, box.depth))[:_MOST_BOXES]


def _drawn_callees(node: _Node, least: float) -> list[_Node]:
    """Frames come first, largest first. Those that are too narrow share one box."""
    callees = sorted(node.callees.values(), key=lambda c: (isinstance(c.step, str), -c.bytes))
    narrow = [callee for callee in callees if callee.bytes < least]
    rest = _Node(f"{len(narrow):,} more")
    rest.bytes = sum(callee.bytes for callee in narrow)
    return [callee for callee in (*callees, rest) if callee.bytes >= least]


def _box(node: _Node, depth: int, start: int, total: int) -> Box:
    step = node.step
    left, width = round(100 * start / total, 4), round(100 * node.bytes / total, 4)
    if isinstance(step, str):
        return Box(depth, left, width, step, "rest", node.bytes)
    kind = step.language if step.owner == "program" else "other"
    return Box(depth, left, width, describe(step), kind, node.bytes)


class Tick(NamedTuple):
    position: float
    text: str


class Plot(NamedTuple):
    areas: list[tuple[Band, str]]  # from the bottom, each with the points of an SVG polygon
    resident: str  # the points of a polyline
    limit: float | None
    peak: tuple[float, float] | None  # from the left and from the top
    times: list[Tick]
    sizes: list[Tick]


def polyline(times: Sequence[int], values: Sequence[int], top: int, span: int = 0) -> str:
    """The points of an SVG line, in a box of 100 by 100 whose origin is at the top left."""
    span = span or max(times, default=0) or 1
    return " ".join(
        f"{100 * time / span:.2f},{100 - 100 * value / (top or 1):.2f}"
        for time, value in zip(times, values, strict=False)
    )


def plot(heap: Heap) -> Plot | None:
    """A brief peak is in no period of the history, so it is marked by itself."""
    if not (chart := timeline(heap, _MOST_SITES)):
        return None
    times, peak = chart.times_ms, past_peak(heap)
    highest = max(chart.top, peak.bytes if peak else 0)
    span = max(1, *times, peak.time_ms if peak else 0)
    # Each axis has at most eight steps: a power of two for bytes, and 1, 2 or 5 times a power of
    # ten for time.
    size_step = 1 << max(0, (highest - 1).bit_length() - 3)
    top = -(-highest // size_step) * size_step
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    time_step = next(step for step in steps if span / step <= 8)
    edges = itertools.pairwise([(0,) * len(times), *(band.tops for band in chart.bands)])
    outlines = (polyline(times + times[::-1], high + low[::-1], top, span) for low, high in edges)
    return Plot(
        list(zip(chart.bands, outlines, strict=True)),
        polyline(times, chart.resident, top, span),
        100 - 100 * chart.limit / top if chart.limit else None,
        peak and (100 * peak.time_ms / span, 100 - 100 * peak.bytes / top),
        [Tick(100 * ms / span, f"{ms / 1000:,g} s") for ms in range(0, span + 1, time_step)],
        [Tick(100 - 100 * amount / top, size(amount)) for amount in range(0, top + 1, size_step)],
    )
