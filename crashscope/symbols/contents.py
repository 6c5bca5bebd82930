"""What an executable, library or debug file holds, whatever its format."""

from typing import NamedTuple


class Link(NamedTuple):
    """A reference from one file to another."""

    name: str
    check: str  # what the other file must have, in hexadecimal


class Contents(NamedTuple):
    build_id: str | None
    code: tuple[tuple[int, int], ...]  # offset and size of the machine code; none in a debug file
    is_linked: bool  # an executable or library, or its debug file; not an object file
    has_dwarf: bool
    has_symtab: bool
    debug_link: Link | None = None  # to a separate debug file, by the CRC-32 of all of it
    supplement: Link | None = None  # to the DWARF that dwz moved out, by its build ID
