"""How machine code came by a value, and what the source calls it.

Analysis traces the instructions; debug information puts names to the trace. Every address here is
one in the module's file, so the answer holds for each dump that stops at that instruction.
"""

from typing import NamedTuple


class UnreadableError(Exception):
    """The debug information that describes variables is damaged, or cannot be understood."""


class Value(NamedTuple):
    """What a register holds before the instruction at `pc` runs."""

    register: int | None  # by its DWARF number; None for a value that no register holds
    pc: int
    origin: "Sum | Load | Result | None" = None


class Sum(NamedTuple):
    """base + scaled * scale + offset."""

    base: Value | None = None
    scaled: Value | None = None
    scale: int = 1
    offset: int = 0


class Load(NamedTuple):
    address: Sum
    width: int
    pc: int


class Result(NamedTuple):
    """What a call returned."""

    function: int
    first_argument: Value | None = None


# Where locals are: for each of these registers, how far above it the canonical frame address lies.
FrameLayout = dict[int, int]


class Names(NamedTuple):
    """For `account->balance += 1`, `account->balance` is the whole and `account` the pointer."""

    whole: str | None = None
    pointer: str | None = None
    callee: str | None = None  # of a direct call to a function of the same module


class Argument(NamedTuple):
    name: str
    register: int
    kind: str  # "pointer", "signed" or "unsigned"
    width: int
