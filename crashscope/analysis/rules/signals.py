"""Rules for signals that nearly name their cause: sent ones, SIGFPE, SIGILL, SIGTRAP and SIGBUS."""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.instruction.model import Decoded
from crashscope.analysis.model import Cause, Certainty, Diagnosis, Report
from crashscope.analysis.ownership import library_frames
from crashscope.analysis.wording import count
from crashscope.dump.model import Signal

# Values of `si_code`. It is positive for a fault, and 0 or less for a signal that was sent.
_SI_TIMER, _SI_TKILL = -2, -6
_FPE_INTDIV, _FPE_FLTDIV = 1, 3
_FLOAT_TRAPS = {4: "overflow", 5: "underflow", 6: "inexact result", 7: "invalid operation"}
# The usual names of the CPU features that /proc/cpuinfo spells differently.
_FEATURE_NAMES = {"pni": "SSE3", "sse4_1": "SSE4.1", "sse4_2": "SSE4.2", "sha_ni": "SHA"}

# Our handler does not take these, but a core file may be of one.
_FROM_KERNEL = {
    "SIGQUIT": ("the quit key was pressed", "The stack shows where the thread was at that moment."),
    "SIGXCPU": ("the limit on CPU time was reached", "`ulimit -t` sets it."),
    "SIGXFSZ": ("a file has reached the limit on its size", "`ulimit -f` sets it."),
    "SIGSYS": ("a system call was forbidden", "A seccomp filter, as of a sandbox, refused it."),
}
_NO_FAULT = "It came from `kill` or `raise`, and not from a fault."


def kernel_signal(crash: Crash) -> Diagnosis | None:
    signal = crash.dump.signal
    if signal is None or signal.name not in _FROM_KERNEL:
        return None
    # The kernel sends SIGXFSZ in the name of the process itself.
    if signal.code <= 0 and (signal.name, signal.sender) != ("SIGXFSZ", crash.dump.process.pid):
        return None
    summary, evidence = _FROM_KERNEL[signal.name]
    return Diagnosis("sent-signal", summary, (evidence,), "likely")


def sent_signal(crash: Crash) -> Diagnosis | None:
    signal = crash.dump.signal
    if signal is None or signal.code > 0 or signal.exception:
        return None
    if signal.name == "SIGABRT" and not crash.platform.can_send_abort:
        return None
    if signal.code == _SI_TIMER:
        why = "It was set by `timer_create`. The stack shows where the thread happened to be."
        return Diagnosis("sent-signal", "the signal was sent by a timer", (why,), "certain")
    own = not crash.dump.has_foreign_signal
    if own and signal.name == "SIGABRT" and signal.code == _SI_TKILL:
        # `abort` sends this signal to its own thread. It came from another thread only if the stack
        # shows that this one was busy with something else.
        named = any(frame.function for frame in crash.library_frames or crash.frames[:1])
        if not named or find_frame(crash.frames, r".*(?:abort|raise|gsignal|kill|syscall$)"):
            return None
    if own:
        summary = "the signal was sent by the program itself"
        return Diagnosis("sent-signal", summary, (_NO_FAULT,), "certain")
    return _sent_from_outside(crash, signal)


def raised_its_signal(report: Report) -> bool:
    """Whether the process called `raise` or `kill` on itself, and not by way of `abort`."""
    signal = report.dump.signal
    calls = library_frames(report.threads[0].frames) if report.threads else ()
    is_own = signal is not None and signal.code <= 0 and signal.sender == report.dump.process.pid
    return bool(
        is_own and find_frame(calls, "raise|gsignal|kill") and not find_frame(calls, "abort")
    )


def _sent_from_outside(crash: Crash, signal: Signal) -> Diagnosis:
    name = f" ({signal.sender_name})" if signal.sender_name else ""
    sender = (
        f"process {signal.sender}{name}" if signal.sender else "a process outside its container"
    )
    is_parent = bool(signal.sender) and signal.sender == crash.dump.process.parent
    place = "The stack shows only where the thread happened to be."
    advice = "Find out why it was sent: watchdogs do so when a program stops answering."
    # This is how gunicorn and systemd end a worker or a service that has missed its timeout.
    if is_parent and signal.name == "SIGABRT":
        place = (
            "A supervisor sends it when a timeout runs out. The stack then shows what took long."
        )
        advice = "Make that step faster or give it a timeout of its own, or raise the supervisor's."
    summary = f"the signal was sent by {'its parent, ' * is_parent}{sender}"
    return Diagnosis("sent-signal", summary, (_NO_FAULT, place), "certain", (advice,))


def _divisor(crash: Crash, decoded: Decoded) -> int | None:
    value = crash.register(decoded.register)
    return crash.cpu.signed(value, 8 * decoded.width) if crash.cpu and value is not None else None


def divide_by_zero(crash: Crash) -> Diagnosis | None:
    signal, decoded = crash.dump.signal, crash.instruction
    if signal is None or signal.name != "SIGFPE":
        return None
    if signal.code == _FPE_FLTDIV or signal.code in _FLOAT_TRAPS:
        cause: Cause = "divide-by-zero" if signal.code == _FPE_FLTDIV else "unknown"
        summary = f"floating-point {_FLOAT_TRAPS.get(signal.code, 'division by zero')}"
        why = "That stops a program only after something has called `feenableexcept`."
        return Diagnosis(cause, summary, (why,), "certain")
    if signal.code != _FPE_INTDIV:
        return None
    if not (decoded and decoded.kind == "divide" and crash.frames):
        return Diagnosis("divide-by-zero", "integer division by zero", (), "likely")
    divisor = _divisor(crash, decoded)
    name = crash.variables.names(crash.frames[0], decoded.register or 0).whole
    what = f"`{name}`" if name else "the divisor"
    # x86 raises the same fault when the quotient does not fit, as that of INT_MIN / -1 does not.
    width = decoded.operands[0].width if decoded.operands else decoded.width
    lowest = width and crash.register(decoded.dividend) == 1 << 8 * width - 1
    if divisor or (divisor is None and lowest and decoded.text.startswith("idiv")):
        why = f"`{decoded.text}` has a result too large for its type, as in `INT_MIN / -1`."
        advice = f"Handle the case that {what} is -1 apart, or use a wider type."
        certainty: Certainty = "certain" if divisor else "likely"
        return Diagnosis("unknown", "integer division overflowed", (why,), certainty, (advice,))
    return Diagnosis(
        "divide-by-zero",
        "integer division by zero" + (f": {what} is 0" if name else ""),
        (f"`{decoded.text}` divides by {decoded.register or 'a value in memory'}, which is 0.",),
        "certain",
        (f"Check {what} before dividing: in native code there is no exception to catch.",),
    )


def _missing_feature(crash: Crash, decoded: Decoded) -> Diagnosis | None:
    """Compares the features that the instruction needs with those that the dump lists for
    the CPU.
    """
    present = set(crash.dump.system.get("cpu-features", "").split(",")) - {""}
    lacking = [feature for feature in decoded.features if feature not in present]
    if not lacking:
        return None
    name = _FEATURE_NAMES.get(lacking[0], lacking[0].upper().replace("AVX512", "AVX-512"))
    cpu = crash.dump.system.get("cpu")
    built = crash.frames[0].module if crash.frames else None
    return Diagnosis(
        "illegal-instruction",
        f"the code needs {name}, which this CPU {'lacks' if present else 'seems to lack'}",
        say.sentences(
            f"`{decoded.text}` needs the CPU feature `{lacking[0]}`.",
            f"The CPU ({cpu or 'model unknown'}) does not list it." if present else None,
        ),
        "certain" if present else "likely",
        (f"Use a build of {built or 'the code'} for this CPU: one made without `-march=native`.",),
    )


def illegal_instruction(crash: Crash) -> Diagnosis | None:
    decoded = crash.instruction
    kind = decoded.kind if decoded else None
    if crash.signal == "SIGTRAP" and kind != "trap":
        why = "That is `__builtin_debugtrap` or a failed check, with no debugger to take it."
        return Diagnosis(
            "illegal-instruction", "a breakpoint instruction was hit", (why,), "likely"
        )
    if decoded and kind == "privileged" and not (crash.fault and crash.fault.address is not None):
        summary = f"`{decoded.text}` is an instruction that only the kernel may run"
        return Diagnosis("illegal-instruction", summary, (), "certain")
    if crash.signal not in ("SIGILL", "SIGTRAP"):
        return None
    if decoded and kind == "trap":
        return Diagnosis(
            "illegal-instruction",
            f"the program reached a deliberate trap, `{decoded.text}`",
            ("The CPU is not at fault: compilers put this where a program must never arrive.",),
            "certain",
            ("Look there for `__builtin_trap`, a failed check, or a missing `return`.",),
        )
    if decoded and (found := _missing_feature(crash, decoded)):
        return found
    # A failed check of a signed return address is left to the rule for a smashed stack.
    if kind == "authenticate":
        return None
    code = crash.dump.instruction
    what = f"`{decoded.text}`" if decoded else f"the bytes {code.code[:8].hex(' ')}" if code else ""
    why = what and f"It refused {what}: the code is for another CPU, or a stray jump led into data."
    summary = "the CPU met an instruction that it cannot run"
    return Diagnosis("illegal-instruction", summary, say.sentences(why), "certain")


def truncated_mapping(crash: Crash) -> Diagnosis | None:
    """An access to a mapped file raises SIGBUS if the page is beyond the file's end or
    unreadable.
    """
    fault, mapping = crash.fault, crash.mapping("fault")
    if crash.signal != "SIGBUS" or not (fault and mapping and mapping.path) or fault.number is None:
        return None
    if fault.is_derived:  # the address is misaligned
        return None
    offset = fault.number - mapping.start + mapping.offset
    at = f"The {say.action(fault)} is at byte {offset:,} of {mapping.path}"
    if mapping.file_size is not None and offset < mapping.file_size:
        return Diagnosis(
            "unknown",
            f"a page of the mapped file {mapping.path} could not be loaded or stored",
            (f"{at}, which now has {count(mapping.file_size, 'byte')}.",),
            "likely",
            ("Check whether its file system is full or failing, or the file was being rewritten.",),
        )
    known = mapping.file_size is not None
    now = f"now has {count(mapping.file_size or 0, 'byte')}" if known else "no longer has it"
    return Diagnosis(
        "truncated-mapping",
        f"{say.action(fault)} beyond the end of the mapped file {mapping.path}",
        (
            f"{at}, which {now}.",
            "The file shrank while it was mapped, or was mapped beyond its end.",
        ),
        "certain" if known else "likely",
        (
            "Do not truncate or overwrite a file that is mapped: write a new one and rename it.",
            "A new file needs its full size first, as from `ftruncate`.",
        ),
    )
