"""The types in which a traced value and its name in the source are described.

The analysis traces instructions into these expressions, and `dwarf/variables` puts names to them.
Every address here is one in the module's file, so an answer holds for each dump that stops at the
same instruction.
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
    """The value `base + scaled * scale + offset`."""

    base: Value | None = None
    scaled: Value | None = None
    scale: int = 1
    offset: int = 0


class Load(NamedTuple):
    """The `width` bytes that the instruction at `pc` reads from memory."""

    address: Sum
    width: int
    pc: int


class Result(NamedTuple):
    """What a call of the function at this address returned."""

    function: int
    first_argument: Value | None = None


# For each register that points into the stack frame, by DWARF number, how far above it the
# canonical frame address lies. DWARF locates local variables from that address.
FrameLayout = dict[int, int]


class Names(NamedTuple):
    """In `account->balance += 1`, `whole` is `account->balance` and `pointer` is `account`."""

    whole: str | None = None
    pointer: str | None = None
    callee: str | None = None  # of a direct call to a function of the same module


class Argument(NamedTuple):
    name: str
    register: int
    kind: str  # "pointer", "signed" or "unsigned"
    width: int
