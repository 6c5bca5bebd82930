"""Suppressions, in LeakSanitizer's format: a line `leak:PATTERN` for each."""

from collections.abc import Callable, Sequence

from crashscope.analysis.model import Frame, Frames
from crashscope.errors import CrashscopeError


def parse(text: str, name: str) -> list[str]:
    """The patterns in a file's text."""
    patterns = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        kind, _, pattern = map(str.strip, line.partition(":"))
        if kind != "leak" or not pattern:
            raise CrashscopeError(f"{name}, line {number}: a suppression has the form leak:PATTERN")
        patterns.append(pattern)
    return patterns


def matches(pattern: str, name: str) -> bool:
    """A pattern may match anywhere in the name, unless `^` or `$` ties it to an end.

    `*` stands for any text.
    """
    start = "" if pattern.startswith("^") else "*"
    end = "" if pattern.endswith("$") else "*"
    first, *parts = (start + pattern.removeprefix("^").removesuffix("$") + end).split("*")
    if not parts:
        return name == first
    position = len(first) if name.startswith(first) else -1
    for part in parts[:-1]:
        if position < 0 or (position := name.find(part, position)) < 0:
            return False
        position += len(part)
    return position >= 0 and name[position:].endswith(parts[-1])


class Suppressions:
    def __init__(self, patterns: Sequence[str], module_path: Callable[[Frame], str]) -> None:
        self._patterns, self._module_path = patterns, module_path
        self._verdicts: dict[str, bool] = {}

    def _match_name(self, name: str) -> bool:
        if name not in self._verdicts:
            self._verdicts[name] = any(matches(pattern, name) for pattern in self._patterns)
        return self._verdicts[name]

    def match_stack(self, frames: Frames) -> bool:
        """Whether a pattern matches the function, source file or module of any frame."""
        return bool(self._patterns) and any(
            name and self._match_name(name)
            for frame in frames
            for name in (frame.function, frame.file, self._module_path(frame))
        )
