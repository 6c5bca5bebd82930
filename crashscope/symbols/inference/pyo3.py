"""Names the Rust functions that PyO3 generates, from the constants that its macros leave.

Rust stores a string or a slice as two words, an address and a length.
"""

from collections.abc import Iterator

from crashscope.symbols.inference.functions import Functions
from crashscope.symbols.inference.image import LOAD_ADDRESS, Image
from crashscope.symbols.inference.tables import is_convention

# Data with larger counts or lengths than these is something else.
MOST_PARAMETERS, LONGEST_NAME = 256, 128
LARGEST_TRAMPOLINE = 128


class PyO3:
    def __init__(self, image: Image, functions: Functions) -> None:
        self._image, self._functions = image, functions

    def name_of(self, code: range) -> str | None:
        """A function that takes arguments passes a description of itself to their parser."""
        names = {self._described(target) for target in self._loaded_by(code)} - {None}
        return names.pop() if len(names) == 1 else None

    def methods(self) -> Iterator[tuple[int, str]]:
        """A class's methods, each an entry point, a name, a doc and flags."""
        image = self._image
        for at, entry in image.pointers.items():
            is_method = (
                entry in self._functions.starts
                and at + 24 in image.pointers
                and is_convention(image.word(at + 40) & 0xFFFFFFFF)
            )
            name = image.string(image.pointers.get(at + 8)) if is_method else ""
            if name.isidentifier() and image.word(at + 16) == len(name.encode()) + 1:
                yield from ((function, name) for function in (entry, *self._body(entry)))

    def _body(self, entry: int) -> list[int]:
        """A short entry point only hands the real function to code that all methods share."""
        code = self._functions.around(entry)
        if not code or len(code) > LARGEST_TRAMPOLINE:
            return []
        passed = [target for target in self._loaded_by(code) if target in self._functions.starts]
        return passed if len(passed) == 1 else []

    def _loaded_by(self, code: range) -> set[int]:
        return {target for _, target in self._image.references(LOAD_ADDRESS, code)}

    def _described(self, at: int) -> str | None:
        """A FunctionDescription: a name, two lists of parameters, a class and two counts."""
        image = self._image
        if not (name := self._identifier(at)):
            return None
        positional, keywords = image.word(at + 24), image.word(at + 40)
        is_description = (
            max(positional, keywords) < MOST_PARAMETERS
            and image.pointers.keys().isdisjoint([at + 24, at + 40, at + 64, at + 72])
            and max(image.word(at + 64), image.word(at + 72)) <= positional
            and (positional or keywords)
            and (not positional or self._identifier(image.pointers.get(at + 16, 0)))
            and (not keywords or self._identifier(image.pointers.get(at + 32, 0)))
        )
        if not is_description:
            return None
        if at + 48 not in image.pointers:
            return None if image.word(at + 48) else name
        owner = self._identifier(at + 48)
        return owner and f"{owner}.{name}"

    def _identifier(self, at: int) -> str | None:
        start, length = self._image.pointers.get(at), self._image.word(at + 8)
        if not start or length > LONGEST_NAME:
            return None
        text = self._image.read(start, length).decode(errors="replace")
        return text if text.isidentifier() else None
