"""Maps a Windows exception to the signal that the same fault raises on Linux, so that both systems
share the rules.
"""

from crashscope.dump.model import Signal

# Linux's values of `si_code`: an ordinary fault, SI_KERNEL and SI_TKILL. Those of SIGFPE below are
# FPE_INTDIV and FPE_FLTDIV to FPE_FLTINV.
_BY_CPU, _NO_ADDRESS, _RAISED = 1, 128, -6
_UNKNOWN_ADDRESS = 2**64 - 1  # what Windows reports where the CPU gives none
_EQUIVALENTS = {
    "EXCEPTION_ACCESS_VIOLATION": ("SIGSEGV", _BY_CPU),
    "EXCEPTION_STACK_OVERFLOW": ("SIGSEGV", _BY_CPU),
    "EXCEPTION_GUARD_PAGE": ("SIGSEGV", _BY_CPU),
    "EXCEPTION_PRIV_INSTRUCTION": ("SIGSEGV", _NO_ADDRESS),
    "EXCEPTION_IN_PAGE_ERROR": ("SIGBUS", _BY_CPU),
    "EXCEPTION_DATATYPE_MISALIGNMENT": ("SIGBUS", _NO_ADDRESS),
    "EXCEPTION_ILLEGAL_INSTRUCTION": ("SIGILL", _BY_CPU),
    "EXCEPTION_BREAKPOINT": ("SIGTRAP", _BY_CPU),
    "EXCEPTION_INT_DIVIDE_BY_ZERO": ("SIGFPE", 1),
    "EXCEPTION_INT_OVERFLOW": ("SIGFPE", 1),
    "EXCEPTION_FLT_DIVIDE_BY_ZERO": ("SIGFPE", 3),
    "EXCEPTION_FLT_OVERFLOW": ("SIGFPE", 4),
    "EXCEPTION_FLT_UNDERFLOW": ("SIGFPE", 5),
    "EXCEPTION_FLT_INEXACT_RESULT": ("SIGFPE", 6),
    "EXCEPTION_FLT_INVALID_OPERATION": ("SIGFPE", 7),
}


def as_signal(recorded: Signal) -> Signal:
    """The equivalent signal. An exception that software raised counts as SIGABRT."""
    if recorded.name.startswith("SIG"):
        return recorded._replace(code=_RAISED)
    name, code = _EQUIVALENTS.get(recorded.name, ("SIGABRT", _RAISED))
    signal = recorded._replace(name=name, code=code, exception=recorded.name)
    if code == _NO_ADDRESS or (signal.address, signal.access) == (_UNKNOWN_ADDRESS, "read"):
        return signal._replace(code=_NO_ADDRESS, address=0, access=None)
    return signal
