"""The rules that name the cause of a crash or a hang.

Each is a pure function of a `Crash`, and returns None unless its evidence is there.
"""

from crashscope.analysis.crash import Rule
from crashscope.analysis.rules import (
    aborts,
    allocator,
    bad_calls,
    dangling,
    hang,
    pointers,
    signals,
    stack,
    wild,
    windows,
)

# The first rule to answer wins, so each stands before the more general ones that it refines.
RULES: tuple[Rule, ...] = (
    hang.hang,
    windows.exception,
    signals.kernel_signal,
    signals.sent_signal,
    stack.stack_overflow,
    stack.stack_protector,
    dangling.freed_callback,
    pointers.truncated_pointer,
    dangling.link_from_freed_block,
    dangling.free_of_tcache_key,
    allocator.double_free,
    allocator.invalid_free,
    allocator.heap_corruption,
    aborts.python_fatal_error,
    aborts.assertion,
    aborts.rust_panic,
    aborts.uncaught_exception,
    aborts.abort,
    signals.divide_by_zero,
    signals.illegal_instruction,
    signals.truncated_mapping,
    dangling.unloaded_module,
    pointers.overrun,
    dangling.use_after_free,
    stack.smashed_return,
    dangling.pointer_from_freed_block,
    pointers.null_dereference,
    bad_calls.bad_call,
    pointers.write_to_readonly,
    wild.wild_pointer,
)
