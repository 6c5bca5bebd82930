"""Decides whether a loss in other people's code repeats with the work.

Libraries and tools lose memory once as they start, compile or exit, often in hundreds of blocks, so
a count of blocks alone cannot tell. Any one of three signs does:

- Some blocks are warm: the program's line went on losing them after it had stopped doing anything
  new. native/heap/stacks/warm_up.h explains how that is known.
- There are more of them than one call could plausibly lose. This covers work so varied that it
  never warms up.
- The memory of their site has kept rising for longer than a start or a compile takes.
"""

from collections.abc import Sequence

from crashscope.analysis.heap.trend import Rise
from crashscope.dump.heap import Leak

# A stack's first block is warm if its own site was the line's last new one, so it takes two to show
# that the losses went on. No more are asked for, since even the last turns of a loop may do
# something new, such as to grow a table.
_FEWEST_WARM = 2
# One call may end with a short loop, as over the members of a new type. A test that looks for a
# leak makes ten calls or more.
_FEWEST_REPEATS = 8
# A system tool leaves it to the exit to free what it has for each of its options, files or symbols.
# The linker loses a dozen bytes for each section, so the count alone would fail a large build.
_FEWEST_WARM_IN_TOOL = 1000
_LEAST_BYTES_IN_TOOL = 1 << 20
# Numba loses about 300 blocks from one place in a large compile, and PySide 1,500 as it starts.
_MOST_IN_ONE_CALL = 5000
# Few compiles, links or starts take longer, even when tracking slows them.
LONGEST_TASK_MS = 30_000


def repeats(leaks: Sequence[Leak], rise: Rise | None, in_system_tool: bool) -> bool:
    """`leaks` are the direct ones of one bug. `rise` is their site's, if they explain it."""
    working = [leak for leak in leaks if not leak.in_import]
    if working and rise and rise.duration_ms >= LONGEST_TASK_MS:
        return True
    if in_system_tool:
        warm, lost = sum(leak.warm for leak in working), sum(leak.bytes for leak in working)
        return warm >= _FEWEST_WARM_IN_TOOL and lost >= _LEAST_BYTES_IN_TOOL
    ongoing = sum(leak.blocks for leak in working if leak.warm >= _FEWEST_WARM)
    return ongoing >= _FEWEST_REPEATS or sum(leak.blocks for leak in working) > _MOST_IN_ONE_CALL
