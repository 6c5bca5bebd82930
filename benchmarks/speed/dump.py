"""`dump PID` as a whole command, beside pystack and py-spy. All three give native frames too."""

from collections.abc import Iterator
from functools import partial

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import CRASHSCOPE, Process, tool
from benchmarks.subjects import Timer, waiting_threads, wall_ms

TABLE = "targets"


def dumpers(pid: str) -> list[Timer]:
    return [
        wall_ms([CRASHSCOPE, "dump", pid], r"(?s)\d interpreter frames.*park +threads\.py:\d+"),
        wall_ms([tool("pystack"), "remote", "--native", pid], r'(?s)in park.*\.c", line \d+'),
        wall_ms([tool("py-spy"), "dump", "--native", "--pid", pid], r"(?s)\.c:\d+.*park \("),
    ]


def held_during(dump: Timer, process: Process) -> float:
    """As the thread that computes sees it."""

    def longest_pause() -> float:
        process.ask("")
        return float(process.wait_for(r"^held (\S+)\n")[1])

    longest_pause()
    dump()
    return longest_pause()


def time_rows() -> Iterator[Row]:
    with waiting_threads(10) as (_, pid):
        ours, pystack, py_spy = in_turn(*dumpers(pid), rounds=11)
    row = partial(Row, "`dump PID`, ten threads, cached", ours)
    yield row("pystack", pystack, "ms", 0.5)
    yield row("py-spy", py_spy, "ms", table="peers")


def hold_rows() -> Iterator[Row]:
    """py-spy often fails to unwind a running thread, so here it takes only the Python frames."""
    with waiting_threads(10, "busy") as (process, pid):
        python_only = wall_ms([tool("py-spy"), "dump", "--pid", pid], r"park \(")
        runs = (partial(held_during, dump, process) for dump in (*dumpers(pid)[:2], python_only))
        ours, pystack, py_spy = in_turn(*runs, rounds=5)
    row = partial(Row, "`dump PID`, a busy thread is held", ours)
    yield row("budget", [10], "ms", 1)
    yield row("pystack", pystack, "ms", table="peers")
    yield row("py-spy, Python frames only", py_spy, "ms", table="peers")


JOBS = {"time": time_rows, "hold": hold_rows}
