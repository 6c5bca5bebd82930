"""What a dump's `holder` records say. docs/heap-records.md gives their meaning."""

from typing import NamedTuple

from crashscope.dump.fields import DamagedRecordError
from crashscope.dump.model import Stack

_STEP_KINDS = (
    "module",
    "frame",
    "attribute",
    "local",
    "closure",
    "default",
    "cache",
    "item",
    "each",
)
# A real path is far shorter. This bounds the work that a forged one can cause.
_LONGEST_PATH = 1024


class Step(NamedTuple):
    kind: str  # one of _STEP_KINDS
    name: str


class StackWord(NamedTuple):
    """A word of a native frame. Each figure says how far below the frame's CFA something is."""

    frame: Stack
    word: int
    stack_pointer: int
    frame_pointer: int  # 0 if the frame has none


class Holding(NamedTuple):
    """A part of a site's memory, and its root: a path, a native variable or a word of a stack."""

    stack: Stack
    bytes: int
    site_bytes: int
    is_partial: bool
    is_freed: bool  # most of the site's memory, since the search
    type: str
    path: tuple[Step, ...]
    variable: int
    on_stack: StackWord | None


def parse_path(field: str) -> tuple[Step, ...]:
    parts = (part.partition(":") for part in field[:_LONGEST_PATH].split("+") if field)
    steps = tuple(Step(kind, name) for kind, _, name in parts)
    if any(step.kind not in _STEP_KINDS for step in steps):
        raise DamagedRecordError("`path` has an unknown step")
    return steps
