"""Uses one feature at a given size: `features.py NAME SIZE`.

A function checks that the feature did its job. The figure is the milliseconds of CPU time that the
process spent on it, in all of its threads.
"""

import asyncio
import ctypes
import os
import random
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import crashscope

name, size = sys.argv[1], int(sys.argv[2])
DUMP = Path(f"{name}-{size}.txt").absolute()
KEPT = {}


@contextmanager
def timed():
    start = time.process_time()
    yield
    print((time.process_time() - start) * 1000, flush=True)


def descend(choose, depth, end):
    """No two stacks are alike and none repeats itself, so that the dump can fold nothing."""
    if depth and choose(2):
        return descend(choose, depth - 1, end)
    if depth:
        return descend(choose, depth - 1, end)
    return end()


def park_threads(count):
    arrived = threading.Semaphore(0)

    def park():
        arrived.release()
        threading.Event().wait()

    threading.stack_size(256 << 10)  # which keeps a core file small
    for number in range(count):
        arguments = random.Random(number).randrange, 12, park
        threading.Thread(target=descend, args=arguments, daemon=True).start()
        arrived.acquire()


def allocate_on_lines(count, expression):
    """Each line is an allocation site of its own, and KEPT holds what it made."""
    source = Path(f"lines{count}.py").absolute()
    source.write_text("".join(f"KEPT[{number}] = {expression}\n" for number in range(count)))
    exec(compile(source.read_text(), source, "exec"))


def wait_for_dump():
    while not (DUMP.exists() and " end records=" in DUMP.read_text()[-80:]):
        time.sleep(0.05)


def expect(text, count=1):
    found = DUMP.read_text().count(text)
    assert found >= count, f"the dump has {text!r} {found} times, not {count}"


def crash_unwatched():
    park_threads(size)
    ctypes.string_at(0)


def crash_with_threads():
    crashscope.install(DUMP)
    crash_unwatched()


def crash_at_depth():
    crashscope.install(DUMP)
    sys.setrecursionlimit(size + 100)
    descend(random.Random(0).randrange, size, lambda: ctypes.string_at(0))


def crash_through_libraries():
    crashscope.install(DUMP)
    libraries = [ctypes.CDLL(f"./{number}.so") for number in range(size)]
    step = ctypes.CFUNCTYPE(None)(
        lambda: libraries.pop().call(step) if libraries else ctypes.string_at(0)
    )
    step()


def write_dump():
    crashscope.install(DUMP)
    park_threads(size)
    with timed():
        crashscope.write_dump()
    expect("park")


def hang_timeout():
    park_threads(size)
    with timed():
        crashscope.install(DUMP, hang_timeout=0.02)
        wait_for_dump()
    expect("kind=hang")
    expect("park")


def deadline():
    """Each task is within a deadline of its own, and one more is late."""

    async def request():
        with crashscope.deadline(600):
            await asyncio.Event().wait()

    async def serve():
        with timed():
            KEPT["tasks"] = [asyncio.create_task(request()) for _ in range(size)]
            await asyncio.sleep(0)
            with crashscope.deadline(0.02):
                wait_for_dump()

    crashscope.install(DUMP)
    asyncio.run(serve())
    expect("deadline-of=")
    expect("request")


def out_of_memory():
    """The heap has a megabyte on each line. What is timed is the step that nears the limit."""
    crashscope.install(DUMP)
    allocate_on_lines(size, "[b'x' * size_of for size_of in range(10_000, 10_100)]")
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    with timed():
        crashscope.install(memory_limit=resident)
        KEPT["last"] = [bytes(1 << 20) for _ in range(12)]  # the first look comes after 8 MB
    (snapshot,) = DUMP.parent.glob(f"{DUMP.stem}.running-*")
    snapshot.rename(DUMP)
    expect(f"lines{size}.py")


def holders():
    crashscope.install(DUMP, heap="track")
    KEPT["users"] = {number: {"visits": [str(number) * 20]} for number in range(size)}
    with timed():
        crashscope.write_dump()
    if size > 1000:  # a site of a few bytes is not among the largest
        expect("KEPT")


def heap_sites():
    crashscope.install(DUMP, heap="track")
    allocate_on_lines(size, "bytearray(10_000)")
    with timed():
        crashscope.write_dump()
    expect(f"lines{size}.py")


def be_watched():
    crashscope.install(DUMP)
    allocate_on_lines(size, "bytearray(1 << 20)")
    print("process", os.getpid(), flush=True)
    sys.stdin.read()


def leak_check():
    with crashscope.leak_check():  # the first does the imports, and puts the hooks in
        pass
    with timed(), crashscope.leak_check() as check:
        KEPT["words"] = [str(number) * 3 for number in range(size)]
        for number in range(size // 10 + 100):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(number % 50)))
    assert check.findings, "no leak was found"


DUMP.unlink(missing_ok=True)
globals()[name]()
