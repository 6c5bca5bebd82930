"""Each job at ten times its usual size, beside ten runs at that size: a ratio above 1 means that
the cost grows faster than the job. The dumps are of real crashes, and the cache starts empty."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench_resolve import interpreter, write_addresses
from benchmarks.bench_symbolize import CRASHSCOPE
from benchmarks.harness import Row, milliseconds, side_by_side

Command = list[str | Path]

# No two stacks are alike and none repeats itself, so that the dump can fold nothing.
PROGRAM = """
import crashscope, ctypes, glob, random, resource, sys, threading
threads, depth = map(int, sys.argv[1:])
libraries = [ctypes.CDLL(path) for path in glob.glob("./*.so")]
ready = threading.Barrier(threads + 1)

def descend(choose, depth, end):
    if depth and choose(2): return descend(choose, depth - 1, end)
    if depth and choose(2): return descend(choose, depth - 1, end)
    if depth: return descend(choose, depth - 1, end)
    if libraries and end is fault: return libraries.pop().call(step)
    end()

def wait(): ready.wait(); threading.Event().wait()
def fault(): ready.wait(); ctypes.string_at(0)
step = ctypes.CFUNCTYPE(None)(lambda: descend(None, 0, fault))

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.setrecursionlimit(10_000)
crashscope.install()
for n in range(threads):
    threading.Thread(target=descend, args=(random.Random(n).randrange, 12, wait)).start()
descend(random.Random(0).randrange, depth, fault)
"""
LIBRARY = "void call(void (*next)(void)) { next(); }"


def crash(folder: Path, threads: int = 0, depth: int = 10) -> Path:
    (folder / "crash.py").write_text(PROGRAM)
    command = [sys.executable, "crash.py", str(threads), str(depth)]
    subprocess.run(command, cwd=folder, stderr=subprocess.DEVNULL)
    return folder / "core.txt"


def compile_library(path: Path, number: int) -> None:
    flags = ["-g", "-shared", "-fPIC", "-nostdlib", f"-Wl,--build-id=0x{number:016x}"]
    subprocess.run(["gcc", *flags, "-xc", "-", "-o", path], input=LIBRARY, text=True, check=True)


def threads(folder: Path, size: int, form: str) -> Command:
    return ["symbolize", crash(folder, threads=size), "--all-threads", "--format", form]


def depth(folder: Path, size: int) -> Command:
    return ["symbolize", crash(folder, depth=size), "--verbose"]


def modules(folder: Path, size: int) -> Command:
    for number in range(size):
        compile_library(folder / f"{number}.so", number)
    return ["symbolize", crash(folder)]


def dumps_in_a_log(folder: Path, size: int) -> Command:
    lines = [line.partition(" ")[2] for line in crash(folder).read_text().splitlines(True)]
    log = (f"web-1 | cs{pid} {line}" for pid in range(1, size + 1) for line in lines)
    (folder / "log").write_text("".join(log))
    return ["symbolize", folder / "log"]


def log_megabytes(folder: Path, size: int) -> Command:
    number = random.Random(0).getrandbits
    noise = "".join(f"web-1 | GET /docs/{number(64):x} 200\n" for _ in range(28_000))
    (folder / "log").write_text(noise * size + crash(folder).read_text())
    return ["symbolize", folder / "log"]


def files_to_search(folder: Path, size: int) -> Command:
    compile_library(folder / "0.so", 0)
    dump = crash(folder)
    (folder / "tree").mkdir()
    compile_library(folder / "other", 1)
    for number in range(size):
        (folder / "tree" / f"{number}.so").hardlink_to(folder / "other")
    shutil.move(folder / "0.so", folder / "tree" / "moved.so")
    return ["symbolize", dump, "--symbols", folder / "tree"]


def addresses(folder: Path, size: int) -> Command:
    write_addresses(interpreter(), folder / "addresses", 0, size)
    return ["resolve", interpreter(), *(folder / "addresses").read_text().split()]


JOBS: list[tuple[str, int, Callable[[Path, int], Command]]] = [
    *(
        (f"`symbolize --format {form}`, {{}} threads", 30, partial(threads, form=form))
        for form in ("text", "json", "markdown", "html", "sentry")
    ),
    ("`symbolize`, a stack of {} calls", 100, depth),
    ("`symbolize`, {} modules", 6, modules),
    ("`symbolize`, {} dumps in a log", 30, dumps_in_a_log),
    ("`symbolize`, {} MB of log", 10, log_megabytes),
    ("`symbolize`, {} files under `--symbols`", 1000, files_to_search),
    ("`resolve`, {} addresses", 5000, addresses),
]


def timed(command: Command, scratch: Path) -> float:
    with tempfile.TemporaryDirectory(dir=scratch) as cache:
        return milliseconds([CRASHSCOPE, *command], {"XDG_CACHE_HOME": cache})


def measure(scratch: Path) -> Iterator[Row]:
    private = os.environ | {"XDG_CACHE_HOME": str(scratch), "DEBUGINFOD_URLS": ""}
    for job, size, prepare in JOBS:
        commands = [prepare(Path(tempfile.mkdtemp(dir=scratch)), n) for n in (size, 10 * size)]
        subprocess.run([CRASHSCOPE, *commands[0]], capture_output=True, check=True, env=private)
        usual, large = side_by_side(*(partial(timed, c, scratch) for c in commands), rounds=2)
        yield Row(job.format(f"{10 * size:,}"), large, f"ten runs of {size:,}", 10 * usual, "ms", 1)
