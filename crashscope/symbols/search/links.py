"""Follows the links from a binary to its debug file, and from a debug file to its dwz file."""

import os
from collections.abc import Iterator
from pathlib import Path

from crashscope.symbols.identity import Candidate, whole_file_crc

SYSTEM_FOLDERS = (Path("/usr/lib/debug"), Path("/usr/local/lib/debug"))


def debug_name(binary: Candidate) -> str:
    link = binary.contents.debug_link
    return os.path.basename(link.name) if link else f"{binary.path.name}.debug"


def debug_paths(binary: Candidate) -> Iterator[Path]:
    """The files that have the name in `.gnu_debuglink`, and lie where gdb would look."""
    name = debug_name(binary)
    # A heap report asks this for many modules, and making a Path costs more than a stat.
    for path in dict.fromkeys([str(binary.path.absolute()), os.path.realpath(binary.path)]):
        folder = os.path.dirname(path)
        mirrors = (f"{system}{os.path.splitdrive(folder)[1]}" for system in SYSTEM_FOLDERS)
        places = (f"{each}/{name}" for each in (folder, f"{folder}/.debug", *mirrors))
        yield from map(Path, filter(os.path.isfile, places))


def is_debug_file_of(binary: Candidate, other: Candidate) -> bool:
    """A debug file holds no code to hash: without build IDs, only the link's CRC ties the two."""
    if other.identity or binary.contents.build_id:
        return other.identity == binary.identity
    link = binary.contents.debug_link
    try:
        return link is not None and whole_file_crc(other.path) == link.check
    except OSError:
        return False


def supplement_paths(debug: Candidate) -> Iterator[Path]:
    if link := debug.contents.supplement:
        folder = debug.path.resolve().parent
        yield folder / link.name
        yield folder / os.path.basename(link.name)
