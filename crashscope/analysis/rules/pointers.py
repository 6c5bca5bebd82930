"""Rules for accesses through a pointer that is NULL, truncated, out of bounds or read-only."""

from collections.abc import Iterator
from typing import NamedTuple

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import Block, block_at
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import NEARBY, Fault
from crashscope.analysis.model import Certainty, Diagnosis
from crashscope.analysis.names import basename
from crashscope.analysis.platforms import LOWEST_MAPPED_ADDRESS
from crashscope.analysis.poison import poison
from crashscope.dump.model import MemoryMapping
from crashscope.symbols.expressions import Load, Sum

# An offset from NULL of 4 GiB or more is more likely a wild value than an element of an array.
_FARTHEST_ELEMENT = 1 << 32
# A multiple of this is more likely a size or a flag than the random lower half of an address.
_ROUND = 1 << 16
# A lower half must be this many times its span, since small numbers are usually lengths.
_MARGIN = 4
# A random 32-bit number falls within a span of this size less than once in a hundred times.
_WIDEST_SPAN = 1 << 25


def _added_to_null(crash: Crash, pointer: int) -> bool:
    """Whether the pointer is NULL plus an offset.

    Unoptimised code adds the offset into the pointer's own register, so the NULL shows only in the
    trace of that addition.
    """
    total = crash.pointer_origin
    if not (isinstance(total, Sum) and total.base and crash.cpu):
        return False
    if total.scaled is None or total.scaled.register is None:
        return total.scaled is None and total.offset == crash.signed(pointer)
    added = crash.register(crash.cpu.dwarf_registers[total.scaled.register])
    # Of the two terms, the pointer is the one that was read from memory and not computed.
    if isinstance(total.base.origin, Load):
        return added == pointer
    return added == 0 and isinstance(total.scaled.origin, Load)


def _null_certainty(crash: Crash, fault: Fault, offset: int) -> Certainty | None:
    """How sure it is that the address is NULL plus `offset`. None if it is something else."""
    # The address is withheld. A scaled register is an index, though, so a base of 0 is the pointer.
    if fault.number is None:
        scaled = fault.operand and fault.operand.scale > 1 and not fault.is_derived
        return "likely" if scaled and fault.pointer == 0 else None
    # `mmap` returns -1 when it fails, and a small offset from that is near 0 as well.
    map_failed = isinstance(fault.pointer, int) and crash.signed(fault.pointer) == -1
    if abs(offset) < NEARBY and not map_failed:
        return "certain" if offset == 0 or fault.pointer == 0 else "likely"
    if fault.pointer == 0 and abs(offset) < _FARTHEST_ELEMENT:
        return "certain"  # a large struct, or an element far into an array
    if fault.operand is None and 0 <= offset < LOWEST_MAPPED_ADDRESS:
        return "likely"
    pointer = fault.pointer if abs(offset) < _FARTHEST_ELEMENT else None
    if isinstance(pointer, int) and _added_to_null(crash, pointer):
        return "likely"
    # The program may be using an element of the block that it failed to allocate.
    failed = crash.failed_allocation
    return "likely" if failed and 0 <= offset < min(failed.size or 0, _FARTHEST_ELEMENT) else None


def null_dereference(crash: Crash) -> Diagnosis | None:
    fault = crash.data_fault
    if fault is None:
        return None
    offset = 0 if fault.number is None else crash.signed(fault.number)
    certainty = _null_certainty(crash, fault, offset)
    if certainty is None:
        return None
    name = crash.names.pointer or crash.passed
    pointer = f"`{name}`" if name else "the pointer"
    summary = f"{fault.access} through a NULL pointer{say.target(crash)}"
    near = f"{offset:#x} is NULL plus an offset, or a small number that was taken for a pointer."
    return Diagnosis(
        "null-dereference",
        summary + (f" (offset {offset:#x})" if offset else ""),
        say.sentences(say.the_access(crash), near if offset and certainty == "likely" else None),
        certainty,
        (f"Find out why {pointer} is NULL, or check it before use.",),
    )


class _FullAddress(NamedTuple):
    """A valid address whose lower half is the fault address."""

    span: int  # how many addresses would have matched as well; the fewer, the better the evidence
    address: int
    mapping: MemoryMapping
    block: Block | None


def _full_addresses(crash: Crash, fault: Fault, half: int) -> Iterator[_FullAddress]:
    """The addresses with this lower half in which the access would have succeeded."""
    # `free` reads just below the pointer that it is given, so the block starts at the pointer.
    to_pointer = fault.pointer - half if isinstance(fault.pointer, int) else 0
    to_pointer = to_pointer if 0 < to_pointer < NEARBY else 0
    needs = {"write": "w", "execute": "x"}.get(fault.access, "r")
    for mapping in crash.dump.mappings:
        if mapping.role != "truncated" or needs not in mapping.access:
            continue
        whole = mapping.start + (half - mapping.start) % (1 << 32)
        if block := block_at(crash.blocks, whole) or block_at(crash.blocks, whole + to_pointer):
            yield _FullAddress(abs(whole - block.address), whole, mapping, block)
        else:
            # A vast mapping is mostly reserved space, and is used from one of its ends.
            yield _FullAddress(
                2 * min(whole - mapping.start, mapping.end - whole), whole, mapping, None
            )


def _is_beyond_chance(crash: Crash, half: int, whole: _FullAddress) -> bool:
    """Whether the match is too good to be a coincidence.

    Any number may be the lower half of some valid address. A true half looks random, whereas the
    lengths, offsets and constants that get used as pointers are small or round.
    """
    # ctypes truncates by default, so less evidence is needed there. It passes a signed int, so a
    # half with its top bit set must have been sign-extended.
    by_ctypes = crash.binding == "ctypes" and half >> 31 != 1
    if half % _ROUND == 0:
        return whole.span < NEARBY and (by_ctypes or whole.block is not None)
    if by_ctypes and half >> 32:  # it was sign-extended, which a length or a constant is not
        return True
    margin = 1 if by_ctypes else _MARGIN
    return whole.span < _WIDEST_SPAN and half % (1 << 32) > margin * whole.span


def truncated_pointer(crash: Crash) -> Diagnosis | None:
    fault = crash.fault
    if fault is None or (half := fault.number) is None or poison(fault.value):
        return None
    if abs(crash.signed(half)) < LOWEST_MAPPED_ADDRESS or block_at(crash.blocks, half):
        return None
    if _null_certainty(crash, fault, half):
        return None
    found = min(_full_addresses(crash, fault, half), key=lambda whole: whole.span, default=None)
    if found is None or not _is_beyond_chance(crash, half, found):
        return None
    _, whole, mapping, block = found
    where = say.position(whole, block) if block else f"in {say.a_mapping(mapping)}"
    ctypes_default, advice = (
        None,
        "Look for a pointer kept in an `int`, or a call without a prototype.",
    )
    if crash.binding == "ctypes":
        ctypes_default = (
            "Without `restype` and `argtypes`, ctypes takes each value for a 32-bit int."
        )
        advice = "Set both wherever pointers are passed, as in `lib.f.restype = ctypes.c_void_p`."
    return Diagnosis(
        "truncated-pointer",
        f"{say.action(fault)} through a pointer that was cut to 32 bits{say.target(crash)}",
        say.sentences(
            say.the_access(crash),
            f"That is the lower half of {whole:#x}, which is {where}.",
            *say.history(crash, block),
            ctypes_default,
        ),
        "likely",
        (advice,),
    )


def _overrun_block(crash: Crash, fault: Fault, address: int) -> Block | None:
    """The live block that the access ran out of, if one can be told."""
    start = block_at(crash.blocks, fault.pointer) if isinstance(fault.pointer, int) else None
    if start and start.size and not start.freed:
        return None if start.holds(address) else start
    if block_at(crash.blocks, address):
        return None
    # A loop that advances its pointer has left the block by now. It faults at the edge of the first
    # page that forbids the access, so the block ends or starts within a page of there.
    live = (block for block in crash.blocks if block.size and not block.freed)
    page = crash.platform.page_size
    near = [block for block in live if block.address - page <= address < block.end + page]
    # A mapping may lie next to the block by chance, so a register must tie the access to the block.
    if mapping := crash.mapping("fault"):
        if mapping.access.startswith("r") and not crash.module_at(address):
            return None  # a copy from the block into a read-only mapping looks the same
        values = [value for value in crash.dump.registers.values() if isinstance(value, int)]
        near = [block for block in near if any(map(block.holds, values))]
    return next(iter(near), None)


def overrun(crash: Crash) -> Diagnosis | None:
    fault = crash.data_fault
    if fault is None or (address := fault.number) is None:
        return None
    block = _overrun_block(crash, fault, address)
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
    fault, mapping = crash.data_fault, crash.mapping("fault")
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
