"""Chooses the site of an allocation: the line of its stack that the user would look at."""

import re

from crashscope.analysis.model import Frame, Frames, FramesOf
from crashscope.analysis.names import bare_name, basename
from crashscope.analysis.ownership import is_program_code
from crashscope.dump.model import Dump
from crashscope.symbols.files.installed_code import is_installed

# A program's own wrapper of the allocator, such as `xmalloc`. All of its allocations pass through
# there, so the caller is the site.
_WRAPPER = re.compile(
    r"(?:[a-z0-9]+_+|\w+::)?(?:x|safe_?|checked_?)?"
    r"(?:[mcz]alloc[z0]?|realloc(?:array)?|(?:strn?|mem)dupz?|memalign)(?:_or_die)?"
    r"|.*operator new(?:\[\])?|.*::allocate",
    re.I,
)
_SYSTEM_LIBRARY = re.compile(r"^(?:/usr)?/lib(?:32|64)?/")
UNKNOWN = Frame("native", "unknown", None, None, None)

LineKey = tuple[object, ...]


def line_key(frame: Frame | None) -> LineKey:
    """A key that is equal for all frames of one source line, whichever call or inlined copy they
    are.
    """
    if frame is None:
        return ()
    return (frame.file, frame.line) if frame.line else (frame.module, frame.offset, frame.function)


class Sites:
    def __init__(self, dump: Dump, frames_of: FramesOf) -> None:
        self.frames_of = frames_of
        self._paths = {basename(module.path): module.path for module in dump.modules}

    def module_path(self, frame: Frame) -> str:
        return self._paths.get(frame.module or "", "")

    def _is_users(self, frame: Frame) -> bool:
        """Whether the user wrote this code and can change it.

        Native code must have source lines.
        """
        if frame.language == "python":
            return not is_installed(frame.file or "")
        path = self.module_path(frame)
        return bool(frame.line) and not is_installed(path) and not _SYSTEM_LIBRARY.match(path)

    def callers(self, frames: Frames) -> list[Frame]:
        """The frames of the program and its packages, without wrappers of the allocator."""
        return [
            frame
            for frame in filter(is_program_code, frames)
            if not _WRAPPER.fullmatch(bare_name(frame.function or ""))
        ]

    def site(self, frames: Frames) -> Frame:
        """The user's innermost line.

        Failing that it is a package's, and then the best frame left.
        """
        callers = self.callers(frames)
        ranked = (
            filter(self._is_users, callers),
            callers,
            (frame for frame in frames if frame.language == "python"),
            (frame for frame in frames if frame.owner != "runtime"),
            frames,
        )
        return next((frame for candidates in ranked for frame in candidates), UNKNOWN)

    def leak_key(self, frames: Frames) -> LineKey:
        """Groups the stacks of one leak.

        The site alone would not do, because one line of the user's code may reach several leaks
        inside a library.
        """
        first = next(filter(is_program_code, frames), None)
        caller = next(iter(self.callers(frames)), None)
        return line_key(first), line_key(caller), line_key(self.site(frames))
