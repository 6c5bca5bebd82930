"""A resolved stack frame."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from crashscope.dump.model import FoundBy, Stack
from crashscope.symbols.model import NameOrigin, SourceLine

# Whose code it is: the C library and other runtimes, Python with its standard library, or the rest.
Owner = Literal["runtime", "interpreter", "program"]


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
    address: int | None = None  # in the process; None for a smashed return address
    offset: int | None = None  # in the module's file, as `crashscope resolve` takes it
    found_by: FoundBy | None = None
    name_origin: NameOrigin | None = None
    owner: Owner = "program"
    source: tuple[SourceLine, ...] = ()
    cycle: Cycle | None = None
    omitted_after: int = 0  # frames that the dump leaves out below this one


Frames = tuple[Frame, ...]  # innermost first
FramesOf = Callable[[Stack], Frames]
