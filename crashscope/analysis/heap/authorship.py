"""Tells whose allocation a stack is: the user's, or that of other people's code.

It decides whether a loss that happens once is something for the user to fix. When in doubt the
answer is the user's, since a leak that is passed over does more harm than one that is shown.
"""

import itertools
import re
from collections.abc import Callable
from functools import cached_property

from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Frame, Frames
from crashscope.analysis.ownership import (
    is_libffi,
    is_managed,
    is_program_code,
    module_owner,
    python_author,
)
from crashscope.dump.model import Dump

_RELATIVE = re.compile(r"\w+/")
_LOADER = re.compile(r"ld[-.]")


def _is_import(frame: Frame) -> bool:
    return (frame.file or "").startswith("<frozen importlib.")


def is_loading(frames: Frames) -> bool:
    """Whether the dynamic loader is running a library's constructors."""
    callers = itertools.dropwhile(lambda frame: not is_program_code(frame), frames)
    return any(_LOADER.match(frame.module or "") for frame in callers)


class Authorship:
    def __init__(
        self,
        dump: Dump,
        module_path: Callable[[Frame], str],
        is_wrapper: Callable[[Frame], bool],
        has_source: Callable[[str], bool],
    ) -> None:
        """`has_source` says whether a source file of this path is on this machine."""
        self._module_path, self._is_wrapper, self._has_source = module_path, is_wrapper, has_source
        self._dump, program = dump, dump.process.program
        self._is_users_program = module_owner(program) == "program" and not is_managed(program)
        self.is_python = dump.python is not None
        # Such a program frees little before it exits, and the user only runs it.
        self.is_system_tool = not self._is_users_program and not self.is_python

    @cached_property
    def _absent_files(self) -> set[str]:
        files = (record.fields for record in self._dump.records if record.name == "file")
        return {fields.get("path", "") for fields in files if "size" not in fields}

    def is_embedded(self, frame: Frame) -> bool:
        """Whether this is Python code that a library carries inside itself, as PySide does.

        Such code has the relative path of a file that does not exist.
        """
        file = frame.file or ""
        return bool(_RELATIVE.match(file)) and file in self._absent_files

    def wrote(self, frame: Frame) -> bool:
        """Whether the user wrote the code of this frame.

        That includes a package that the user has named, and an installed module whose sources are
        here, as after `pip install .`. The entry package is not included, since it may be a host.
        """
        if not is_program_code(frame):
            return False
        file = frame.file or ""
        if frame.language == "python":
            return python_author(frame) == "user" and not self.is_embedded(frame)
        if frame.author == "user" or not is_managed(self._module_path(frame)):
            return True
        return bool(frame.line) and not is_managed(file) and self._has_source(file)

    def is_applications(self, frames: Frames) -> bool:
        """Like `is_users`, but the entry package is the user's where it runs by itself.

        Beside the user's Python code it is only a server or a tool. Its import is left out too, as
        many a library has a command, and loses some memory as it starts.
        """
        python = (frame for frame in frames if frame.language == "python")
        if not any(self.wrote(frame) or _is_import(frame) for frame in python):
            frames = tuple(f._replace(author="user") if f.author == "entry" else f for f in frames)
        return self.is_users(frames)

    def is_users(self, frames: Frames) -> bool:
        """Whether it was for the user's code to release what this stack allocated.

        Native code must release what it gets from a library, and so must Python code that calls one
        through ctypes or cffi. What that library in turn gets from another, or makes while it is
        being loaded, is its own affair. So is all that a package's code allocates for Python.
        """
        native = native_top(frames)
        callers = (frame for frame in frames[len(native) :] if frame.author != "generated")
        python = next(filter(is_program_code, callers), None)
        inner = tuple(itertools.takewhile(lambda frame: not self.wrote(frame), native))
        libraries = {f.module for f in inner if is_program_code(f) and not self._is_wrapper(f)}
        if len(libraries) > 1 or is_loading(inner):
            return False
        if len(inner) < len(native):
            return True
        if libraries and not any(map(is_libffi, native)):
            return False
        return self.wrote(python) if python else self._is_users_program
