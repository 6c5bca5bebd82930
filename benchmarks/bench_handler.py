"""What installing costs at start-up, and how long a crash takes."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, milliseconds, side_by_side

ROOT = Path(__file__).parent.parent

CRASH = """
import ctypes, resource, sys, threading, time
mode, threads = sys.argv[1], int(sys.argv[2])
hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
resource.setrlimit(resource.RLIMIT_CORE, (hard if mode == "core" else 0, hard))
if mode == "crashscope":
    import crashscope
    crashscope.install()
for _ in range(threads - 1):
    threading.Thread(target=time.sleep, args=(60,)).start()
print(time.monotonic(), flush=True)
ctypes.string_at(0)
"""


def fault_to_exit(scratch: Path, mode: str, threads: int) -> float:
    command = [sys.executable, "-c", CRASH, mode, str(threads)]
    faulted = float(subprocess.run(command, cwd=scratch, capture_output=True).stdout)
    elapsed = (time.monotonic() - faulted) * 1000
    left = list(scratch.glob("core*"))
    if bool(left) != (mode != "bare"):
        raise SystemExit(f"mode {mode} left {left}; core files must go to the working folder")
    for path in left:
        path.unlink()
    return elapsed


def start_up_row(scratch: Path) -> Row:
    """In an empty environment, since the start-up files of a full one would flatter us."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch / "env"], check=True)
    (next(scratch.glob("env/lib/*/site-packages")) / "crashscope").symlink_to(ROOT / "crashscope")
    jobs = (
        partial(milliseconds, [scratch / "env/bin/python", "-c", code], cwd=scratch)
        for code in ("pass", "import crashscope; crashscope.install()")
    )
    bare, ours = side_by_side(*jobs, rounds=60)
    return Row("Added by `import` and `install()`", ours - bare, "bare start-up", bare, "ms", 0.6)


def measure(scratch: Path) -> Iterator[Row]:
    yield start_up_row(scratch)
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        raise SystemExit("the comparison with core files needs `ulimit -Hc` above 0")
    jobs = (partial(fault_to_exit, scratch, mode, 1) for mode in ("bare", "crashscope", "core"))
    bare, ours, core = side_by_side(*jobs, rounds=21)
    yield Row("Added from fault to exit", ours - bare, "kernel core file", core - bare, "ms", 0.5)
    (many,) = side_by_side(partial(fault_to_exit, scratch, "crashscope", 200), rounds=5)
    yield Row("Fault to exit, 200 threads", many, "budget", 500, "ms", 1)
