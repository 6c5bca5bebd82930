"""A resolved stack frame, and a stack of them."""

import itertools
from collections.abc import Callable
from typing import Literal, NamedTuple

from crashscope.dump.model import Author, FoundBy, Stack
from crashscope.symbols.model import NameOrigin, SourceLine

# Whose code a frame is: `runtime` is the C library and the libraries of other languages,
# `interpreter` is CPython with its standard library, and `program` is all the rest.
Owner = Literal["runtime", "interpreter", "program"]


class Cycle(NamedTuple):
    """Recursion: the `length` frames that end with this cycle's frame occur `times` in all."""

    length: int
    times: int


class Frame(NamedTuple):
    """One call on a stack. docs/json.md describes each field."""

    language: Literal["native", "python"]
    function: str | None
    file: str | None
    line: int | None
    module: str | None  # file name of the native module
    inlined: bool = False
    column: int | None = None
    address: int | None = None  # in the process; None for a smashed return address
    offset: int | None = None  # in the module's file, as `crashscope resolve` takes it
    found_by: FoundBy | None = None
    name_origin: NameOrigin | None = None
    owner: Owner = "program"
    source: tuple[SourceLine, ...] = ()
    cycle: Cycle | None = None
    omitted_after: int = 0  # frames that the dump leaves out below this one
    author: Author | None = None  # as the dump says; see `ownership.python_author`


Frames = tuple[Frame, ...]  # innermost first
FramesOf = Callable[[Stack], Frames]


def native_top(frames: Frames) -> Frames:
    """The frames before the innermost Python frame, or all if there is none."""
    return tuple(itertools.takewhile(lambda frame: frame.language == "native", frames))
