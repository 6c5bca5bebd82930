"""Rules for crashes inside the allocator.

One message of the allocator can have several causes, so the allocation records decide between them
where they can.
"""

from crashscope.analysis import evidence as say
from crashscope.analysis.allocations import RELEASE_OPERATIONS, Block, block_at, blocks
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis
from crashscope.analysis.names import basename, label
from crashscope.analysis.ownership import PYTHON_ALLOCATOR
from crashscope.dump.model import AllocationRecord, NativeFrame

# The messages of glibc's heap checks. Only glibc's allocator prints them, so the rules that rest on
# one need not ask which allocator is in use.
_GLIBC_MESSAGE = (
    r"^(?:_?int_)?(?:malloc|free|realloc|calloc|memalign|m\w+_chunk|malloc_\w+|tcache_\w+)\(\)"
    r"|^double free|^corrupted |^invalid (?:fastbin|chunk)|^break adjusted"
    r"|malloc assertion|malloc\.c:\d+"
)
# Those of them that come from a pointer which was freed before, or which is no block's.
_FREED_ALREADY = r"double free detected|double free or corruption \((?:fasttop|top|!prev)\)"
_NEVER_ALLOCATED = r"invalid pointer|(?:free|realloc)\(\): invalid (?:old )?size"
_C_ALLOCATOR = (
    r"(?:_int_|_mid_|sys|je_|tc_|_?mi_)?(?:malloc|free|realloc|calloc|memalign)(?:_consolidate)?$"
    r"|unlink_chunk|tcache_|aligned_alloc|posix_memalign|Rtl(?:Allocate|Free|ReAllocate)Heap"
)
# A dump of an abort has no mappings, but this much above the stack pointer is taken for stack.
_NEAR_FRAMES = 1 << 16
# glibc gives each larger block a mapping of its own, away from the other blocks.
_GLIBC_MMAP_THRESHOLD = 128 << 10
# Separate heaps lie far apart, so an address this near to a small block is in the same one.
_SAME_HEAP = 1 << 20
_GLIBC_ALIGNMENT = 16
_OR_DAMAGED = ", or the heap was damaged earlier"


def _stopped_by_trap(crash: Crash) -> bool:
    """Whether the fault is a failed check of an allocator that prints no message, as in musl.

    Such a check runs `hlt` on x86, and stores a zero at address 0 on other CPUs. In a stripped musl
    the function has no name, but only the allocator has such checks in unexported functions.
    """
    if not (crash.allocator.traps_on_failed_check and crash.instruction and crash.library_frames):
        return False
    on_purpose = crash.instruction.text == "hlt" or (
        crash.instruction.text.startswith("strb wzr") and crash.fault and crash.fault.address == 0
    )
    in_allocator = not crash.library_frames[0].function or find_frame(
        crash.library_frames, f"(?:__libc_)?{_C_ALLOCATOR}"
    )
    return bool(on_purpose and in_allocator and crash.library_frames[0].owner == "runtime")


def _failed_check(crash: Crash) -> str | None:
    """The sentence of evidence, if the allocator stopped the program on purpose."""
    if _stopped_by_trap(crash):
        return "The allocator stopped the program, as one of its checks failed."
    if crash.exception == "STATUS_HEAP_CORRUPTION":
        return "The Windows heap stopped the program with `STATUS_HEAP_CORRUPTION`."
    said = crash.message_has(_GLIBC_MESSAGE)
    return f"The allocator stopped the program with `{crash.message}`." if said else None


def pending_release(crash: Crash) -> AllocationRecord | None:
    """The record of the `free` or `realloc` inside which the thread crashed, if there is one.

    A release is recorded before it is made. The thread's newest record is still in progress if its
    return address is still on the stack.
    """
    newest = next(iter(crash.thread_records), None)
    if newest is None or not crash.library_frames:
        return None
    # Where the allocator lies beneath the C library, a record holds the program's call of that
    # library. Such a call may do more than free, so the crash must be inside the allocator itself.
    if crash.allocator.module not in (None, (crash.library_frames[0].module or "").lower()):
        return None
    # Until `realloc` returns, its record has the old address as the new one too.
    if (
        newest.operation not in RELEASE_OPERATIONS - {"munmap"}
        and newest.old_address != newest.address
    ):
        return None
    caller = next((e.address for e in newest.stack.entries if isinstance(e, NativeFrame)), None)
    callers = crash.frames[1 : len(crash.library_frames) + 1]
    return newest if any(frame.address == caller for frame in callers) else None


def refused_release(crash: Crash) -> AllocationRecord | None:
    """The pending release, if glibc stopped the program because its pointer is no block's."""
    return pending_release(crash) if crash.message_has(_NEVER_ALLOCATED) else None


def _crashed_release(crash: Crash) -> tuple[int, Block | None] | None:
    """The address whose release crashed, and the block that held it before that release."""
    release = pending_release(crash) if crash.fault or _failed_check(crash) else None
    if release is None:
        return None
    earlier = [record for record in crash.dump.allocations if record is not release]
    return release.address, block_at(blocks(earlier, crash.platform.page_size), release.address)


def double_free(crash: Crash) -> Diagnosis | None:
    address, block = _crashed_release(crash) or (None, None)
    recorded = bool(block and block.freed and block.address == address)
    # glibc also says "double free or corruption" of a live block, when an overrun has cleared a bit
    # in the next block's header. Only its tcache check, which says "detected", is sure.
    said = crash.message_has(_FREED_ALREADY) and (not block or "detected" in crash.message)
    if not (recorded or said):
        return None
    is_sure = recorded or "detected" in crash.message
    return Diagnosis(
        "double-free",
        f"{say.a_block(block) if block else 'a block'} was freed twice"
        + ("" if is_sure else _OR_DAMAGED),
        say.sentences(
            _failed_check(crash),
            *say.history(crash, block),
            f"It is being freed {'again ' * is_sure}{say.site(crash.frames)}.",
        ),
        "certain" if is_sure else "likely",
        say.sentences(
            "Give the block one owner, or clear the pointer when it is freed.",
            None if recorded else say.check_the_heap(crash, "find the first free"),
        ),
    )


def _not_a_block(crash: Crash, address: int, block: Block | None) -> str | None:
    """Says where the address is, if that proves that it is not the start of a heap block."""
    stack, sp = crash.mapping("stack"), crash.sp
    if block:
        return None if block.address == address else say.position(address, block)
    if module := crash.module_at(address):
        return f"in the static data of {basename(module.path)}"
    if sp and sp <= address < (stack.end if stack else sp + _NEAR_FRAMES):
        return "on the stack"
    # `free` faulted as it read the header that would lie just before the block.
    if crash.fault and 0 <= address - (crash.fault.number or 0) <= crash.allocator.header_size:
        above = crash.mapping("above")
        if above and above.start <= address:
            return f"at the start of {say.a_mapping(above)}"
        return "in no memory that the process can use"
    return None


def _why_invalid(crash: Crash, address: int, block: Block | None) -> str | None:
    if address:
        where = _not_a_block(crash, address, block)
        return where and f"{address:#x} is {where}."
    # The dump withholds what cannot be an address.
    value = crash.fault and crash.fault.value
    held = f" {say.holds(value)}" if isinstance(value, str) else " is no address"
    return f"The pointer{held}, so it comes from freed, overwritten or uninitialised memory."


def _may_be_old_block(crash: Crash, address: int | None) -> bool:
    """Whether the address may be that of a valid block which is too old to be on record.

    That is so if it is aligned and lies among small blocks. An overrun of its header is then more
    likely than a bad pointer.
    """
    if not address or address % _GLIBC_ALIGNMENT:
        return False
    small = (block for block in crash.blocks if block.size and block.size < _GLIBC_MMAP_THRESHOLD)
    return any(abs(block.address - address) < _SAME_HEAP for block in small if block.allocated)


def invalid_free(crash: Crash) -> Diagnosis | None:
    address, block = _crashed_release(crash) or (None, None)
    why = None if address is None else _why_invalid(crash, address, block)
    if not why and (block or not crash.message_has(_NEVER_ALLOCATED)):
        return None
    if not why and _may_be_old_block(crash, address):
        return None
    advice = "Free only the very pointer that was allocated, with the function that matches."
    made = block and block.allocated and block.allocated.operation
    if made == "new[]" and crash.thread_records[0].operation != "delete[]":
        advice = "What `new[]` made needs `delete[]`."
    purpose = "find what overwrote it" if why else "tell the two apart"
    return Diagnosis(
        "invalid-free",
        "free of a pointer that the allocator never returned" + ("" if why else _OR_DAMAGED),
        say.sentences(
            _failed_check(crash),
            why or "To the allocator, an overrun of the block before a valid pointer looks alike.",
            *say.history(crash, block),
        ),
        "certain" if why else "likely",
        say.sentences(advice, None if why and address else say.check_the_heap(crash, purpose)),
    )


def heap_corruption(crash: Crash) -> Diagnosis | None:
    """Any other crash inside the allocator means that something damaged its data earlier."""
    complaint, released = _failed_check(crash), _crashed_release(crash)
    inside = None
    if crash.fault and not crash.python_api_without_gil:
        own = tuple(frame for frame in reversed(crash.library_frames) if frame.owner == "runtime")
        inside = find_frame(own, _C_ALLOCATOR) or find_frame(
            crash.library_frames[:3], PYTHON_ALLOCATOR
        )
    if not (complaint or inside or released):
        return None
    block = released and released[1]
    routine = label(inside).removeprefix("_int_") if inside else "free"
    doubt = not block and crash.message_has(_NEVER_ALLOCATED)
    return Diagnosis(
        "heap-corruption",
        "the heap was damaged earlier, and the allocator has now "
        + ("noticed" if complaint else f"crashed in {routine}"),
        say.sentences(
            complaint or say.the_access(crash),
            say.victim(crash, "the allocator"),
            "The usual causes are a write past the end of a block, or to one that was freed.",
            block and f"What is being freed is {say.a_block(block)}, and the pointer is valid.",
            "To free a pointer into the middle of an old block looks alike." if doubt else None,
            *say.history(crash, block),
        ),
        "certain" if complaint and not doubt else "likely",
        say.sentences(say.check_the_heap(crash)),
    )
