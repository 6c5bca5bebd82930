"""Rules for dangling pointers, into freed blocks, unmapped regions and unloaded libraries.

A small freed block stays mapped, so reading it does not fault. But `free` has overwritten its first
words, and the crash comes when one of those is used as a pointer. Several rules here recognise
those words: a link, which is the address of the next free block, and glibc's key.
"""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import Block, block_at
from crashscope.analysis.allocators import SAFE_LINKING_SHIFT
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import NEARBY, Fault
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import basename
from crashscope.analysis.ownership import first_program_frame, module_owner
from crashscope.analysis.platforms import LOWEST_MAPPED_ADDRESS
from crashscope.analysis.poison import poison
from crashscope.analysis.rules.allocator import pending_release, refused_release
from crashscope.symbols.expressions import Load

# The largest offset of a field that may have been added to a link before it was used.
_FIELD = 256
# libffi maps memory for its closures a few pages at a time.
_MOST_CLOSURE_PAGES = 16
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
    pin = crash.platform.how_to_pin_library
    return Diagnosis(
        "unloaded-module",
        f"{what} {name}, which has been unloaded",
        say.sentences(
            None if fault.access == "execute" else say.the_access(crash),
            f"{fault.number:#x} was {f'`{called}`' if called else f'offset {offset:#x}'} in "
            f"{module.path} until `{crash.platform.unload_function}` removed it.",
        ),
        "certain",
        (f"Keep the library open while anything points into it, or {pin}.",),
    )


def freed_callback(crash: Crash) -> Diagnosis | None:
    """Recognises a call of a ctypes or cffi callback whose closure has been freed.

    libffi's allocator writes its links over the closure's code. How those fault when they are run
    is chance, so this rule goes by the place and not by the signal.
    """
    code = crash.mapping("code")
    if not (crash.in_generated_code and crash.in_callback and code and "w" in code.access):
        return None
    # A JIT's code may be writable too, but it fills more pages and sets up a frame pointer.
    pages = (code.end - code.start) / crash.platform.page_size
    if pages > _MOST_CLOSURE_PAGES or crash.frames[1].found_by == "frame-pointer":
        return None
    summary = f"call into a {crash.binding} callback that has been freed"
    return Diagnosis("use-after-free", summary, ("Its code has been written over.",), "likely")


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
    # Freed memory faults only after it has been unmapped. If something is mapped there now, it has
    # a new owner.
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


def _still_freed(crash: Crash) -> list[Block]:
    """The freed blocks whose memory has not been allocated again."""
    return [b for b in crash.blocks if b.freed and block_at(crash.blocks, b.address) is b]


def _read_from_freed(crash: Crash, fault: Fault | None, how: str, block: Block | None) -> Diagnosis:
    """The diagnosis for a bad pointer that was read from a freed block. `how` is the evidence.

    Without a fault, `free` has refused the pointer. From 2.43 glibc does so, and does not fault.
    """
    use, end = "free of", f"The allocator stopped the program with `{crash.message}`."
    if fault:
        use, end = f"{say.action(fault)} through", say.the_access(crash) or ""
    return Diagnosis(
        "use-after-free",
        f"{use} a pointer that was read from freed memory{say.target(crash) if fault else ''}",
        say.sentences(end, how, *say.history(crash, block)),
        "likely",
        say.sentences(
            _KEEP_ALIVE, say.check_the_heap(crash, "stop at the first use after the free")
        ),
    )


def _wrote_link(block: Block, links: set[int], value: int) -> bool:
    """Whether `value` is what glibc's safe-linking stores in this block for one of the `links`."""
    scrambled = (link ^ block.address >> SAFE_LINKING_SHIFT for link in links)
    # A heap at low addresses gives scrambled links so small that NULL plus an offset could be near
    # one. Those must match exactly.
    return any(
        link >= NEARBY and 0 <= value - link <= (_FIELD if link >= LOWEST_MAPPED_ADDRESS else 0)
        for link in scrambled
    )


def _pointed_at(crash: Crash, fault: Fault, suspects: list[Block]) -> Block | None:
    """The suspect that a register still points into, if any does."""
    source = _source_register(crash, fault)
    registers = crash.cpu.pointer_registers if crash.cpu else ()
    values = filter(None, [source and source[1], *map(crash.register, registers)])
    return next((block for value in values for block in suspects if block.holds(value)), None)


def link_from_freed_block(crash: Crash) -> Diagnosis | None:
    """Recognises the bad pointer as the scrambled link in the first word of a freed block."""
    fault, refused = crash.fault, refused_release(crash)
    value = fault.value if fault else refused and refused.address
    if not isinstance(value, int) or not crash.allocator.has_safe_linking:
        return None
    freed = _still_freed(crash)
    links = {0, *(block.address for block in freed)}
    # The refused release is on record too, but of no block.
    suspects = [b for b in freed if b.freed is not refused and _wrote_link(b, links, value)]
    if not suspects:
        return None
    known = (fault and _pointed_at(crash, fault, suspects)) if suspects[1:] else suspects[0]
    how = f"The pointer is the link that `free` wrote over {say.a_block(known or suspects[0])}"
    others = "" if known else ", or over a neighbour that was freed before it"
    return _read_from_freed(crash, fault, f"{how}{others}.", known or suspects[0])


def _source_register(crash: Crash, fault: Fault) -> tuple[str, int] | None:
    """The name and value of a register that points at the object that the bad pointer was read
    from.
    """
    operand, name = fault.operand, None
    if operand and fault.register == operand.base:
        name = operand.base_loaded_through
    elif fault.is_derived and fault.access == "execute" and crash.instruction:
        name = next((operand.base for operand in crash.instruction.operands), None)
    address = crash.register(name)
    return (name, address) if name and address else None


def _freed_by_crashed_module(crash: Crash) -> list[Block]:
    """Weak evidence counts only against blocks that the crashed module itself freed."""
    return [
        block
        for block in _still_freed(crash)
        if block.freed and (own := first_program_frame(crash.frames_of(block.freed.stack)))
        if crash.program_frame and own.module == crash.program_frame.module
    ]


def _has_tcache_key(crash: Crash, block: Block) -> bool:
    """Whether `free` has written the random key over this freed block's second word."""
    largest = crash.allocator.largest_tcache_block or 0
    return crash.allocator.has_random_tcache_key and (block.size or 0) <= largest


def _is_in_bin(crash: Crash, block: Block) -> bool:
    """Whether this freed block is too large for the tcache, and so starts with plain pointers."""
    largest = crash.allocator.largest_tcache_block
    return largest is not None and (block.size or 0) > largest


def _block_with_tcache_key(crash: Crash, fault: Fault) -> Block | None:
    """The freed block whose tcache key is probably the bad pointer.

    The key is random, so the dump withholds it as `data`, but says which registers hold it. Every
    small freed block has the same key, so the block itself is sure only if a register points at it.
    """
    suspects = [b for b in _still_freed(crash) if b.freed and _has_tcache_key(crash, b)]
    read = crash.pointer_origin if fault.value == "data" else None
    is_second_word = isinstance(read, Load) and read.address.offset == read.width
    if not any(b.freed and fault.register in b.freed.key_in for b in suspects):
        return _pointed_at(crash, fault, suspects) if is_second_word else None
    own = (block for block in _freed_by_crashed_module(crash) if block in suspects)
    return _pointed_at(crash, fault, suspects) or next(own, None)


def _binned_block(crash: Crash, fault: Fault) -> Block | None:
    """The large freed block through whose first word a call was made, as a virtual call is.

    That word now links to the C library's data or to another free block. Both are mapped, so only
    an attempt to run them faults.
    """
    mapping = crash.mapping("fault")
    if fault.access != "execute" or not (mapping and mapping.path):
        return None
    if mapping.path != "[heap]" and module_owner(mapping.path) != "runtime":
        return None
    suspects = [block for block in _freed_by_crashed_module(crash) if _is_in_bin(crash, block)]
    return _pointed_at(crash, fault, suspects)


def free_of_tcache_key(crash: Crash) -> Diagnosis | None:
    """Recognises a loop that frees a list's node, reads `next` from its second word, and frees
    that.
    """
    fault, release = crash.fault, pending_release(crash)
    is_withheld = fault.value == "data" if fault else refused_release(crash)
    if not (is_withheld and release) or release.address:
        return None
    # The release in progress is the thread's newest record, so the node's is the one before.
    block = next(iter(_still_freed(crash)), None)
    if not (block and block.freed and block.freed in crash.thread_records[:2]):
        return None
    if block.freed.stack != release.stack or not _has_tcache_key(crash, block):
        return None
    how = (
        f"This line has just freed {say.a_block(block)}, "
        "and the pointer looks like the random mark that `free` writes over the second word."
    )
    return _read_from_freed(crash, fault, how, block)


def pointer_from_freed_block(crash: Crash) -> Diagnosis | None:
    """Tries the remaining signs that the bad pointer came from a freed block, the
    strongest first.
    """
    fault = crash.fault
    if fault is None:
        return None
    if source := _source_register(crash, fault):
        name, address = source
        if block := block_at(crash.blocks, address):
            how = f"The pointer was read through {name}, which is {say.position(address, block)}."
            if block.freed:
                return _read_from_freed(crash, fault, how, block)
    elif block := _block_with_tcache_key(crash, fault):
        how = (
            "The pointer is the second word of an object, over which `free` writes a random mark. "
            f"That object is probably {say.a_block(block)}."
        )
        return _read_from_freed(crash, fault, how, block)
    elif block := _binned_block(crash, fault):
        how = f"The pointer looks like a link that `free` wrote over {say.a_block(block)}."
        return _read_from_freed(crash, fault, how, block)
    if (pattern := poison(fault.value)) and pattern.marks_freed:
        return _read_from_freed(crash, fault, f"That value is {pattern.meaning}.", None)
    return None
