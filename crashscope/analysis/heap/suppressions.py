"""Suppressions: LeakSanitizer's lines `leak:PATTERN`, and valgrind's entries between braces."""

from collections.abc import Callable, Iterable, Sequence

from crashscope.analysis.heap.stack_patterns import StackPattern, read_entry
from crashscope.analysis.model import Frame, Frames
from crashscope.errors import CrashscopeError

Pattern = str | StackPattern


def _leak_pattern(line: str) -> str:
    kind, _, pattern = map(str.strip, line.partition(":"))
    return pattern if kind == "leak" else ""


def parse(text: str, name: str) -> list[Pattern]:
    """The patterns in a file's text. valgrind's entries for anything but leaks are passed over."""
    patterns: list[Pattern] = []
    numbered = enumerate(map(str.strip, text.splitlines()), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("#"))
    for number, line in lines:
        try:
            if line == "{":
                patterns += read_entry(each for _, each in lines)
            elif pattern := _leak_pattern(line):
                patterns.append(pattern)
            else:
                raise ValueError("a suppression has the form leak:PATTERN, or is one of valgrind's")
        except ValueError as error:
            raise CrashscopeError(f"{name}, line {number}: {error}") from None
    return patterns


def built_in(lines: Iterable[str]) -> list[Pattern]:
    """The patterns among the lines that a program has for LeakSanitizer."""
    return list(filter(None, map(_leak_pattern, lines)))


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
    def __init__(self, patterns: Sequence[Pattern], module_path: Callable[[Frame], str]) -> None:
        self._patterns = [each for each in patterns if isinstance(each, str)]
        self._stack_patterns = [each for each in patterns if isinstance(each, StackPattern)]
        self._module_path = module_path
        self._verdicts: dict[str, bool] = {}

    def _match_name(self, name: str) -> bool:
        if name not in self._verdicts:
            self._verdicts[name] = any(matches(pattern, name) for pattern in self._patterns)
        return self._verdicts[name]

    def match_stack(self, frames: Frames) -> bool:
        """Whether a pattern matches the function, source file or module of any frame, or one of
        valgrind's the top of the stack.
        """
        if any(each.matches(frames, self._module_path) for each in self._stack_patterns):
            return True
        return bool(self._patterns) and any(
            name and self._match_name(name)
            for frame in frames
            for name in (frame.function, frame.file, self._module_path(frame))
        )
