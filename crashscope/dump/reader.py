"""Reads dumps: strict about what records mean, tolerant of whatever surrounds them."""

import re
from pathlib import Path
from typing import BinaryIO

from crashscope.dump.input import NoDumpError, read_text
from crashscope.dump.model import Dump
from crashscope.dump.parser import parse
from crashscope.dump.scan import HEADER, has_records, scan
from crashscope.errors import CrashscopeError


def read_dumps(source: Path | BinaryIO) -> list[Dump]:
    """Every dump in a file or stream, in order. One that is quoted twice counts once."""
    name = str(source) if isinstance(source, Path) else "the input"
    text = read_text(source, name)
    distinct = {(raw.tag, *raw.records): raw for raw in scan(text, name)}
    if not distinct:
        raise _why_no_dump(text, name)
    return parse(distinct.values(), name)


def read_dump(path: Path) -> Dump:
    """The last dump in a file."""
    return read_dumps(path)[-1]


def _why_no_dump(text: str, name: str) -> CrashscopeError:
    if not text.strip():
        return NoDumpError(f"{name} is empty")
    if has_records(text):
        return CrashscopeError(
            f"{name} has part of a dump but not its beginning, the line with `{HEADER}`"
        )
    if re.search(r'(?:Signature: |"signature": ")[0-9a-f]{16}', text):
        return NoDumpError(f"{name} is a report; its dump, usually core.txt, is needed instead")
    return NoDumpError(f"{name} is not a crashscope dump: it has no whole line with `{HEADER}`")
