"""`resolve` on random addresses in libpython. Each peer gives functions, lines and inlining."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import CRASHSCOPE, FailureError, run, tool
from benchmarks.subjects import interpreter, random_addresses, run_uncached

TABLE = "targets"
ADDRESSES = 100_000


def rows() -> Iterator[Row]:
    binary, seeds = interpreter(), count()

    def timed(start: partial) -> float:
        # Every run has new addresses, so the cache holds what DWARF says, not the last output.
        result = start(r"ceval\.c:\d+", stdin=random_addresses(ADDRESSES, next(seeds)))
        if result.stdout.count(".c:") < ADDRESSES * 0.9:
            raise FailureError(f"{start.args[0]} found too few lines")
        return result.wall_ms

    starts = (
        partial(run_uncached, ["resolve", binary]),
        partial(run, [tool("llvm-symbolizer-19"), f"--obj={binary}"]),
        partial(run, [CRASHSCOPE, "resolve", binary]),
        partial(run, [tool("addr2line"), "-fie", binary]),
    )
    timed(starts[2])  # fills the cache
    runs = (partial(timed, start) for start in starts)
    uncached, llvm, cached, addr2line = in_turn(*runs, rounds=3, warm_up=False)
    for state, ours, target in ("empty cache", uncached, 2), ("cached", cached, 0.5):
        row = partial(Row, f"`resolve`, {ADDRESSES:,} addresses, {state}", ours)
        yield row("llvm-symbolizer", llvm, "ms", target)
        yield row("addr2line", addr2line, "ms", table="peers")


JOBS = {"libpython": rows}
