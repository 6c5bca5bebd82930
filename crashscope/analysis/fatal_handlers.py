"""Finds the fatal-error handlers on a stack: functions that end the program for their caller.

`qFatal`, `Py_FatalError` and a program's own `die` are such functions. They count as part of the
runtime, so that the caller is blamed and names the bug.
"""

import itertools
import re

from crashscope.analysis.frame import Frame, Frames
from crashscope.analysis.names import bare_name, label
from crashscope.tables.libraries import LIBRARIES

_KNOWN_HANDLERS = "|".join(
    library.fatal_handlers for library in LIBRARIES if library.fatal_handlers
)
# What any program calls such a function: `die`, `log_fatal`, `FatalError`, `my_assert_failed`.
_SOUNDS_FATAL = (
    r"(?:(?:^|[_:])(?:abort|fatal|panic|die|throw|fail|error)|Abort|Fatal|Panic)"
    r"(?i:_?(?:error|message|msg|handler|impl|internal))?[fv]?$"
    r"|(?i:(?:assert|assertion|check)_?fail(?:ed|ure)?)$"
)
_RAISES = r"abort$|raise$|gsignal$"
# No logger is known to go deeper on its way to `abort`.
_MOST_HANDLER_FRAMES = 10


def is_known_fatal_handler(frame: Frame) -> bool:
    return bool(frame.function and re.match(_KNOWN_HANDLERS, bare_name(frame.function)))


def _count_handler_frames(own: Frames, was_raised: bool) -> int:
    """How many of these frames, which start with the program's innermost, are in handlers."""
    count = 0
    for index, frame in enumerate(own):
        # Whatever a handler calls in its own module is a part of it, whether named or not.
        inner = own[count:index]
        is_next = all(f.module == frame.module or f.owner == "runtime" for f in inner)
        if (was_raised or not inner) and is_next and is_known_fatal_handler(frame):
            count = index + 1
        elif was_raised and not inner and index + 1 < len(own) and frame.function:
            has_caller = own[index + 1].owner == "program"
            count += bool(has_caller and re.search(_SOUNDS_FATAL, bare_name(frame.function)))
    return count


def with_fatal_handlers(frames: Frames) -> Frames:
    """The same stack of a thread, in which the handlers belong to the runtime."""
    start = next((n for n, frame in enumerate(frames) if frame.owner != "runtime"), 0)
    if not frames or frames[0].found_by != "context" or frames[start].owner != "program":
        return frames
    was_raised = bool(start and re.match(_RAISES, label(frames[start - 1])))
    # A handler ends in `abort`, or in a trap of its own. If it is inside any other function of a
    # runtime, it has crashed, and is to blame itself.
    if start and not was_raised:
        return frames
    native = itertools.takewhile(
        lambda frame: frame.module and frame.owner != "interpreter",
        frames[start : start + _MOST_HANDLER_FRAMES],
    )
    end = start + _count_handler_frames(tuple(native), was_raised)
    handlers = (frame._replace(owner="runtime") for frame in frames[start:end])
    return (*frames[:start], *handlers, *frames[end:])
