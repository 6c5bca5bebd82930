"""Pointers that were right once: into freed blocks, unmapped regions and unloaded libraries."""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import Block, block_at
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import Fault
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import basename
from crashscope.analysis.rules.patterns import poison

_FIELD = 256  # the largest offset that may have been added to a pointer
_KEEP_ALIVE = (
    "Keep the memory alive until its last use, or stop using the pointer when it is freed."
)


def unloaded_module(crash: Crash) -> Diagnosis | None:
    fault = crash.fault
    if fault is None or fault.number is None or crash.mapping("fault"):
        return None
    module = crash.module_at(fault.number)
    if module is None or not module.unloaded:
        return None
    name, offset = basename(module.path), fault.number - module.bias
    called = crash.frames[0].function if fault.access == "execute" and crash.frames else None
    what = {"execute": "call into", "read": "read from"}.get(fault.access, f"{fault.access} to")
    return Diagnosis(
        "unloaded-module",
        f"{what} {name}, which has been unloaded",
        say.sentences(
            None if fault.access == "execute" else say.the_access(crash),
            f"{fault.number:#x} was {f'`{called}`' if called else f'offset {offset:#x}'} in "
            f"{module.path} until `dlclose` removed it.",
        ),
        "certain",
        ("Keep the library open while anything points into it, or open it with `RTLD_NODELETE`.",),
    )


def _freed_block(crash: Crash, fault: Fault, address: int) -> Block | None:
    block = block_at(crash.blocks, address)
    if block is None and isinstance(fault.pointer, int):
        # Without the record of its allocation a block has no size, but the pointer may name it.
        block = block_at(crash.blocks, fault.pointer)
        block = block if block and block.size is None else None
    return block if block and block.freed else None


def use_after_free(crash: Crash) -> Diagnosis | None:
    fault = crash.fault
    if fault is None or fault.number is None:
        return None
    # Freed memory faults only once the kernel has it back. A mapping there now is someone else's.
    if crash.mapping("fault") and fault.access != "execute":
        return None
    block = _freed_block(crash, fault, fault.number)
    if block is None or block.freed is None:
        return None
    state = "unmapped" if block.freed.operation == "munmap" else "freed"
    what = {"execute": "call into", "read": "read of"}.get(fault.access, f"{fault.access} to")
    return Diagnosis(
        "use-after-free",
        f"{what} memory that has been {state}{say.target(crash)}",
        say.sentences(
            say.the_access(crash),
            f"That is {say.position(fault.number, block)}.",
            *say.history(crash, block),
        ),
        "certain" if block.holds(fault.number) else "likely",
        (_KEEP_ALIVE,),
    )


def _source_of(crash: Crash, fault: Fault) -> tuple[Block, str] | None:
    """The freed block that the bad pointer was read from, and how that is known."""
    holder = fault.operand and fault.register == fault.operand.base and fault.operand.base_from
    if holder and (address := crash.register(holder)):
        block = block_at(crash.blocks, address)
        if block and block.freed:
            where = say.position(address, block)
            return block, f"The pointer was read through {holder}, which is {where}."
    pointer = fault.address if fault.pointer is None else fault.pointer
    if not isinstance(pointer, int):
        return None
    # glibc links small freed blocks through their first word, scrambled with their own address.
    freed = [b for b in crash.blocks if b.freed and block_at(crash.blocks, b.address) is b]
    links = {0, *(block.address for block in freed)}
    for block in freed:
        if any(0 <= pointer - (link ^ block.address >> 12) <= _FIELD for link in links):
            where = say.position(block.address, block)
            return block, f"The pointer is the link that `free` wrote over {where}."
    return None


def pointer_from_freed_block(crash: Crash) -> Diagnosis | None:
    """Reading a small freed block succeeds. The crash comes with the use of what was read."""
    fault = crash.fault
    if fault is None or fault.address is None:
        return None
    pattern = poison(fault.pointer or fault.address)
    if found := _source_of(crash, fault):
        block, how = found
        why = (how, *say.history(crash, block))
    elif pattern and pattern.marks_freed:
        why = (f"That value is {pattern.meaning}.",)
    else:
        return None
    return Diagnosis(
        "use-after-free",
        f"{say.action(fault)} through a pointer that was read from freed memory{say.target(crash)}",
        say.sentences(say.the_access(crash), *why),
        "likely",
        say.sentences(
            _KEEP_ALIVE, say.check_the_heap(crash, "stop at the first use after the free")
        ),
    )
