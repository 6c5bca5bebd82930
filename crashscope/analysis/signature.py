"""Computes the signature: a hash that is the same in every dump of one bug.

It is made only of what outlasts a run, a machine and a build: the cause, and the names of the
program's innermost functions and of their modules. It holds no address, line or folder. Nor does it
hold frames of the C library or the interpreter, whose names depend on the CPU and on the installed
symbols. A function without a name is represented by its offset, which holds for one build only.

Users keep signatures in their trackers, so a change to what is hashed regroups their bugs.
"""

import re
import zlib
from collections.abc import Iterable, Sequence

from crashscope.analysis.model import (
    Bug,
    Cause,
    Diagnosis,
    Finding,
    FindingKind,
    Frame,
    Frames,
)
from crashscope.analysis.names import bare_name, basename, label
from crashscope.analysis.ownership import is_program_code
from crashscope.analysis.stacks import recursion
from crashscope.dump.model import CELL_PREFIX, Dump

# With fewer functions, different bugs in a shared helper would merge. With more, one bug would
# split by its distant callers.
_DEPTH = 5
_NAMED_IN_TITLE = 3
# One bad pointer may show as any of these, depending on the layout of memory in that run. They
# therefore count as one cause.
_LAYOUT_DEPENDENT: set[Cause] = {
    "wild-pointer",
    "truncated-pointer",
    "use-after-free",
    "write-to-readonly",
}
# What varies in a module's file name between builds: the hash that auditwheel adds, versions, and
# the tag of a Python extension.
_MODULE_SUFFIX = re.compile(
    r"(?:-[0-9a-f]{8,16})*(?:[-_.]v?\d+(?:\.\d+)+)?"
    r"(?:\.(?:cpython-[\w-]+|cp\d+[\w-]*|abi3))?(?:\.so[.\d]*|\.pyd|\.dll|\.exe)?$"
)
# The counters in the names of lambdas and of Cython's functions.
_NUMBERED = r"(?<=#)\d+|(?<=\$_)\d+|(?<=^__pyx_p[fw]_)\d+|(?<=[_a-z])\d+(?=[a-z_])"


def _key(frame: Frame) -> str:
    if frame.language == "python":
        # A cell gets a new number whenever it is run. Names are qualified only from Python 3.11.
        file = "cell" if (frame.file or "").startswith(CELL_PREFIX) else basename(frame.file or "")
        return f"{file}:{(frame.function or '').rpartition('.')[2]}"
    if frame.name_origin == "generated":
        return frame.function or ""
    module = _MODULE_SUFFIX.sub("", frame.module or "", count=1)
    if not frame.function:
        return f"{module}+{frame.offset}"
    name = bare_name(frame.function)
    # Compilers number these in the order in which they meet them, so any edit may renumber them.
    if name.startswith("__pyx_") or "#" in name or "$" in name:
        name = re.sub(_NUMBERED, "", name)
    return f"{module}:{name}"


def _significant_frames(frames: Frames) -> list[Frame]:
    """The frames that identify a bug.

    These are the program's native frames up to the Python code that called them, because any script
    may call a faulty extension. If there are none, the innermost Python function counts. Frames
    that were guessed by scanning the stack differ between runs, and never count.
    """
    found = [frame for frame in frames if frame.found_by != "scan"]
    own = list(filter(is_program_code, found))
    if not own:
        placed = [frame for frame in found if frame.module or frame.language == "python"]
        return [frame for frame in placed if frame.owner != "runtime"] or placed
    if own[0].language == "python":
        # One function of the user's may crash in several ways, which the standard library's
        # functions that it called tell apart.
        return [frame for frame in found[: found.index(own[0]) + 1] if frame.language == "python"]
    # Whether a compiler's dispatcher has compiled the function on this call is chance.
    if own[0].name_origin == "generated":
        return [frame for frame in own if frame.name_origin == "generated"]
    python = next((n for n, frame in enumerate(own) if frame.language == "python"), len(own))
    return own[:python]


def _distinct(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(keys))


def _cycle(cause: Cause | FindingKind | None, frames: Frames) -> list[Frame]:
    """The functions of an endless recursion, in a fixed order.

    Where in the cycle the stack runs out is chance, so the innermost frames would not do.
    """
    cycle = recursion(frames) if cause == "stack-overflow" else ()
    return sorted(list(filter(is_program_code, cycle)) or cycle, key=_key)


def _detail(dump: Dump, diagnosis: Diagnosis | None) -> str:
    """Tells apart bugs that share a stack.

    Only constant text will do, since a message with values in it differs from run to run.
    """
    if diagnosis and diagnosis.cause == "uncaught-exception" and dump.exception:
        return dump.exception.type
    return diagnosis.summary if diagnosis and diagnosis.cause == "assertion" else ""


def identify_bug(
    dump: Dump, diagnosis: Diagnosis | None, frames: Frames, findings: Sequence[Finding]
) -> Bug:
    """Computes the signature and a title. `frames` are those of the report's first thread."""
    cause: Cause | FindingKind | None = diagnosis.cause if diagnosis else None
    if findings and not diagnosis:
        worst = findings[0]
        cause, frames = worst.kind, worst.misused or worst.allocated
    elif dump.signal and cause == "sent-signal" and dump.signal.sender != dump.process.pid:
        frames = ()  # another process's signal finds the thread at a random place
    significant = _cycle(cause, frames) or _significant_frames(frames)
    kind = "stray-pointer" if cause in _LAYOUT_DEPENDENT else cause or ""
    keys = _distinct(map(_key, significant))[:_DEPTH] or [basename(dump.process.program)]
    text = "\n".join([kind, _detail(dump, diagnosis), *keys]).encode(errors="replace")
    names = " < ".join(_distinct(map(label, significant))[:_NAMED_IN_TITLE])
    # Two checksums give 64 bits without the 3 ms that it takes to import hashlib.
    signature = f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"
    return Bug(signature, cause, (cause or "no crash") + (names and f" in {names}"))
