"""Says why tracked processes got no verdict, and what to do about it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from crashscope.launch import preloading, procfs
from crashscope.launch.tree import Process


@cache
def _why_not_preloaded(program: str) -> str:
    obstacle = preloading.obstacle(program)
    if obstacle:
        return f"{obstacle.reason}, so crashscope cannot be preloaded. {obstacle.remedy}"
    return (
        "crashscope was not preloaded. Pass on LD_PRELOAD and the CRASHSCOPE_ variables, and let "
        "its user read the library."
    )


def _reason(process: Process, is_killed: bool) -> str:
    if process.executing:
        return _why_not_preloaded(process.executing)
    if procfs.look_up(process.pid):
        return (
            "still running. A process that outlives `run` writes its own dump as it ends, for "
            "`crashscope symbolize`. Keep a daemon in the foreground to have it in this report."
        )
    how = "killed by SIGKILL" if is_killed else "ended by SIGKILL or a raw exit system call"
    last_seen = " Its last snapshot shows what it held." if process.snapshot else ""
    return f"{how}, so no leak scan ran.{last_seen} Let it end by exit() or SIGTERM."


def by_reason(processes: Iterable[Process], killed: int | None) -> dict[str, list[tuple[str, int]]]:
    """Names and IDs, under the words that follow them. `killed` is known to have had SIGKILL."""
    groups = defaultdict(list)
    for process in processes:
        groups[_reason(process, process.pid == killed)].append((process.name, process.pid))
    return groups
