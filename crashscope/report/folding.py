"""Chooses which frames and threads a reader sees, for every format.

The program's own frames are shown. Those of runtimes, the interpreter and binding code are folded
into one line, except for the few that say what that code was doing.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from crashscope.analysis.model import Frame, Frames, Thread
from crashscope.analysis.names import basename, label, short_module
from crashscope.analysis.ownership import (
    PYTHON_ALLOCATOR,
    first_program_frame,
    first_python_frame,
    is_binding_code,
    is_interpreter_core,
    is_libffi,
    library_frames,
    python_author,
)
from crashscope.analysis.wording import count, first_few

# These only deliver the signal, so the innermost frame says nothing when they are on the stack.
_SIGNALLING = ("raise", "gsignal", "abort", "pthread_kill", "__pthread_kill")
# A large object goes on from Python's allocator to the raw one.
_ALLOCATING = f"{PYTHON_ALLOCATOR}|_?PyMem_Raw"
_INNERMOST_SHOWN = 3
_PLACES_NAMED = 3
# Of a long run of frames, these many are shown at its inner end and at its outer end.
_ENDS_OF_OTHERS_PYTHON = (2, 1)
_ENDS_OF_NATIVE = (12, 3)
# A fold must hide at least this many of a run, to be worth its own line.
_LEAST_FOLDED = 3


class Fold(NamedTuple):
    """A row that stands for hidden frames, for repeats of those above, or for frames not dumped."""

    kind: Literal["hidden", "run", "recursion", "omitted"]
    text: str
    frames: Frames = ()  # the hidden ones


Row = Frame | Fold


def _is_support_code(frame: Frame) -> bool:
    """Whether a frame only carries calls to or from the program's own code."""
    if frame.language == "python":
        return (frame.file or "").startswith(("<frozen importlib", "<frozen runpy"))
    return frame.owner != "program" or is_binding_code(frame)


def _with_start_up_code_marked(frames: Frames) -> Frames:
    """In a stripped program, `_start` has no name and would pass for the program's own code."""
    start = next((n for n, f in enumerate(frames) if n and label(f) == "__libc_start_main"), None)
    if start is None or not first_program_frame(frames[:start]):
        return frames
    return (*frames[:start], *(frame._replace(owner="runtime") for frame in frames[start:]))


def _routine_frames(frames: Frames, is_waiting: bool) -> int:
    """How many of the innermost frames are the same in every stack of this kind.

    That is so of the way from a line of Python to the system call in which it waits. In a stack
    that was recorded for an allocation, it is so of ctypes and cffi, and of Python's allocator.
    """
    top = library_frames(frames)
    is_recorded = bool(top) and top[0].found_by != "context"
    if is_waiting or (is_recorded and is_libffi(top[0])):
        return len(top) if top != frames and frames[len(top)].language == "python" else 0
    inner = itertools.takewhile(lambda frame: re.match(_ALLOCATING, label(frame)), top)
    return len(list(inner)) if is_recorded else 0


def _shown(frames: Frames) -> set[int]:
    """The indexes of the frames that are not folded."""
    first = first_program_frame(frames)
    shown = {n for n, frame in enumerate(frames) if frame is first or not _is_support_code(frame)}
    # Of a runtime's frames, the one that the program called says what they are all doing.
    shown |= {
        index
        for index, (frame, caller) in enumerate(itertools.pairwise(frames))
        if frame.owner == "runtime" and not frame.inlined
        if caller.owner == "program" or is_libffi(caller)
    }
    top = library_frames(frames)
    if top and top[-1].owner == "runtime" and len(top) < len(frames):
        shown.add(len(top) - 1)
    # If the loop that runs Python code crashed, its native frame comes after the Python frames.
    if frames and frames[0].language == "python":
        shown.update([n for n, frame in enumerate(frames) if frame.found_by == "context"][-1:])
    # The function that the interpreter called shows what it asked of the C library.
    inside = [index for index, frame in enumerate(top) if frame.owner == "interpreter"]
    if inside and inside[0]:
        shown.add(inside[0] - 1)
    # The innermost frame is shown, unless it only waits or raises the signal.
    is_waiting = top and "futex" in label(top[0])
    if top and not (is_waiting or any(label(frame).startswith(_SIGNALLING) for frame in top)):
        shown.add(0)
    # The interpreter's innermost frames are shown, unless they only lead to `abort` or to libffi.
    called = itertools.takewhile(lambda n: not is_libffi(top[n]), inside)
    working = [index for index in called if "fatal" not in label(top[index]).lower()]
    return shown | set(working[:_INNERMOST_SHOWN])


def _without_long_runs(frames: Frames, shown: set[int]) -> set[int]:
    """Folds the middle of a framework's frames, and of a deep stack of native ones."""
    nearest = first_python_frame(frames)
    own = nearest and python_author(nearest)
    # With none of the user's code on the stack, the framework's frames are all there is to read.
    if own in (None, "other") or any(frame.cycle for frame in frames):
        return shown

    def ends_of_run(index: int) -> tuple[int, int] | None:
        if frames[index].language == "native":
            return _ENDS_OF_NATIVE
        return None if python_author(frames[index]) == own else _ENDS_OF_OTHERS_PYTHON

    kept = set(shown)
    for ends, group in itertools.groupby(sorted(shown), ends_of_run):
        middle = list(group)[ends[0] : -ends[1]] if ends else []
        if len(middle) >= _LEAST_FOLDED:
            kept.difference_update(middle)
    return kept


def _hidden(frames: Frames) -> Fold:
    if all(frame.owner == "runtime" for frame in frames):
        return Fold("hidden", count(len(frames), "runtime frame"), frames)
    if own := [frame for frame in frames if not _is_support_code(frame)]:
        places = dict.fromkeys(short_module(f.module or "") or basename(f.file or "") for f in own)
        named = first_few(places, _PLACES_NAMED)
        return Fold("run", f"{count(len(own), 'frame')} in {named}", frames)
    if any(frame.owner == "program" for frame in frames):
        return Fold("hidden", f"{count(len(frames), 'frame')} of binding code", frames)
    modules = [f.module for f in frames if f.module and f.owner == "interpreter"]
    parts = dict.fromkeys(m.partition(".")[0] for m in modules if not is_interpreter_core(m))
    through = f" ({', '.join(parts)})" if parts else ""
    return Fold("hidden", count(len(frames), "interpreter frame") + through, frames)


def fold(frames: Frames, verbose: bool = False, is_waiting: bool = False) -> list[Row]:
    """The rows of a stack. With `verbose`, only recursion is folded."""
    shown = set(range(len(frames)))
    if not verbose:
        frames = _with_start_up_code_marked(frames)
        skipped = _routine_frames(frames, is_waiting)
        shown = _without_long_runs(frames, {n + skipped for n in _shown(frames[skipped:])})
    for index, frame in enumerate(frames):
        # A recursion must show some frames, even if all of them would be folded otherwise.
        members = range(index + 1 - frame.cycle.length, index + 1) if frame.cycle else ()
        if all(_is_support_code(frames[member]) for member in members):
            shown.update(members)
    # To fold a single frame of a runtime would save no line.
    shown |= {
        index
        for index, frame in enumerate(frames)
        if frame.owner == "runtime" and index + 1 in shown and (not index or index - 1 in shown)
    }
    return list(_rows(frames, shown))


def _rows(frames: Frames, shown: set[int]) -> Iterator[Row]:
    hidden: list[Frame] = []
    for index, frame in enumerate(frames):
        if index not in shown:
            hidden.append(frame)
        # Hidden frames at a cycle's end come after its row, which must follow those that it names.
        ends_run = frame.omitted_after or index + 1 == len(frames)
        if hidden and (index in shown or ends_run):
            yield _hidden(tuple(hidden))
            hidden = []
        if index in shown:
            yield frame
        if frame.cycle:
            length = len(shown.intersection(range(index + 1 - frame.cycle.length, index + 1)))
            these = "the frame above repeats" if length == 1 else f"the last {length} frames repeat"
            yield Fold("recursion", f"{these} {count(frame.cycle.times - 1, 'more time')}")
        if frame.omitted_after:
            yield Fold("omitted", f"{count(frame.omitted_after, 'frame')} left out of the dump")


def group_threads(threads: Sequence[Thread], verbose: bool = False) -> list[list[Thread]]:
    """Groups the threads that have the same stack and state.

    Differences in folded frames count only with `verbose`.
    """
    groups: dict[object, list[Thread]] = {}
    for thread in threads:
        callers = (frame for frame in thread.frames[1:] if verbose or not _is_support_code(frame))
        # A cycle may end at a folded frame, so only its count is compared.
        frames = (frame._replace(cycle=None) for frame in (*thread.frames[:1], *callers))
        repeats = tuple(frame.cycle.times for frame in thread.frames if frame.cycle)
        alike = thread._replace(id=0, name="", frames=tuple(frames))
        groups.setdefault((alike, repeats), []).append(thread)
    return list(groups.values())
