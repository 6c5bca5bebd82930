"""The rule for Windows exceptions that have no equivalent signal.

The dump reader maps the CPU's faults to signals, so those go to the same rules as on Linux.
"""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Cause, Diagnosis

# The cause, the summary, and what to do.
_MEANINGS: dict[str, tuple[Cause, str, str]] = {
    "STATUS_STACK_BUFFER_OVERRUN": (
        "abort",
        "a security check failed, such as that of a stack's guard value",
        "Check the length of what is copied into the local arrays here.",
    ),
    "STATUS_INVALID_CRUNTIME_PARAMETER": (
        "abort",
        "a function of the C runtime was given an invalid argument",
        "Look for NULL, a closed descriptor or a bad format string in the innermost call.",
    ),
    "EXCEPTION_IN_PAGE_ERROR": (
        "unknown",
        "a page of a mapped file could not be loaded or stored",
        "Check whether a drive or network share went away, or is full or failing.",
    ),
}


def exception(crash: Crash) -> Diagnosis | None:
    signal = crash.dump.signal
    if signal is None or signal.exception not in (*_MEANINGS, "EXCEPTION"):
        return None
    cause, summary, advice = _MEANINGS.get(signal.exception) or (
        "uncaught-exception",
        f"nothing handled the exception {signal.number:#010x}",
        "Look the code up in the documentation of what raised it, or in `ntstatus.h`.",
    )
    evidence = say.the_access(crash) or f"It was raised {say.site(crash.frames)}."
    return Diagnosis(cause, summary, (evidence,), "certain", (advice,))
