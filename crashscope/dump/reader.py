"""Reads dumps from files and streams, ignoring whatever text surrounds them."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from crashscope.dump.input import NoDumpError, read_text
from crashscope.dump.model import Dump
from crashscope.dump.parser import check_version, parse
from crashscope.dump.scan import HEADER, has_records, scan
from crashscope.errors import CrashscopeError


class Dumps:
    """Every dump in a file or stream, in order. One that is quoted twice counts once.

    Each is parsed when it is asked for, since its model takes many times the memory of its text.
    """

    def __init__(self, source: Path | BinaryIO) -> None:
        name = str(source) if isinstance(source, Path) else "the input"
        text = read_text(source, name)
        self._raw = list({(raw.tag, *raw.records): raw for raw in scan(text, name)}.values())
        if not self._raw:
            raise _why_no_dump(text, name)
        for raw in self._raw:
            check_version(raw, name)

    @classmethod
    def of_text(cls, text: str) -> "Dumps":
        return cls(io.BytesIO(text.encode()))

    def record_names(self) -> set[str]:
        """The kinds of record that occur, which is known without the cost of parsing."""
        return {name for raw in self._raw for name, _ in raw.records}

    def has_field(self, record: str, key: str) -> bool:
        """Whether a record of this kind has this field, which is known as cheaply."""
        found = (fields for raw in self._raw for name, fields in raw.records if name == record)
        return any(f" {key}=" in fields for fields in found)

    def __len__(self) -> int:
        return len(self._raw)

    def __getitem__(self, index: int) -> Dump:
        return parse(self._raw[index], len(self))

    def __iter__(self) -> Iterator[Dump]:
        return map(self.__getitem__, range(len(self)))


def read_dumps(source: Path | BinaryIO) -> list[Dump]:
    return list(Dumps(source))


def read_dump(path: Path) -> Dump:
    """The last dump in a file."""
    return Dumps(path)[-1]


def _why_no_dump(text: str, name: str) -> CrashscopeError:
    """Recognises the usual mistakes, so that the error can say what to do."""
    if not text.strip():
        return NoDumpError(f"{name} is empty")
    if has_records(text):
        return CrashscopeError(
            f"{name} has part of a dump but not its beginning, the line with `{HEADER}`"
        )
    if re.search(rf"{HEADER}\W+version=", text):
        return CrashscopeError(
            f"the dump in {name} was reformatted: its lines no longer have the form "
            "`cs123 name key=value ;`. Ask for the file itself"
        )
    if re.search(r'(?:Signature: |"signature": ?"|"fingerprint":\[")[0-9a-f]{16}', text):
        return NoDumpError(f"{name} is a report; its dump, usually core.txt, is needed instead")
    return NoDumpError(f"{name} is not a crashscope dump: it has no whole line with `{HEADER}`")
