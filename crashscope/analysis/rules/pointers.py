"""Reads and writes through a pointer that was never right."""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import Block, block_at
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import PAGE, Fault
from crashscope.analysis.model import Certainty, Diagnosis
from crashscope.analysis.names import basename
from crashscope.analysis.rules.patterns import poison
from crashscope.dump.model import MemoryMapping

_NEVER_MAPPED = 1 << 16  # Linux keeps the lowest addresses free
_FARTHEST_ELEMENT = 1 << 32
# Beyond this a mapping holds the lower half of so many addresses that a match says little.
_LARGEST_TELLING_MAPPING = 1 << 28


def _data_fault(crash: Crash) -> Fault | None:
    fault = crash.fault
    return fault if fault and fault.access != "execute" and fault.address is not None else None


def _null_certainty(crash: Crash, fault: Fault, offset: int) -> Certainty | None:
    if 0 <= offset < PAGE and fault.pointer != (1 << 64) - 1:
        return "certain" if offset == 0 or fault.pointer == 0 else "likely"
    if fault.pointer == 0 and abs(offset) < _FARTHEST_ELEMENT:
        return "certain"  # a large struct, or an element far into an array
    if fault.operand is None and 0 <= offset < _NEVER_MAPPED:
        return "likely"
    failed = crash.failed_allocation
    return "likely" if failed and 0 <= offset < min(failed.size or 0, _FARTHEST_ELEMENT) else None


def null_dereference(crash: Crash) -> Diagnosis | None:
    fault = _data_fault(crash)
    if fault is None or fault.number is None:
        return None
    offset = crash.signed(fault.number)
    certainty = _null_certainty(crash, fault, offset)
    if certainty is None:
        return None
    name = crash.names.pointer or crash.passed
    pointer = f"`{name}`" if name else "the pointer"
    summary = f"{fault.access} through a NULL pointer{say.target(crash)}"
    near = (
        f"An address as low as {offset:#x} is usually NULL plus the offset of a field or element."
    )
    return Diagnosis(
        "null-dereference",
        summary + (f" (offset {offset:#x})" if offset else ""),
        say.sentences(say.the_access(crash), near if certainty == "likely" else None),
        certainty,
        (f"Find out why {pointer} is NULL, or check it before use.",),
    )


def _whole_pointer(crash: Crash, half: int) -> tuple[int, MemoryMapping, Block | None] | None:
    """Of the addresses with this lower half, one in a known block, else the smallest mapping."""
    mappings = [mapping for mapping in crash.dump.mappings if mapping.role == "truncated"]
    wholes = [(m.start + (half - m.start) % (1 << 32), m) for m in mappings]
    found = [(whole, mapping, block_at(crash.blocks, whole)) for whole, mapping in wholes]
    return min(found, key=lambda each: (each[2] is None, each[1].end - each[1].start), default=None)


def truncated_pointer(crash: Crash) -> Diagnosis | None:
    fault = crash.fault
    if fault is None or fault.number is None or poison(fault.pointer or fault.number):
        return None
    if abs(crash.signed(fault.number)) < _NEVER_MAPPED or crash.mapping("fault"):
        return None
    if _null_certainty(crash, fault, fault.number) or block_at(crash.blocks, fault.number):
        return None
    found = _whole_pointer(crash, fault.number)
    if found is None:
        return None
    whole, mapping, block = found
    if not (
        block or crash.through_ctypes or mapping.end - mapping.start < _LARGEST_TELLING_MAPPING
    ):
        return None
    where = say.position(whole, block) if block else f"in {say.a_mapping(mapping)}"
    habit, advice = None, "Look for a pointer kept in an `int`, or a call without a prototype."
    if crash.through_ctypes:
        habit = "Without `restype` and `argtypes`, ctypes takes each value for a 32-bit int."
        advice = "Set both wherever pointers are passed, as in `lib.f.restype = ctypes.c_void_p`."
    return Diagnosis(
        "truncated-pointer",
        f"{say.action(fault)} through a pointer that was cut to 32 bits{say.target(crash)}",
        say.sentences(
            say.the_access(crash),
            f"That is the lower half of {whole:#x}, which is {where}.",
            *(say.history(crash, block) if block else ()),
            habit,
        ),
        "likely",
        (advice,),
    )


def _block_run_off(crash: Crash, fault: Fault, address: int) -> Block | None:
    start = block_at(crash.blocks, fault.pointer) if isinstance(fault.pointer, int) else None
    if start and start.size and not start.freed:
        return None if start.holds(address) else start
    if block_at(crash.blocks, address):
        return None
    # A loop that moves its pointer faults at the edge of the first page that does not allow it.
    live = (block for block in crash.blocks if block.size and not block.freed)
    near = [block for block in live if block.address - PAGE <= address < block.end + PAGE]
    if crash.mapping("fault"):  # that may simply be the block's neighbour
        values = [value for value in crash.dump.registers.values() if isinstance(value, int)]
        near = [block for block in near if any(map(block.holds, values))]
    return next(iter(near), None)


def overrun(crash: Crash) -> Diagnosis | None:
    fault = _data_fault(crash)
    if fault is None or (address := fault.number) is None:
        return None
    block = _block_run_off(crash, fault, address)
    if block is None:
        return None
    side = "before the start" if address < block.address else "past the end"
    return Diagnosis(
        "wild-pointer",
        f"{fault.access} {side} of a heap block{say.target(crash)}",
        say.sentences(
            say.the_access(crash),
            f"That is {say.position(address, block)}.",
            *say.history(crash, block),
        ),
        "likely",
        ("Check the index or length used here against the size that was allocated.",),
    )


def write_to_readonly(crash: Crash) -> Diagnosis | None:
    fault, mapping = _data_fault(crash), crash.mapping("fault")
    if not (fault and mapping) or fault.access != "write" or not mapping.access.startswith("r-"):
        return None
    if crash.signal != "SIGSEGV" or fault.number is None:
        return None
    if module := crash.module_at(fault.number):
        part = "code" if "x" in mapping.access else "constants"
        where = f"among the {part} of {basename(module.path)}"
        advice = "String literals and `const` data cannot be changed: write to a copy."
    else:
        where = f"in {say.a_mapping(mapping)}, which is read-only"
        advice = "Map the memory for writing, or write to a copy."
    return Diagnosis(
        "write-to-readonly",
        f"write to read-only memory{say.target(crash)}",
        say.sentences(say.the_access(crash), f"The address is {where}."),
        "certain",
        (advice,),
    )


def _wild_index(crash: Crash, fault: Fault) -> str | None:
    """The array is real if its address lies in a module or on the stack."""
    base, operand = fault.pointer, fault.operand
    if not (operand and operand.scaled and isinstance(base, int)) or fault.register != operand.base:
        return None
    module, stack = crash.module_at(base), crash.mapping("stack")
    if not (module or (stack and stack.start <= base < stack.end)):
        return None
    array = f"in {basename(module.path)}" if module else "on the stack"
    value = ""
    if fault.number is not None:
        value = f", {crash.signed(fault.number - base - operand.offset) // operand.scale:,},"
    return f"The array is {array}, but the index in {operand.scaled}{value} lies far outside it."


def _what_is_wrong(crash: Crash, fault: Fault) -> tuple[str, str | None]:
    """Words for the summary, and the sentence that supports them."""
    pointer = fault.address if fault.pointer is None else fault.pointer
    if "text" in (pointer, fault.address):
        return (
            "a pointer that holds text",
            "A string has overwritten it, or is being taken for one.",
        )
    if index := _wild_index(crash, fault):
        return "an array whose index is out of range", index
    if fault.number is None or not isinstance(pointer, int):
        return "a garbage pointer", "It was never set, or something has overwritten it."
    if pattern := poison(pointer):
        return "a poisoned pointer", f"{pointer:#x} is {pattern.meaning}."
    if crash.signed(pointer) == -1:
        return "the pointer -1", "That is MAP_FAILED, which `mmap` returns when it fails."
    if abs(crash.signed(pointer)) < _NEVER_MAPPED:
        return "a small number used as a pointer", "It may also be NULL plus a large offset."
    if fault.worked_out and crash.cpu and crash.instruction:
        if crash.cpu.is_canonical(fault.number):
            needs = f"The instruction needs a multiple of {crash.instruction.alignment}."
            return "a misaligned pointer", needs
        return "an invalid pointer", "No such address can exist, so the kernel reported none."
    return "an invalid pointer", _surroundings(crash, fault.number)


def _surroundings(crash: Crash, address: int) -> str | None:
    if mapping := crash.mapping("fault"):
        closed = "allows no access: a guard page, or space that is only reserved"
        allows = closed if mapping.access.startswith("---") else f"allows only {mapping.access}"
        return f"The address is in {say.a_mapping(mapping)} that {allows}."
    below = crash.mapping("below")
    if below and address - below.end < PAGE:
        return f"The address is just past the end of {say.a_mapping(below)}: a loop ran off it."
    return "Nothing is mapped at that address." if below or crash.mapping("above") else None


def wild_pointer(crash: Crash) -> Diagnosis | None:
    fault = _data_fault(crash)
    if fault is None or (crash.signal == "SIGBUS" and not fault.worked_out):
        return None
    what, why = _what_is_wrong(crash, fault)
    about_memory = "index" not in what and "misaligned" not in what and "-1" not in what
    return Diagnosis(
        "wild-pointer",
        f"{fault.access} through {what}{say.target(crash)}",
        say.sentences(say.the_access(crash), why),
        "certain",
        say.sentences(
            (about_memory and say.check_the_heap(crash, "look for an earlier misuse")) or None
        ),
    )
