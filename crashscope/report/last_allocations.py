"""Chooses which of the last allocations a report lists.

Nearly all of them are a library's routine business. One matters if it failed, if the crashed thread
still points into its block, or if the user's own native code made it.
"""

from crashscope.analysis.allocations import RELEASE_OPERATIONS
from crashscope.analysis.model import Allocation, Report
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import (
    first_program_frame,
    is_libffi,
    is_managed,
    is_programs_call,
    python_author,
)


def _is_users(allocation: Allocation, own_modules: set[str]) -> bool:
    frame = first_program_frame(allocation.frames)
    if frame is None or frame.language == "native":
        return bool(frame and frame.module in own_modules)
    # Through ctypes or cffi, the user's Python code calls native code directly.
    return python_author(frame) == "user" and any(map(is_libffi, allocation.frames))


def worth_showing(report: Report) -> list[Allocation]:
    dump = report.dump
    crashed = {thread.id for thread in report.threads if thread.crashed}
    own_modules = {basename(m.path) for m in dump.modules if m.author or not is_managed(m.path)}
    address = dump.signal and dump.signal.address
    # A stale pointer has no bearing on a stack that is full, or on a signal that was sent.
    cause = report.diagnosis and report.diagnosis.cause
    pointers = () if cause in ("stack-overflow", "sent-signal") else dump.registers.values()

    def matters(allocation: Allocation) -> bool:
        start, is_own = allocation.address, allocation.thread in crashed
        if not start:
            return is_own and allocation.operation not in RELEASE_OPERATIONS
        if isinstance(address, int) and start <= address <= start + (allocation.size or 0):
            return True
        # Registers keep many an address that a runtime has long since freed for itself.
        may_dangle = cause == "use-after-free" or is_programs_call(allocation.frames)
        is_held = allocation.operation in RELEASE_OPERATIONS and start in pointers and may_dangle
        return is_held or (is_own and _is_users(allocation, own_modules))

    return list(filter(matters, report.allocations))
