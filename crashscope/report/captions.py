"""The headline, titles and remarks that all formats share. Each format must still escape them."""

import re
from collections.abc import Sequence

from crashscope.analysis.allocations import RELEASE_OPERATIONS
from crashscope.analysis.model import Allocation, Diagnosis, Finding, Frame, Heap, Report, Thread
from crashscope.analysis.names import cython_name, describe, label, location, public_name, shorten
from crashscope.analysis.ownership import (
    first_program_frame,
    first_python_frame,
    library_frames,
)
from crashscope.analysis.rules.hang.activity import wait_phrase
from crashscope.analysis.wording import count, first_few, size

# Functions that only pass an allocation on, and so say nothing of who wanted it.
_ALLOCATOR = r"_?Py(?:Mem|Object)_|operator |(?:m|c|re)alloc$|free$|ffi_|libffi"
_IDS_SHOWN = 4
_FOUND_BY = {"scan": "guessed from the stack", "signal": "interrupted by a signal"}


def headline(report: Report) -> str:
    dump = report.dump
    if report.diagnosis:
        return (f"{dump.signal.title}: " if dump.signal else "") + report.diagnosis.summary
    if dump.is_from_outside:
        return (
            f"No crash: {count(len(report.threads), 'thread')} of a running process, at one moment"
        )
    if dump.kind != "heap":
        return "No crash: the program asked for this dump"
    found = count(len(bugs(report.findings)), "finding")
    if report.unchecked and not report.findings:
        found = "not everything was checked; nothing was found in the rest"
    suppressed = len(bugs(report.suppressed))
    return f"Heap report: {found}" + (f" ({suppressed:,} suppressed)" if suppressed else "")


def bugs(findings: Sequence[Finding]) -> list[Finding]:
    """The findings without those that only follow from another."""
    return [finding for finding in findings if not finding.is_consequence]


def heap_is_incidental(report: Report) -> bool:
    """Whether the heap is only an estimate, in a report about something else."""
    return bool(report.heap and report.heap.estimated and report.dump.kind in ("crash", "hang"))


def shown_heap(report: Report, verbose: bool = False) -> Heap | None:
    heap = report.heap
    return heap if heap and (heap.is_notable or verbose or report.dump.kind == "heap") else None


def incompleteness(report: Report) -> str | None:
    """The warning for a dump that is not whole."""
    if report.complete:
        return None
    if not report.dump.is_cut_short:
        return "The dump has lost or gained lines on its way: this is what it says now."
    return "The dump was cut short: this is what its first part says."


def display_name(frame: Frame, verbose: bool = False) -> str:
    if not frame.function:
        return label(frame)
    if verbose or frame.language == "python" or frame.name_origin == "generated":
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
        found.append("generated code" if frame.function else "in no module")
    if frame.found_by in _FOUND_BY:
        found.append(_FOUND_BY[frame.found_by])
    elif verbose and frame.found_by and not frame.inlined:
        found.append(f"by {frame.found_by}")
    return found


def thread_status(thread: Thread) -> list[str]:
    """Phrases such as `crashed`, `holds the GIL` and `waiting in futex`."""
    # Only a signal that was sent finds its thread waiting, or leaves a record that it was running.
    was_interrupted = thread.got_foreign_signal or thread.is_waiting or thread.state == "R"
    status = ["got the signal" if was_interrupted else "crashed"] if thread.crashed else []
    if thread.gil:
        status.append("holds the GIL")
    if thread.is_dying:
        status.append("also got a fatal signal")
    elif awaited := wait_phrase(thread):
        status.append(f"waiting for {awaited}")
    elif thread.is_waiting:
        status.append(f"waiting in {thread.syscall}")
    elif thread.state == "R":
        status.append("running")
    return status


def threads_title(group: Sequence[Thread]) -> str:
    if len(group) == 1:
        return f"Thread {group[0].id}" + (f' "{group[0].name}"' if group[0].name else "")
    return f"{len(group)} threads ({first_few((thread.id for thread in group), _IDS_SHOWN)})"


def allocation_row(allocation: Allocation) -> tuple[str, str, str, str]:
    """The operation, the size, the native caller and the Python line."""
    native = tuple(frame for frame in allocation.frames if frame.language == "native")
    callers = (f for f in native if f.function and not re.match(_ALLOCATOR, label(f)))
    own, inner = first_program_frame(native), library_frames(native)
    frame = own or next(callers, None)
    through = inner[-1] if own and inner and not re.match(_ALLOCATOR, label(inner[-1])) else None
    python = first_python_frame(allocation.frames)
    failed = "" if allocation.address or allocation.operation in RELEASE_OPERATIONS else " (failed)"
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


def certainty_suffix(diagnosis: Diagnosis) -> str:
    return "" if diagnosis.certainty == "unknown" else f" ({diagnosis.certainty})"
