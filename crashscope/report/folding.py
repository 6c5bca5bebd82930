"""Chooses what a reader sees of a report, in any format. Every string here is still unescaped."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from crashscope.analysis.allocations import RELEASES
from crashscope.analysis.model import Allocation, Frame, Frames, Report, Thread
from crashscope.analysis.names import cython_name, describe, label, location, public_name, shorten
from crashscope.analysis.ownership import (
    above_program,
    first_program_frame,
    first_python_frame,
    is_interpreter_core,
    is_libffi,
)
from crashscope.analysis.wording import count, size

_SIGNALLING = ("raise", "gsignal", "abort", "pthread_kill", "__pthread_kill")
# What Cython, pybind11, nanobind and PyO3 put between Python and the code that it calls.
_GLUE = r"__Pyx_|pybind11::(?:cpp_function|detail)::|nanobind::detail::|pyo3::impl_::"
_ALLOCATOR = r"_?Py(?:Mem|Object)_|operator |(?:m|c|re)alloc$|free$|ffi_|libffi"
_INNERMOST_SHOWN = 3
_IDS_SHOWN = 4
_FOUND_BY = {"scan": "guessed from the stack", "signal": "interrupted by a signal"}


class Fold(NamedTuple):
    """A line that stands for hidden frames, repeats of those above, or ones the dump lacks."""

    kind: Literal["hidden", "recursion", "omitted"]
    text: str
    frames: Frames = ()  # the hidden ones


Row = Frame | Fold


def headline(report: Report) -> str:
    dump = report.dump
    if report.diagnosis:
        return (f"{dump.signal.title}: " if dump.signal else "") + report.diagnosis.summary
    if dump.kind == "heap":
        return f"Heap report: {count(len(report.findings), 'finding')}"
    return "No crash: the program asked for this dump"


def incompleteness(report: Report) -> str | None:
    if report.complete:
        return None
    if report.dump.records[-1].name == "end":
        return "The dump has lost or gained lines on its way: this is what it says now."
    return "The dump was cut short: this is what its first part says."


def display_name(frame: Frame, verbose: bool = False) -> str:
    if not frame.function:
        return label(frame)
    if verbose or frame.language == "python":
        return frame.function
    return shorten(
        public_name(frame.function) if frame.owner == "runtime" else cython_name(frame.function)
    )


def remarks(frame: Frame, verbose: bool = False) -> list[str]:
    """What a reader must know before trusting a frame."""
    found = ["inlined"] if frame.inlined else []
    if frame.name_origin == "inferred":
        found.append("name inferred")
    if frame.language == "native" and frame.module is None and frame.address is not None:
        found.append("in no module")
    if frame.found_by in _FOUND_BY:
        found.append(_FOUND_BY[frame.found_by])
    elif verbose and frame.found_by and not frame.inlined:
        found.append(f"by {frame.found_by}")
    return found


def _is_plumbing(frame: Frame) -> bool:
    if frame.language == "python":
        return (frame.file or "").startswith(("<frozen importlib", "<frozen runpy"))
    return frame.owner != "program" or bool(re.match(_GLUE, label(frame)))


def _shown(frames: Frames) -> set[int]:
    first = first_program_frame(frames)
    shown = {n for n, frame in enumerate(frames) if frame is first or not _is_plumbing(frame)}
    # Of a runtime's frames, the one that the program called says what they are all doing.
    shown |= {
        index
        for index, (frame, caller) in enumerate(itertools.pairwise(frames))
        if frame.owner == "runtime" and not frame.inlined
        if caller.owner == "program" or is_libffi(caller)
    }
    top = above_program(frames)
    inside = [index for index, frame in enumerate(top) if frame.owner == "interpreter"]
    if inside and inside[0]:
        shown.add(inside[0] - 1)
    is_waiting = top and "futex" in label(top[0])
    if top and not (is_waiting or any(label(frame).startswith(_SIGNALLING) for frame in top)):
        shown.add(0)
    # So does the interpreter's innermost code, unless it only leads to abort() or a foreign call.
    called = itertools.takewhile(lambda n: not is_libffi(top[n]), inside)
    working = [index for index in called if "fatal" not in label(top[index]).lower()]
    return shown | set(working[:_INNERMOST_SHOWN])


def _hidden(frames: Frames) -> Fold:
    if all(frame.owner == "runtime" for frame in frames):
        return Fold("hidden", count(len(frames), "runtime frame"), frames)
    if any(frame.owner == "program" for frame in frames):
        return Fold("hidden", f"{count(len(frames), 'frame')} of binding code", frames)
    modules = [f.module for f in frames if f.module and f.owner == "interpreter"]
    parts = dict.fromkeys(m.partition(".")[0] for m in modules if not is_interpreter_core(m))
    through = f" ({', '.join(parts)})" if parts else ""
    return Fold("hidden", count(len(frames), "interpreter frame") + through, frames)


def fold(frames: Frames, verbose: bool = False) -> list[Row]:
    """The rows of a stack. With `verbose`, only recursion is folded."""
    shown = set(range(len(frames))) if verbose else _shown(frames)
    for index, frame in enumerate(frames):
        members = range(index + 1 - frame.cycle.length, index + 1) if frame.cycle else ()
        if all(_is_plumbing(frames[member]) for member in members):
            shown.update(members)
    return list(_rows(frames, shown))


def _rows(frames: Frames, shown: set[int]) -> Iterator[Row]:
    hidden: list[Frame] = []
    for index, frame in enumerate(frames):
        if index not in shown:
            hidden.append(frame)
        ends_run = frame.cycle or frame.omitted_after or index + 1 == len(frames)
        if hidden and (index in shown or ends_run):
            alone = len(hidden) == 1 and hidden[0].owner == "runtime" and index in shown
            yield hidden[0] if alone else _hidden(tuple(hidden))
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
    """Threads with one stack and state. Only `verbose` minds differences in folded frames."""
    groups: dict[object, list[Thread]] = {}
    for thread in threads:
        callers = (frame for frame in thread.frames[1:] if verbose or not _is_plumbing(frame))
        alike = thread._replace(id=0, name="", frames=(*thread.frames[:1], *callers))
        groups.setdefault(alike, []).append(thread)
    return list(groups.values())


def thread_status(thread: Thread) -> list[str]:
    """`crashed`, `holds the GIL`, `waiting in futex`."""
    status = ["crashed"] if thread.crashed else []
    if thread.gil:
        status.append("holds the GIL")
    if thread.waits_for:
        status.append(f"waiting for a mutex that thread {thread.waits_for} holds")
    elif thread.syscall and not thread.crashed:
        status.append(f"waiting in {thread.syscall}")
    elif thread.state == "R" and not thread.crashed:
        status.append("running")
    return status


def threads_title(group: Sequence[Thread]) -> str:
    if len(group) == 1:
        return f"Thread {group[0].id}" + (f' "{group[0].name}"' if group[0].name else "")
    ids = ", ".join(str(thread.id) for thread in group[:_IDS_SHOWN])
    return f"{len(group)} threads ({ids}{', ...' if len(group) > _IDS_SHOWN else ''})"


def allocation_row(allocation: Allocation) -> tuple[str, str, str, str]:
    """The operation, the size, the native caller and the Python line."""
    native = tuple(frame for frame in allocation.frames if frame.language == "native")
    telling = (f for f in native if f.function and not re.match(_ALLOCATOR, label(f)))
    own, inner = first_program_frame(native), above_program(native)
    frame = own or next(telling, None)
    through = inner[-1] if own and inner and not re.match(_ALLOCATOR, label(inner[-1])) else None
    python = first_python_frame(allocation.frames)
    failed = "" if allocation.address or allocation.operation in RELEASES else " (failed)"
    return (
        allocation.operation + failed,
        "" if allocation.size is None else size(allocation.size),
        (describe(frame) if frame else "") + (f" via {label(through)}" if through else ""),
        f"from {location(python) or label(python)}" if python else "",
    )


def stack_ending(thread: Thread) -> str | None:
    """Why a stack stops short of the thread's first function, if it does."""
    if not thread.frames:
        return "the dump has no stack for this thread"
    why = "no caller could be found" if thread.end == "lost" else "the dump keeps no more"
    return None if thread.end == "root" else f"the stack goes on, but {why}"
