"""The leak entries of valgrind's suppression files, which match a stack from its innermost frame.

They name C++ functions by their mangled names, which a frame does not keep. So a name is demangled,
and overloads are not told apart.
"""

import functools
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from crashscope.analysis.model import Frame, Frames
from crashscope.analysis.names import bare_name, basename, public_name
from crashscope.symbols.demangle import demangle

_ANY_FRAMES = "..."
# valgrind's stacks begin in its own allocator, and ours with the caller of that.
_ALLOCATOR_FUNCTIONS = (
    *("malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "valloc"),
    *("aligned_alloc", "operator new", "operator new[]"),
)
_ALLOCATOR_MODULE = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"


def _glob(pattern: str, name: str | None) -> bool:
    return fnmatchcase(name or "???", pattern.replace("[", "[[]"))


@functools.lru_cache(maxsize=4096)
def _readable(pattern: str) -> str:
    """A pattern for a function's bare name. A mangled one with wildcards keeps its identifiers."""
    pattern = pattern.partition("@")[0]
    if not pattern.startswith("_Z"):
        return pattern
    if pattern.startswith(("_Znw", "_Zna")):
        return "operator new" + "[]" * pattern.startswith("_Zna")
    if (whole := demangle(pattern)) != pattern and not re.search(r"[*?]", pattern):
        return bare_name(whole)
    names = ["std::"] * bool(re.match(r"_ZN?K?S[tsa]", pattern))
    rest = pattern
    while found := re.search(r"(\d{1,4})([A-Za-z_]\w*)", rest):
        names.append(found[2][: int(found[1])])
        rest = rest[found.start(2) + len(names[-1]) :]
        if rest.startswith(("E", "I")):  # parameters or template arguments follow
            break
    return "*".join(["", *names, ""]) if names else pattern


def _is_allocator(step: str) -> bool:
    kind, _, pattern = step.partition(":")
    if kind == "fun":
        return any(_glob(_readable(pattern), name) for name in _ALLOCATOR_FUNCTIONS)
    return kind == "obj" and ("vgpreload" in pattern or _glob(pattern, _ALLOCATOR_MODULE))


def _is_frame(step: str, frame: Frame, module_path: Callable[[Frame], str]) -> bool:
    kind, _, pattern = step.partition(":")
    if kind == "obj":
        return _glob(pattern, module_path(frame))
    if kind == "src":
        file, _, line = pattern.partition(":")
        return _glob(file, basename(frame.file or "")) and line in ("", str(frame.line))
    if pattern == "(below main)":
        return frame.owner == "runtime"
    name = bare_name(frame.function or "")
    aliases = (public_name(name), public_name(name).lstrip("_")) if frame.owner == "runtime" else ()
    return any(_glob(_readable(pattern), each) for each in (name, *aliases))


class StackPattern(NamedTuple):
    steps: tuple[str, ...]  # as in the file: "fun:malloc", "obj:*/libz.so*", "src:a.c:3" or "..."

    def matches(self, frames: Frames, module_path: Callable[[Frame], str]) -> bool:
        native = [frame for frame in frames if frame.language == "native"]
        places = {-1}  # of the next frame, for each way to match the steps so far
        for step in self.steps:
            if step == _ANY_FRAMES:
                places = set(range(min(places), len(native) + 1))
                continue
            places = {
                place + 1
                for place in places
                if (
                    _is_allocator(step)
                    if place < 0
                    else place < len(native) and _is_frame(step, native[place], module_path)
                )
            }
            if not places:
                return False
        return True


def read_entry(lines: Iterator[str]) -> list[StackPattern]:
    """Reads up to the closing brace. The result is empty unless the entry is for lost memory."""
    body = []
    while (line := next(lines, None)) != "}":
        if line in (None, "{"):
            raise ValueError("this suppression has no closing brace")
        body.append(str(line))
    if len(body) < 3 or ":" not in body[1]:
        raise ValueError("a suppression of valgrind's has a name, a tool and kind, and frames")
    tools, _, kind = body[1].partition(":")
    if "Memcheck" not in tools.split(",") or kind != "Leak":
        return []
    steps, kinds = body[2:], "all"
    if steps[0].startswith("match-leak-kinds:"):
        kinds = steps.pop(0).partition(":")[2]
    for step in steps or [""]:
        if step != _ANY_FRAMES and not step.startswith(("fun:", "obj:", "src:")):
            raise ValueError(f"a frame is `...`, or starts with fun:, obj: or src:, not {step!r}")
    return [StackPattern(tuple(steps))] if re.search("all|definite", kinds) else []
