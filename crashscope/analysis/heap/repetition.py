"""Decides whether a loss in other people's code repeats with the work.

Libraries and tools lose memory once as they start, compile or exit, often in hundreds of blocks, so
a count of blocks alone cannot tell. Any one of three signs does:

- The blocks are warm: the program's line went on losing them after it had stopped doing anything
  new. native/heap/stacks/warm_up.h explains how that is known.
- There are more of them than one call could plausibly lose. This covers work so varied that it
  never warms up.
- The memory of their site has kept rising for longer than a start or a compile takes.
"""

from collections.abc import Sequence

from crashscope.analysis.heap.trend import Rise
from crashscope.dump.heap import Leak

# One call may end with a short loop, as over the members of a new type. A test that looks for a
# leak makes ten calls or more.
_FEWEST_WARM = 8
# A system tool leaves it to the exit to free what it has for each of its options, files or symbols.
_FEWEST_WARM_IN_TOOL = 1000
# Numba loses about 300 blocks from one place in a large compile, and PySide 1,500 as it starts.
_MOST_IN_ONE_CALL = 5000
# Few compiles, links or starts take longer, even when tracking slows them.
LONGEST_TASK_MS = 30_000


def repeats(leaks: Sequence[Leak], rise: Rise | None, in_system_tool: bool) -> bool:
    """`leaks` are the direct ones of one bug. `rise` is their site's, if they explain it."""
    working = [leak for leak in leaks if not leak.in_import]
    if working and rise and rise.duration_ms >= LONGEST_TASK_MS:
        return True
    warm = sum(leak.warm for leak in working)
    if in_system_tool:
        return warm >= _FEWEST_WARM_IN_TOOL
    return warm >= _FEWEST_WARM or sum(leak.blocks for leak in working) > _MOST_IN_ONE_CALL
