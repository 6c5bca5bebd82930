"""Finds the reason that code gave as it ended the program.

The message went to standard error, and may hold the program's data. But its constant text is in the
binary, and the code loads it just before it calls the function that prints it and aborts.
"""

import itertools
import re
from collections.abc import Callable, Sequence

from crashscope.analysis.fatal_handlers import is_known_fatal_handler
from crashscope.analysis.frame import Frame, Frames
from crashscope.analysis.ownership import library_frames

# The texts that are loaded for the call at a frame, and whether that call can never return.
TextsAt = Callable[[Frame], tuple[Sequence[str], bool]]

_CONVERSION = r"%[-+ #0]*[\d.*]*(?:hh?|ll?|[zjtLw])?[diouxXeEfgGcspU]|\{[\w:.]*\}"
_SOURCE_FILE = r"\S+\.(?:c|cc|cpp|cxx|h|hpp|inc|f|f90)$"
_SIGNATURE = r"[\w:<>,*& ~]+\(.*\)(?: const)?(?: \[with .*)?$"
# Nameless fatal-error handlers may stand between the reason and `abort`. Rust has the most.
_MOST_CALLERS = 8
_LONGEST_REASON = 200


def callers_of_fatal_handler(frames: Frames) -> Frames:
    """The stack from the frame that gave up, without those that carried out its decision."""
    signalling = itertools.takewhile(lambda frame: frame.owner == "runtime", frames)
    known = (
        n + 1 for n, frame in enumerate(library_frames(frames)) if is_known_fatal_handler(frame)
    )
    return frames[max([len(list(signalling)), *known]) :]


def _message(texts: Sequence[str]) -> str:
    """Joins the texts that are parts of a message, and marks what would stand between them."""
    parts = [" ".join(re.sub(_CONVERSION, "[...]", text).split()) for text in texts]
    parts = [
        part
        for part in dict.fromkeys(parts)
        if part.isprintable() and "\N{REPLACEMENT CHARACTER}" not in part
        if not re.match(_SOURCE_FILE, part) and not re.match(_SIGNATURE, part)
        # A single word is more often the name of a function or a category.
        if re.search(r"[A-Za-z]{2}", part) and (" " in part or ".rs:" in part)
    ]
    text = " [...] ".join(parts).replace("`", "'")
    return text if len(text) <= _LONGEST_REASON else text[:_LONGEST_REASON] + "[...]"


def find_reason(frames: Frames, texts_at: TextsAt) -> str:
    """Empty if the text was computed, or is loaded farther away."""
    callers = itertools.takewhile(lambda frame: frame.module, callers_of_fatal_handler(frames))
    calls = {frame.address: frame for frame in callers}.values()
    for index, frame in enumerate(itertools.islice(calls, _MOST_CALLERS)):
        texts, never_returns = texts_at(frame)
        # The text is a reason only if the function that it goes to does nothing but abort.
        if index and not never_returns:
            break
        if message := _message(texts):
            return message
    return ""
