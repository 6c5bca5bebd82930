"""Looks frames and modules up in the table of libraries, and finds the messengers on a stack.

A messenger is a function that ends the program on its caller's behalf, as a logger's fatal path
does. It counts as part of the runtime, so that the caller is blamed and names the bug.
"""

import itertools
import re

from crashscope.analysis.frame import Frame, Frames
from crashscope.analysis.names import bare_name, label
from crashscope.tables.libraries import LIBRARIES, Library

MESSENGERS = "|".join(library.messengers for library in LIBRARIES if library.messengers)
CARRIERS = "|".join(library.carriers for library in LIBRARIES if library.carriers)
# What any program calls such a function: `die`, `log_fatal`, `FatalError`, `my_assert_failed`.
_SOUNDS_FATAL = (
    r"(?:(?:^|[_:])(?:abort|fatal|panic|die|throw|fail|error)|Abort|Fatal|Panic)"
    r"(?i:_?(?:error|message|msg|handler|impl|internal))?[fv]?$"
    r"|(?i:(?:assert|assertion|check)_?fail(?:ed|ure)?)$"
)
_RAISES = r"abort$|raise$|gsignal$"
# No logger is known to go deeper on its way to `abort`.
_MOST_MESSENGERS = 10


def library_of(module: str | None) -> Library | None:
    known = (library for library in LIBRARIES if library.modules)
    return next((library for library in known if re.match(library.modules, module or "")), None)


def is_known_messenger(frame: Frame) -> bool:
    return bool(frame.function and re.match(MESSENGERS, bare_name(frame.function)))


def _count_messengers(own: Frames, was_raised: bool) -> int:
    """How many of these frames, which start with the program's innermost, are messengers."""
    count = 0
    for index, frame in enumerate(own):
        # Whatever a messenger calls in its own module is a part of it, whether named or not.
        inner = own[count:index]
        is_next = all(f.module == frame.module or f.owner == "runtime" for f in inner)
        if (was_raised or not inner) and is_next and is_known_messenger(frame):
            count = index + 1
        elif was_raised and not inner and index + 1 < len(own) and frame.function:
            has_caller = own[index + 1].owner == "program"
            count += bool(has_caller and re.search(_SOUNDS_FATAL, bare_name(frame.function)))
    return count


def with_messengers(frames: Frames) -> Frames:
    """The same stack of a thread, in which the messengers belong to the runtime."""
    start = next((n for n, frame in enumerate(frames) if frame.owner != "runtime"), 0)
    if not frames or frames[0].found_by != "context" or frames[start].owner != "program":
        return frames
    was_raised = bool(start and re.match(_RAISES, label(frames[start - 1])))
    # A fault inside a logger is no message, so only a trap in the messenger itself counts too.
    if start and not was_raised:
        return frames
    native = itertools.takewhile(
        lambda frame: frame.module and frame.owner != "interpreter",
        frames[start : start + _MOST_MESSENGERS],
    )
    end = start + _count_messengers(tuple(native), was_raised)
    messengers = (frame._replace(owner="runtime") for frame in frames[start:end])
    return (*frames[:start], *messengers, *frames[end:])
