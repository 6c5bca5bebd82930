"""The last rule: a bad read or write that no other explains, with what is known of the pointer."""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import NEARBY, Fault
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import basename
from crashscope.analysis.platforms import LOWEST_MAPPED_ADDRESS
from crashscope.analysis.poison import poison

# Words for the summary, the sentence that supports them, and what to do.
Explanation = tuple[str, str | None, str | None]


def _wild_index(crash: Crash, fault: Fault) -> str | None:
    """Blames the index if the array is sure to exist, because it lies in a module or on
    the stack.
    """
    base, operand = fault.pointer, fault.operand
    if not (operand and operand.scaled and isinstance(base, int)):
        return None
    index = operand.scaled if fault.register == operand.base else operand.base
    module, stack = crash.module_at(base), crash.mapping("stack")
    if not (module or (stack and stack.start <= base < stack.end)):
        return None
    array = f"in {basename(module.path)}" if module else "on the stack"
    value = ""
    if fault.number is not None:
        value = f", {crash.signed(fault.number - base - operand.offset) // operand.scale:,},"
    return f"The array is {array}, but the index in {index}{value} lies far outside it."


def _surroundings(crash: Crash) -> str | None:
    """Says what is mapped at the address. The dump lists neighbours only if nothing is."""
    if mapping := crash.mapping("fault"):
        closed = "allows no access: a guard page, or space that is only reserved"
        allows = closed if mapping.access.startswith("---") else f"allows only {mapping.access}"
        return f"The address is in {say.a_mapping(mapping)} that {allows}."
    listed = crash.mapping("below") or crash.mapping("above")
    return "Nothing is mapped at that address." if listed else None


def _explain(crash: Crash, fault: Fault) -> Explanation:
    """Tries the explanations from the most specific to the least."""
    pointer = fault.value
    search = say.check_the_heap(crash, "look for an earlier misuse")
    if pointer == "text":
        why = "A string has overwritten it, or is being taken for a pointer."
        return "a pointer that holds text", why, search
    if index := _wild_index(crash, fault):
        return "an array whose index is out of range", index, "Check the index before its use."
    if not isinstance(pointer, int):
        why = (
            "It may come from freed, overwritten or uninitialised memory, or from an offset that "
            "is far too large."
        )
        return "a garbage pointer", why, search
    if fault.number is None:
        return "a pointer with a wild offset", None, "Check the index before its use."
    if pattern := poison(pointer):
        return "a poisoned pointer", f"{pointer:#x} is {pattern.meaning}.", search
    if crash.signed(pointer) == -1:
        why = "That is MAP_FAILED, which `mmap` returns when it fails."
        return "the pointer -1", why, "Compare the result of `mmap` with MAP_FAILED, not with NULL."
    if abs(crash.signed(pointer)) < LOWEST_MAPPED_ADDRESS:
        return (
            "a small number used as a pointer",
            "It may also be NULL plus a large offset.",
            search,
        )
    if (below := crash.mapping("below")) and fault.number - below.end < NEARBY:
        why = f"The address is just past the end of {say.a_mapping(below)}."
        return (
            "a pointer that probably ran off its buffer",
            why,
            "Check the length, or the loop's bound.",
        )
    if not (fault.is_derived and crash.cpu and crash.instruction):
        return "an invalid pointer", _surroundings(crash), search
    # The kernel gave no address, so it is either misaligned or non-canonical.
    if crash.cpu.is_canonical(fault.number):
        why = f"The instruction needs a multiple of {crash.instruction.alignment}."
        return "a misaligned pointer", why, "Align the memory, or copy from it with `memcpy`."
    return "an invalid pointer", "No such address can exist, so the kernel reported none.", search


def wild_pointer(crash: Crash) -> Diagnosis | None:
    fault = crash.data_fault
    if fault is None or (crash.signal == "SIGBUS" and not fault.is_derived):
        return None
    what, why, advice = _explain(crash, fault)
    summary = f"{fault.access} through {what}{say.target(crash)}"
    evidence = say.sentences(say.the_access(crash), why)
    return Diagnosis("wild-pointer", summary, evidence, "certain", say.sentences(advice))
