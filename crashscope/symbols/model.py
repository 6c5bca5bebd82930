"""What the symbols stage hands to analysis."""

from pathlib import Path
from typing import Literal, NamedTuple

NameOrigin = Literal["dwarf", "symtab", "dynsym", "inferred", "generated"]


class SourceFrame(NamedTuple):
    """One function at an address. Inlining gives an address several, innermost first."""

    function: str | None  # demangled and qualified
    file: str | None = None
    line: int | None = None
    column: int | None = None
    inlined: bool = False
    origin: NameOrigin | None = None  # of the function's name


SourceFrames = tuple[SourceFrame, ...]  # at one address

InlineChain = tuple[str | None, SourceFrames]  # a function's name, and the frames of its callers


class FrameColumns(NamedTuple):
    """What DWARF says of many addresses, with a list for each field of their innermost frames.

    That is several times quicker to make than a tuple of frames for each address.
    """

    addresses: list[int]
    scopes: list[int]  # keys of `chains`
    files: list[str | None]
    lines: list[int]  # 0 if unknown
    columns: list[int]  # 0 if unknown; it means nothing without a line
    chains: dict[int, InlineChain]


class ModuleFiles(NamedTuple):
    """Local files whose identity matches a module of a dump."""

    binary: Path | None = None  # holds the code
    debug: Path | None = None  # holds DWARF, else the fullest symbol table; may be `binary`
    notes: tuple[str, ...] = ()  # what is missing or was refused, and how to get it


class SourceLine(NamedTuple):
    number: int
    text: str
