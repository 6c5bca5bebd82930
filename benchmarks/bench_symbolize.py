"""The whole `crashscope symbolize` command, beside gdb and pystack on a core of the same crash."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, milliseconds, side_by_side

CRASHSCOPE, PYSTACK = (Path(sys.executable).with_name(name) for name in ("crashscope", "pystack"))
PROGRAMS = Path(__file__).parent / "programs"
GDB = ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off"]
LARGE_DWARF = 300 << 20

CRASH = """
import ctypes, json
def hook(fields):
    return ctypes.string_at(0)
sorted([1], key=lambda _: json.loads('{"a": 1}', object_hook=hook))
"""


def crash_twice(command: Sequence[str | Path], folder: Path) -> tuple[Path, Path]:
    """A dump and a core file of a program's crash."""
    dump, core = folder / "dump.txt", folder / "core"
    variables = os.environ | {"XDG_CACHE_HOME": str(folder / "first"), "DEBUGINFOD_URLS": ""}
    run = partial(subprocess.run, capture_output=True, cwd=folder, env=variables, text=True)
    run([CRASHSCOPE, "run", "--dump", dump, "--", *command])
    run([*GDB, "-readnever", "-ex", "run", "-ex", f"gcore {core}", "--args", *command])
    report = json.loads(run([CRASHSCOPE, "symbolize", "--format", "json", dump]).stdout)
    frames = [f for f in report["threads"][0]["frames"] if f["language"] == "native" and f["line"]]
    if len(frames) < 35 or not core.exists():
        raise SystemExit(f"{command[0]} needs DWARF, and gdb must be able to write its core")
    return dump, core


def symbolize(dump: Path, cache: Path | None) -> float:
    with tempfile.TemporaryDirectory(dir=dump.parent) as empty:
        return milliseconds(
            [CRASHSCOPE, "symbolize", dump], {"XDG_CACHE_HOME": str(cache or empty)}
        )


def backtrace(program: str | Path, core: Path) -> float:
    return milliseconds([*GDB, "-ex", "bt", program, core])


def build_large(folder: Path) -> Path:
    """Links one unit as often as it takes, which costs seconds where compiling would take hours."""
    compile_ = ["g++", "-g", "-O2", "-fuse-ld=lld", "-Wl,--build-id"]
    unit, program = folder / "unit.o", folder / "large"
    subprocess.run([*compile_, "-c", PROGRAMS / "large_unit.cpp", "-o", unit], check=True)
    sizes = subprocess.run(["size", "-A", unit], capture_output=True, text=True).stdout
    rows = [line.split() for line in sizes.splitlines() if line.startswith(".debug_")]
    each = sum(int(size) for name, size, _ in rows if not name.endswith("_str"))  # strings merge
    units = [unit] * -(-LARGE_DWARF // each)
    subprocess.run([*compile_, PROGRAMS / "large_main.cpp", *units, "-o", program], check=True)
    return program


def python_rows(folder: Path) -> Iterator[Row]:
    (folder / "crash.py").write_text(CRASH)
    dump, core = crash_twice([sys.executable, folder / "crash.py"], folder)
    cold, cached, gdb, pystack = side_by_side(
        partial(symbolize, dump, None),
        partial(symbolize, dump, folder / "cache"),
        partial(backtrace, sys.executable, core),
        partial(milliseconds, [PYSTACK, "core", "--native", core, sys.executable]),
        rounds=15,
    )
    yield Row("`symbolize`, a Python crash, empty cache", cold, "gdb `bt`", gdb, "ms", 0.5)
    yield Row("`symbolize`, a Python crash, cached", cached, "pystack", pystack, "ms", 0.5)


def large_row(folder: Path) -> Row:
    program = build_large(folder)
    dump, core = crash_twice([program], folder)
    jobs = partial(symbolize, dump, None), partial(backtrace, program, core)
    cold, gdb = side_by_side(*jobs, rounds=3)
    return Row("`symbolize`, 300 MB of DWARF, empty cache", cold, "gdb `bt`", gdb, "ms", 0.25)


def measure(scratch: Path) -> Iterator[Row]:
    for name in ("python", "large"):
        (scratch / name).mkdir()
    yield from python_rows(scratch / "python")
    yield large_row(scratch / "large")
