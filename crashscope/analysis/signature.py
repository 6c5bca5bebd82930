"""A name for a bug that is the same in every dump of it.

It is made of what outlasts a run, a machine and a build: the kind of cause, and the names of the
program's own innermost functions and their modules. It holds no address, line or folder, and no
frame of the C library or the interpreter, whose names depend on the CPU and on installed symbols.
A function without a name stands as its offset, which holds for one build.
"""

import re
import zlib
from collections.abc import Iterable, Sequence

from crashscope.analysis.model import (
    Cause,
    Diagnosis,
    Finding,
    FindingKind,
    Frame,
    Frames,
    Identity,
)
from crashscope.analysis.names import bare_name, basename, label
from crashscope.analysis.ownership import is_program_code
from crashscope.analysis.stacks import recursion
from crashscope.dump.model import Dump

_DEPTH = 5
_NAMED_IN_TITLE = 3
# Which of these one stray pointer turns into depends on the layout of memory in that run.
_STRAY_POINTER: set[Cause] = {
    "wild-pointer",
    "truncated-pointer",
    "use-after-free",
    "write-to-readonly",
}
# Versions, the tag of an extension, and the hash that auditwheel adds.
_MODULE_SUFFIX = re.compile(
    r"(?:-[0-9a-f]{8,16})*(?:[-_.]v?\d+(?:\.\d+)+)?"
    r"(?:\.(?:cpython-[\w-]+|cp\d+[\w-]*|abi3))?(?:\.so[.\d]*|\.pyd|\.dll|\.exe)?$"
)
_NUMBERED = r"(?<=#)\d+|(?<=\$_)\d+|(?<=^__pyx_p[fw]_)\d+|(?<=[_a-z])\d+(?=[a-z_])"


def _key(frame: Frame) -> str:
    if frame.language == "python":
        # Names are qualified only from Python 3.11.
        return f"{basename(frame.file or '')}:{(frame.function or '').rpartition('.')[2]}"
    module = _MODULE_SUFFIX.sub("", frame.module or "", count=1)
    if not frame.function:
        return f"{module}+{frame.offset}"
    name = bare_name(frame.function)
    # Cython and C++ compilers number functions in the order in which they meet them.
    if name.startswith("__pyx_") or "#" in name or "$" in name:
        name = re.sub(_NUMBERED, "", name)
    return f"{module}:{name}"


def _telling(frames: Frames) -> list[Frame]:
    """The program's native code up to the Python that called it, else that Python function."""
    found = [frame for frame in frames if frame.found_by != "scan"]
    own = list(filter(is_program_code, found))
    if not own:
        placed = [frame for frame in found if frame.module or frame.language == "python"]
        return [frame for frame in placed if frame.owner != "runtime"] or placed
    if own[0].language == "python":
        # The standard library's functions tell apart the crashes of one function of the user's.
        return [frame for frame in found[: found.index(own[0]) + 1] if frame.language == "python"]
    python = next((n for n, frame in enumerate(own) if frame.language == "python"), len(own))
    return own[:python]


def _distinct(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(keys))


def _cycle(cause: Cause | FindingKind | None, frames: Frames) -> list[Frame]:
    """A stack may end in any function of the recursion, or in any that those call."""
    cycle = recursion(frames) if cause == "stack-overflow" else ()
    return sorted(list(filter(is_program_code, cycle)) or cycle, key=_key)


def _detail(dump: Dump, diagnosis: Diagnosis | None) -> str:
    """Tells apart bugs that have one stack. Messages with values in them would not do."""
    if diagnosis and diagnosis.cause == "uncaught-exception" and dump.exception:
        return dump.exception.type
    return diagnosis.summary if diagnosis and diagnosis.cause == "assertion" else ""


def identify(
    dump: Dump, diagnosis: Diagnosis | None, frames: Frames, findings: Sequence[Finding]
) -> Identity:
    """`frames` are those of the thread that the report is about."""
    cause: Cause | FindingKind | None = diagnosis.cause if diagnosis else None
    if findings and not diagnosis:
        worst = findings[0]
        cause, frames = worst.kind, worst.misused or worst.allocated
    elif dump.signal and cause == "sent-signal" and dump.signal.sender != dump.process.pid:
        frames = ()  # where an outsider's signal finds the thread is chance
    telling = _cycle(cause, frames) or _telling(frames)
    kind = "stray-pointer" if cause in _STRAY_POINTER else cause or ""
    keys = _distinct(map(_key, telling))[:_DEPTH] or [basename(dump.process.program)]
    text = "\n".join([kind, _detail(dump, diagnosis), *keys]).encode(errors="replace")
    names = " < ".join(_distinct(map(label, telling))[:_NAMED_IN_TITLE])
    # Two checksums give 64 bits without the 3 ms that it takes to import hashlib.
    signature = f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"
    return Identity(signature, cause, (cause or "no crash") + (names and f" in {names}"))
