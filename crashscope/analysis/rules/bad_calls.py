"""The rule for calls and jumps to an address that holds no code."""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.poison import poison
from crashscope.dump.model import Word
from crashscope.symbols.expressions import Names


def _names(crash: Crash) -> Names:
    """What the source calls the function pointer."""
    fault = crash.fault
    # For a non-canonical target, the CPU faults at the call itself. For any other it faults at the
    # target, and the call is in the next frame.
    if fault and fault.is_derived and crash.frames:
        return crash.variables.names(crash.frames[0], fault.register or 0)
    return crash.variables.names(crash.caller, None) if crash.caller else Names()


def _destination(crash: Crash, address: Word | None) -> str:
    if not isinstance(address, int):
        return f"The pointer {say.holds(address or 'data')}."
    if pattern := poison(address):
        return f"{address:#x} is {pattern.meaning}."
    if mapping := crash.mapping("fault"):
        return f"{address:#x} is in {say.a_mapping(mapping)}, which is not executable."
    return f"The CPU went to address {address:#x}, where there is no code."


def bad_call(crash: Crash) -> Diagnosis | None:
    fault = crash.fault
    if fault and crash.in_longjmp:
        return Diagnosis(
            "bad-call",
            "longjmp through a `jmp_buf` that was never set, or has been overwritten",
            ("`longjmp` had already left the stack, so its caller is lost.",),
            "likely",
            ("Check that `setjmp` has filled the buffer, in a function that has not returned.",),
        )
    if fault is None or fault.access != "execute":
        return None
    names, null = _names(crash), fault.address == 0
    pointer = f"`{names.whole}`" if names.whole else "the function pointer"
    advice = say.check_the_heap(crash, f"find what freed or overwrote {pointer}")
    if null:
        advice = f"Find out why {pointer} is NULL, or check it before the call."
    mapping = crash.mapping("fault")
    generated = mapping and not mapping.path and mapping.access.startswith("r")
    return Diagnosis(
        "bad-call",
        f"call through {'a NULL' if null else 'an invalid'} function pointer"
        + (f", {pointer}" if names.whole else ""),
        say.sentences(
            _destination(crash, fault.address),
            names.callee and f"The call is the last act of `{names.callee}`, whose frame is gone.",
        ),
        "certain",
        say.sentences(
            advice, "If that is generated code, `mprotect` it to run." if generated else None
        ),
    )
