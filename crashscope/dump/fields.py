"""Typed access to the fields of one record."""

import re
from typing import TypeVar
from urllib.parse import unquote

from crashscope.dump.model import Word

Choice = TypeVar("Choice", bound=str)

# As long as the longest path. This and the next limit are beyond what a real dump holds.
MAX_TEXT = 4096
_MAX_ITEMS = 20_000
_NUMBER = re.compile(r"0x[0-9a-fA-F]{1,16}|[0-9]{1,20}")
_HEX_DIGITS = re.compile(r"(?:[0-9a-fA-F]{2}){0,128}")


class DamagedRecordError(ValueError):
    """A record has valid syntax, but its content cannot be right."""


def parse_number(value: str, key: str) -> int:
    if _NUMBER.fullmatch(value):
        number = int(value, 16 if value.startswith("0x") else 10)
        if number < 1 << 64:
            return number
    raise DamagedRecordError(f"`{key}` is not a number")


def decode(value: str, errors: str = "replace") -> str:
    return unquote(value, errors=errors) if "%" in value else value


class Fields:
    """The fields of one record.

    A getter raises DamagedRecordError for a missing field, unless its name begins with `optional`
    or it is given a default.
    """

    __slots__ = ("raw",)

    def __init__(self, fields: str) -> None:
        self.raw: dict[str, str] = dict([field.split("=", 1) for field in fields.split()])

    def required(self, key: str) -> str:
        try:
            return self.raw[key]
        except KeyError:
            raise DamagedRecordError(f"`{key}` is missing") from None

    def text(self, key: str, default: str | None = None) -> str:
        value = self.required(key) if default is None else self.raw.get(key, default)
        return decode(value)[:MAX_TEXT]

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self.raw else None

    def path(self, key: str, default: str | None = None) -> str:
        """Keeps bytes that are not UTF-8 as `os.fsdecode` does, so that the file can be opened."""
        value = self.required(key) if default is None else self.raw.get(key, default)
        path = decode(value, "surrogateescape")
        if "\0" in path or len(path) > MAX_TEXT:
            raise DamagedRecordError(f"`{key}` is not a path")
        return path

    def number(self, key: str, default: int | None = None) -> int:
        if default is not None and key not in self.raw:
            return default
        return parse_number(self.required(key), key)

    def optional_number(self, key: str) -> int | None:
        return parse_number(self.raw[key], key) if key in self.raw else None

    def signed(self, key: str) -> int:
        value = self.required(key)
        return -parse_number(value[1:], key) if value.startswith("-") else parse_number(value, key)

    def word(self, key: str) -> Word:
        """A machine word, or the mark of one that the dump withholds for privacy."""
        value = self.required(key)
        if value == "text":
            return "text"
        return "data" if value == "data" else parse_number(value, key)

    def shown_number(self, key: str) -> int | None:
        """A word's value, or None if the dump withholds it."""
        word = self.word(key)
        return word if isinstance(word, int) else None

    def flag(self, key: str) -> bool | None:
        value = self.raw.get(key)
        if value not in (None, "0", "1"):
            raise DamagedRecordError(f"`{key}` is not 0 or 1")
        return None if value is None else value == "1"

    def choice(self, key: str, choices: tuple[Choice, ...]) -> Choice:
        if (value := self.required(key)) not in choices:
            raise DamagedRecordError(f"`{key}` is unknown")
        return choices[choices.index(value)]

    def hex_digits(self, key: str) -> str:
        value = self.raw.get(key, "")
        if not _HEX_DIGITS.fullmatch(value):
            raise DamagedRecordError(f"`{key}` is not hexadecimal")
        return value.lower()

    def items(self, key: str) -> list[str]:
        items = self.raw.get(key, "").split(",", _MAX_ITEMS)
        if len(items) > _MAX_ITEMS:
            raise DamagedRecordError(f"`{key}` has more than {_MAX_ITEMS:,} items")
        return [decode(item)[:MAX_TEXT] for item in items if item]
