"""Facts that bear on a crash whatever its cause, such as a missing GIL or a shutdown.

After a rule has named the cause, each circumstance may give a clue. None of them changes the cause,
so the signature does not depend on them. Of the clues that explain the crash the first one counts,
so each stands before those whose evidence is weaker.
"""

from crashscope.analysis.circumstances import calls, known, lifetime, neighbours, pools, victims
from crashscope.analysis.circumstances.clue import Circumstance

# These apply even where the thread stopped at a random place, as in a hang or a stack overflow.
OF_ANY_STOP: tuple[Circumstance, ...] = (
    neighbours.deadlock,
    calls.generated_code,
    lifetime.signal_handler,
    lifetime.start_up,
    lifetime.shutdown,
)
OF_A_CRASH: tuple[Circumstance, ...] = (
    lifetime.thread_ended_by_python,
    lifetime.python_after_shutdown,
    calls.without_gil,
    calls.freed_callback,
    calls.failed_allocation,
    neighbours.copies,
    known.known_crash,
    victims.freed_object,
    victims.borrowed_memory,
    pools.worker_thread,
    neighbours.foreign_thread,
    neighbours.other_threads,
    neighbours.shared_container,
    victims.garbage_collection,
    victims.inside_interpreter,
    victims.damaged_heap,
    neighbours.forked,
    calls.library_routine,
    calls.arguments,
    calls.freed_in_register,
    calls.foreign_call,
    known.contract,
    *OF_ANY_STOP,
)
