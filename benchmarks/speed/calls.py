"""The other calls and commands, each beside the nearest thing that a user would do instead."""

from collections.abc import Iterator
from functools import partial

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import CRASHSCOPE, PYTHON, run, tool, write
from benchmarks.subjects import MEMRAY, many_tests, memray_recording, wall_ms

TABLE = "peers"

TIMED = """
import faulthandler, os, sys, threading, time, timeit, tracemalloc, crashscope
def idle_threads():
    for _ in range(20):
        threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
def thread():
    started = threading.Thread(target=int)
    started.start()
    started.join()
def fork():
    assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0
def deadline():
    with crashscope.deadline(30):
        pass
def dump_later():
    faulthandler.dump_traceback_later(30)
    faulthandler.cancel_dump_traceback_later()
def dump_tracebacks():
    with open("tracebacks", "w") as file:
        faulthandler.dump_traceback(file)
    os.remove("tracebacks")
def work():
    return [str(number) * 3 for number in range(10_000)]
def leak_check():
    with crashscope.leak_check() as check:
        work()
    assert not check.findings
def snapshots():
    tracemalloc.start(25)
    before = tracemalloc.take_snapshot()
    work()
    tracemalloc.take_snapshot().compare_to(before, "traceback")
    tracemalloc.stop()
if sys.argv[1] == "True":
    crashscope.install()
exec(sys.argv[2])
count = int(sys.argv[4])
print(timeit.timeit(sys.argv[3], globals=globals(), number=count) / count * 1e6)
print("watched:", "libcrashscope" in open("/proc/self/maps").read())
"""
# The call and its statement, the peer and its statement, how many calls, and their set-up.
CALLS = [
    ("`heartbeat()`", "crashscope.heartbeat()", "`time.time()`", "time.time()", 10**5, ""),
    ("`annotate()`", "crashscope.annotate(a=1)", "`os.stat()`", "os.stat('.')", 10**4, ""),
    ("`deadline()`", "deadline()", "faulthandler", "dump_later()", 1000, ""),
    ("Starting a thread", "thread()", "bare", "thread()", 1000, ""),
    ("`os.fork()`", "fork()", "bare", "fork()", 100, ""),
    (
        "`write_dump()`, 20 threads",
        "os.remove(crashscope.write_dump())",
        "faulthandler",
        "dump_tracebacks()",
        20,
        "idle_threads()",
    ),
    ("`leak_check()`, 10,000 objects", "leak_check()", "tracemalloc", "snapshots()", 3, ""),
]


def python_rows() -> Iterator[Row]:
    def microseconds(is_ours: bool, *arguments: str | int) -> float:
        return run([PYTHON, "-c", TIMED, is_ours, *arguments], f"watched: {is_ours}").figure

    for label, statement, peer, peers_statement, count, set_up in CALLS:
        ours, theirs = in_turn(
            partial(microseconds, True, set_up, statement, count),
            partial(microseconds, False, set_up, peers_statement, count),
            rounds=3,
            warm_up=False,
        )
        yield Row(label, ours, peer, theirs, "µs")


def run_rows() -> Iterator[Row]:
    """The fixed cost of `run`, with a program that only says whether it has the library."""
    program = ["grep", "-c", "libcrashscope", "/proc/self/maps"]
    recent, track, heaptrack = in_turn(
        wall_ms([CRASHSCOPE, "run", "--", *program], r"^[1-9]$"),
        wall_ms([CRASHSCOPE, "run", "--heap", "track", "--", *program], "Heap report"),
        wall_ms([tool("heaptrack"), tool("true")], "heaptrack stats"),
        rounds=7,
    )
    yield Row("`run`, its fixed cost", recent, "heaptrack", heaptrack, "ms")
    yield Row("`run --heap track`, with its report", track, "heaptrack", heaptrack, "ms")


def pytest_rows() -> Iterator[Row]:
    pytest = many_tests(2000)
    ours, theirs = in_turn(
        wall_ms([*pytest, "--crashscope"], "watched: True(?s:.*)2001 passed"),
        wall_ms(pytest, "watched: False(?s:.*)2001 passed"),
        rounds=3,
        warm_up=False,
    )
    yield Row("`pytest --crashscope`, 2,000 tests", ours, "pytest", theirs, "ms")


def watch_rows() -> Iterator[Row]:
    program = write("imports.py", "import asyncio, json, sqlite3")
    run([CRASHSCOPE, "run", "--heap", "track", "--", PYTHON, program], "Heap report")
    run(memray_recording(program), "Successfully generated profile")
    ours, theirs = in_turn(
        wall_ms([CRASHSCOPE, "watch", "--once"], r"imports\.py:1"),
        wall_ms([*MEMRAY, "summary", "heap"], "Location"),
        rounds=3,
        warm_up=False,
    )
    yield Row("`watch --once`", ours, "`memray summary`", theirs, "ms")


JOBS = {"python": python_rows, "run": run_rows, "pytest": pytest_rows, "watch": watch_rows}
