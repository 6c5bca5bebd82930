"""Finds the records in a text and sorts them into dumps.

It knows their syntax, but not their meaning.
"""

import re
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from crashscope.errors import CrashscopeError

HEADER = "crashscope-dump"
# These keep the memory for a forged input bounded. A real log is far below them.
MAX_RECORDS = 2_000_000
MAX_DUMPS = 50_000
MAX_LIST_ITEMS = 10_000_000
# How many unfinished dumps with one process ID are told apart, as from several containers.
_MAX_INTERLEAVED = 8
# How much of a log's prefix before a record is compared, in characters.
_MAX_PREFIX = 200

# Mail programs wrap long lines and quote them, so a line break and ">" may stand between words. The
# search takes linear time: a record's name has no "=", and so ends any earlier attempt.
_RECORD = re.compile(
    r"cs([0-9]{1,10})\s[\s>]*([a-z][a-z0-9-]*)"
    r"((?:\s[\s>]*[a-z][A-Za-z0-9_-]*=[^\s;]*){0,200})\s[\s>]*;"
)
_TAG = re.compile(r"cs[0-9]{1,10} [a-z]")
# Finds what the library never writes, and which a person or a program must have put there.
_ALTERED = re.compile(r"[^A-Za-z0-9_./:+~%,=\[\] -]|  ")


class RawDump(NamedTuple):
    tag: str  # the process ID
    prefix: frozenset[str]  # the words before the first record, on its line
    records: list[tuple[str, str]]  # name, and the fields with a space before each

    def is_whole(self) -> bool:
        return self.records[-1] == ("end", f" records={len(self.records)}")

    def text(self) -> str:
        return "".join([f"cs{self.tag} {name}{fields} ;\n" for name, fields in self.records])


def scan(text: str, name: str) -> list[RawDump]:
    """Returns the dumps in the order in which they begin."""
    dumps = _sort_records(text, name)
    if dumps and all(dump.is_whole() for dump in dumps):
        return dumps
    rejoined = _sort_records(_rejoin_rows(text), name)
    return max(dumps, rejoined, key=lambda found: sum(len(dump.records) for dump in found))


def _rejoin_rows(text: str) -> str:
    """Undoes the line breaks of text that was copied from a terminal.

    A terminal breaks at its right edge, even in the middle of a word, so every row of the full
    width is joined to the next.
    """
    rows = text.replace("\r", "").split("\n", MAX_RECORDS)
    first = next((row for row in rows if HEADER in row), "")
    if margin := first.removesuffix(first.lstrip(" \t>")):  # the copy was quoted or indented
        rows = [row.removeprefix(margin) for row in rows]
    width = max((len(row) for row in rows if _TAG.search(row)), default=0)
    # No terminal has such a width.
    if not 40 <= width <= 500:
        return ""
    # A row that is one character short may have lost a space at its end.
    return "".join(row.ljust(width) if len(row) >= width - 1 else f"{row}\n" for row in rows)


def _sort_records(text: str, name: str) -> list[RawDump]:
    dumps: list[RawDump] = []
    unfinished: dict[str, list[RawDump]] = {}
    items = 0
    for count, match in enumerate(_RECORD.finditer(text)):
        tag, record, fields = match.groups()
        items += fields.count(",")
        if count >= MAX_RECORDS or len(dumps) > MAX_DUMPS or items > MAX_LIST_ITEMS:
            raise CrashscopeError(
                f"{name} is beyond the limit of {MAX_DUMPS:,} dumps, {MAX_RECORDS:,} records "
                f"or {MAX_LIST_ITEMS:,} frames and other list items"
            )
        if record == HEADER:
            dump = RawDump(tag, _prefix(match), [])
            dumps.append(dump)
            unfinished[tag] = [dump, *unfinished.get(tag, ())][:_MAX_INTERLEAVED]
        elif candidates := unfinished.get(tag):
            dump = (
                candidates[0] if len(candidates) == 1 else _dump_of_line(candidates, _prefix(match))
            )
            if record == "end":
                unfinished[tag] = [other for other in candidates if other is not dump]
        else:
            continue
        dump.records.append((record, _tidy(fields) if _ALTERED.search(fields) else fields))
    return dumps


def begins_with_header(file: BinaryIO) -> bool:
    """Whether a file starts as a dump does, with no log or other text around it."""
    tag, _, rest = file.read(64).partition(b" ")
    return tag[:2] == b"cs" and tag[2:].isdigit() and rest.startswith(f"{HEADER} ".encode())


def has_records(text: str) -> bool:
    return _RECORD.search(text) is not None


def _prefix(match: re.Match[str]) -> frozenset[str]:
    before = match.string[max(0, match.start() - _MAX_PREFIX) : match.start()]
    return frozenset(before.rpartition("\n")[2].split())


def _dump_of_line(newest_first: list[RawDump], prefix: frozenset[str]) -> RawDump:
    """Containers reuse process IDs, so only the log's prefix tells whose line this is."""
    return max(newest_first, key=lambda dump: len(dump.prefix & prefix))


def _tidy(fields: str) -> str:
    """Undoes wrapping, and escapes what a person typed in, such as `path=<secret>`."""
    words = filter(None, (word.lstrip(">") for word in fields.split()))
    return "".join(f" {quote(word, safe='/:+%,=[]')}" for word in words)
