"""`symbolize` and `triage` as whole commands, beside gdb and pystack on a core of that crash."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import CRASHSCOPE, PROGRAMS, PYTHON, build, package, prepare, run, tool
from benchmarks.subjects import (
    CRASH,
    OUR_CRASH_LINES,
    PYSTACKS_CRASH_LINES,
    SEGV,
    Timer,
    core_of,
    dump_of,
    pystack_core,
    python_crash,
    run_uncached,
    wall_ms,
)

TABLE = "targets"
LARGE_DWARF = 300 << 20
BATCH, BUGS = 100, 10

# pystack takes one core a launch. This pays for its start-up once, as `triage` does.
PYSTACK_BATCH = """
import sys
from pystack.__main__ import main
count, sys.argv = int(sys.argv[1]), sys.argv[2:]
for _ in range(count):
    main()
print("read", count)
"""


def backtrace(program: str | Path, core: Path, sign: str) -> Timer:
    settings = "-iex", "set auto-load off", "-iex", "set debuginfod enabled off"
    return wall_ms([tool("gdb"), "-nx", "-batch", *settings, "-ex", "bt", program, core], sign)


def python_rows() -> Iterator[Row]:
    dump, core = dump_of(python_crash(), "dump.txt"), core_of(python_crash(), "kernels")
    gdb, uncached, pystack, cached = in_turn(
        backtrace(PYTHON, core, r"builtin_sorted .* at .*\.c:\d+"),
        lambda: run_uncached(["symbolize", dump], OUR_CRASH_LINES).wall_ms,
        wall_ms(pystack_core(core), PYSTACKS_CRASH_LINES),
        wall_ms([CRASHSCOPE, "symbolize", dump], OUR_CRASH_LINES),
        rounds=11,
    )
    yield Row("`symbolize`, empty cache", uncached, "gdb `bt`", gdb, "ms", 0.5)
    yield Row("`symbolize`, empty cache", uncached, "pystack", pystack, "ms", 1)
    yield Row("`symbolize`, cached", cached, "pystack", pystack, "ms", 0.5)


def core_rows() -> Iterator[Row]:
    for label, megabytes in ("", 0), (" of 2 GB", 2048):
        core = core_of(python_crash(f"kept = b'x' * ({megabytes} << 20)"), "kernels")
        with core.open() as file:
            os.fsync(file)  # or it would be written out during the timing
        ours, theirs = in_turn(
            wall_ms([CRASHSCOPE, "symbolize", core], OUR_CRASH_LINES),
            wall_ms(pystack_core(core), PYSTACKS_CRASH_LINES),
            rounds=11,
        )
        yield Row(f"`symbolize CORE`{label}, cached", ours, "pystack", theirs, "ms", 0.8)


def build_large() -> Path:
    """Links one unit as often as it takes, which costs seconds where compiling would take hours."""
    tool("ld.lld")
    unit = build(PROGRAMS / "large_unit.cpp", "unit.o", "-c")
    sections = map(str.split, prepare("size", "-A", unit).splitlines())
    debug = (row for row in sections if row and row[0].startswith(".debug_"))
    each = sum(int(size) for name, size, _ in debug if not name.endswith("_str"))  # strings merge
    units = [unit] * -(-LARGE_DWARF // each)
    return build(PROGRAMS / "large_main.cpp", "large", "-fuse-ld=lld", "-Wl,--build-id", *units)


def large_rows() -> Iterator[Row]:
    program, line = build_large(), r"large_main\.cpp:9"
    dump, core = dump_of([program], "dump.txt"), core_of([program], "kernels")
    ours, gdb = in_turn(
        lambda: run_uncached(["symbolize", dump], line).wall_ms,
        backtrace(program, core, line),
        rounds=3,
        warm_up=False,
    )
    yield Row("`symbolize`, 300 MB of DWARF, empty cache", ours, "gdb `bt`", gdb, "ms", 0.25)


def triage_rows() -> Iterator[Row]:
    package("pystack")
    core = core_of(python_crash(), "kernels")
    Path("dumps").mkdir()
    for number in range(BATCH):
        name = f"hook{number % BUGS}"
        code = CRASH.replace("def hook", f"def {name}").replace("=hook", f"={name}")
        install = f"import crashscope; crashscope.install('dumps/{number}.txt')"
        run([PYTHON, "-c", install + code], f"{number}.txt", status=SEGV)
    batch = [PYTHON, "-c", PYSTACK_BATCH, BATCH, *pystack_core(core)]
    ours, theirs = in_turn(
        lambda: run_uncached(["triage", "dumps"], f"{BATCH} dumps.* {BUGS} ").wall_ms,
        wall_ms(batch, f"in hook$(?s:.*)^read {BATCH}"),
        rounds=1,
        warm_up=False,
    )
    label = f"`triage`, {BATCH} crashes, empty cache"
    yield Row(label, ours, "pystack, in one process", theirs, "ms", table="peers")


JOBS = {"python": python_rows, "core": core_rows, "large": large_rows, "triage": triage_rows}
