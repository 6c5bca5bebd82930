"""Chooses the site of an allocation: the line of its stack that the user would look at."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from crashscope.analysis.frame import native_top
from crashscope.analysis.heap.authorship import Authorship
from crashscope.analysis.model import Finding, Frame, Frames, FramesOf
from crashscope.analysis.names import bare_name, basename
from crashscope.analysis.ownership import is_libffi, is_program_code
from crashscope.dump.heap import LiveMemory
from crashscope.dump.model import Dump

# A program's own wrapper of the allocator, such as `xmalloc`, `g_try_malloc0_n`, `sqlite3Malloc` or
# `Perl_safesysrealloc`. All of its allocations pass through there, so the caller is the site. The
# name is a project's prefix, qualifiers and an allocator's name; any other word in it, as in
# `grow_table_by_realloc`, makes it a function with a purpose of its own.
_WRAPPER = re.compile(
    r"(?:[a-z0-9]+_+|[a-z]+\d|\w+::)?(?:(?:x|safe|checked|sys|try|mem|raw)_?){0,3}"
    r"(?:[mcz]alloc|realloc(?:array)?|(?:strn?|mem)dup|memalign)(?:z|\d{0,2})(?:_n|_or_die)?"
    r"|.*operator new(?:\[\])?|.*::allocate",
    re.I,
)
_PYTHON_ITSELF = Frame("native", "CPython", None, None, None)
_UNKNOWN = Frame("native", "unknown", None, None, None)

LineKey = tuple[object, ...]


def line_key(frame: Frame | None) -> LineKey:
    """A key that is equal for all frames of one source line, whichever call or inlined copy they
    are.
    """
    if frame is None:
        return ()
    return (frame.file, frame.line) if frame.line else (frame.module, frame.offset, frame.function)


def is_wrapper(frame: Frame) -> bool:
    return bool(_WRAPPER.fullmatch(bare_name(frame.function or "")))


def _is_console_script(frame: Frame) -> bool:
    """The launcher that pip writes for a command. Unlike other generated code, it has a file.

    It becomes a site only for what its imports allocate.
    """
    return frame.author == "generated" and not (frame.file or "").startswith("<")


class Sites:
    def __init__(
        self,
        dump: Dump,
        frames_of: FramesOf = lambda _: (),
        has_source: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """The defaults serve for the stacks of a finished report, which have their frames."""
        self.frames_of = frames_of
        self.authorship = Authorship(dump, self.module_path, is_wrapper, has_source)
        self._paths = {basename(module.path): module.path for module in dump.modules}

    def module_path(self, frame: Frame) -> str:
        return self._paths.get(frame.module or "", "")

    def callers(self, frames: Frames) -> list[Frame]:
        """The frames of the program and its packages, but no wrapper or generated code."""
        own = filter(is_program_code, frames)
        return [frame for frame in own if frame.author != "generated" and not is_wrapper(frame)]

    def site(self, frames: Frames) -> Frame:
        """The user's innermost line.

        Failing that it is the entry package's, then any package's, and then the best frame left.
        """
        callers = self.callers(frames)
        lines = [frame for frame in callers if frame.line or frame.language == "python"]
        ranked = (
            filter(self.authorship.wrote, lines),
            (frame for frame in lines if frame.author == "entry"),
            callers,
            filter(_is_console_script, frames),
            (frame for frame in frames if frame.language == "python"),
            (frame for frame in frames if frame.owner != "runtime"),
            frames,
        )
        return next((frame for candidates in ranked for frame in candidates), _UNKNOWN)

    def profile_site(self, frames: Frames) -> Frame:
        """The site that a stack counts for in the table of live memory.

        What Python allocates with none of the program on the stack counts as one site, or its many
        small ones would fill the table.
        """
        site = self.site(frames)
        is_compiled_text = site.author == "generated" and not _is_console_script(site)
        return _PYTHON_ITSELF if site.owner == "interpreter" or is_compiled_text else site

    def profile_key(self, frames: Frames) -> LineKey:
        return line_key(self.profile_site(frames))

    def by_line(self, records: Sequence[LiveMemory]) -> list[list[LiveMemory]]:
        """Groups the dump's site records by source line, since several may come down to one."""
        groups: defaultdict[LineKey, list[LiveMemory]] = defaultdict(list)
        for live in records:
            groups[self.profile_key(self.frames_of(live.stack))].append(live)
        return list(groups.values())

    def leak_key(self, frames: Frames) -> LineKey:
        """Groups the stacks of one leak.

        The site alone would not do, because one line of the user's code may reach several leaks
        inside a library. And a leak in an extension is one bug whichever line of Python calls it,
        so there the extension's outermost frame stands for the site.
        """
        first = next(filter(is_program_code, frames), None)
        caller, site = next(iter(self.callers(frames)), None), self.site(frames)
        native = native_top(frames)
        if site.language == "python" and not any(map(is_libffi, native)):
            site = next(filter(is_program_code, reversed(native)), site)
        return line_key(first), line_key(caller), line_key(site)

    def finding_key(self, finding: Finding) -> object:
        """Equal for one bug, whatever its addresses and amounts."""
        stacks = finding.allocated, finding.misused
        return finding.kind, finding.is_consequence, *map(self.leak_key, stacks)
