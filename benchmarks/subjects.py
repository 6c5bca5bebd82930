"""The programs, crashes and peers that several jobs share."""

import random
import signal
import statistics
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from elftools.elf.elffile import ELFFile

from benchmarks.comparison import Row, beyond, in_turn
from benchmarks.harness import (
    CRASHSCOPE,
    FIGURE,
    PROGRAMS,
    PYTHON,
    AbsentError,
    Command,
    Process,
    Result,
    build,
    package,
    run,
    started,
    tool,
    write,
)
from benchmarks.watching import BARE, run_at

Timer = Callable[[], float]

SEGV = -signal.SIGSEGV
PYTHON_TARGET, C_TARGET = 1.15, 1.4  # the default level's, for any program
WORKLOAD = [PYTHON, PROGRAMS / "workloads.py"]
MEMRAY = [PYTHON, "-m", "memray"]
CRASH = """
import ctypes, json
def hook(fields):
    return ctypes.string_at(0)
sorted([1], key=lambda _: json.loads('{"a": 1}', object_hook=hook))
"""
# A report of that crash has to name a line of Python, and a line of the interpreter's C.
OUR_CRASH_LINES = r"(?s)(?=.*hook .*crash\.py:4)(?=.*\.c:\d+)\A"
PYSTACKS_CRASH_LINES = r'(?s)\.c", line \d+.*crash\.py", line 4, in hook'


def wall_ms(command: Command, sign: str, **options: object) -> Timer:
    return lambda: run(command, sign, **options).wall_ms


def run_uncached(arguments: Command, sign: str, stdin: Path | None = None) -> Result:
    """Runs crashscope with an empty cache of symbols."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as cache:
        return run([CRASHSCOPE, *arguments], sign, env={"XDG_CACHE_HOME": cache}, stdin=stdin)


def pair_rows(level: str, target: float) -> Iterator[Row]:
    """LeakSanitizer needs frame pointers, and so its program is built with them."""
    source = PROGRAMS / "malloc_pairs.c"
    plain = build(source, "plain", "-fomit-frame-pointer")
    sanitized = build(source, "lsan", "-fno-omit-frame-pointer", "-fsanitize=leak")

    def nanoseconds(level: str, *command: Path | int) -> float:
        return run_at(level, command, FIGURE).figure

    for label, *shape in ("one stack", 1, 1), ("1,024 stacks", 1, 1024), ("two threads", 2, 1):
        ways = (level, plain), (BARE, plain), (BARE, sanitized)
        runs = (partial(nanoseconds, *way, 1_000_000, *shape) for way in ways)
        ours, bare, theirs = in_turn(*runs, rounds=7, warm_up=False)
        label = f"`{level}`, added to a malloc/free pair: {label}"
        yield Row(label, beyond(ours, bare), "LeakSanitizer", beyond(theirs, bare), "ns", target)


def workload_seconds(level: str, name: str) -> float:
    return run_at(level, [*WORKLOAD, name], FIGURE).figure


def mean_slowdowns(rows: Sequence[Row]) -> list[float]:
    """The geometric mean of the rows' ratios in each round."""
    rounds = zip(*(row.ratios for row in rows), strict=True)
    return [statistics.geometric_mean(ratios) for ratios in rounds]


def memray_recording(*arguments: str | Path) -> Command:
    """With native stacks and Python's allocators, as `track` has them."""
    package("memray")
    return [*MEMRAY, "run", "-f", "--native", "--trace-python-allocators", "-o", "heap", *arguments]


def take_core(name: str) -> Path:
    if not (core := next((p for p in Path().glob("core*") if p.suffix != ".txt"), None)):
        raise AbsentError("needs core files in the working folder: see kernel.core_pattern")
    return core.rename(name).absolute()


def core_of(command: Command, name: str) -> Path:
    """The kernel's core file of a command's crash."""
    run(["sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "-", *command], "", status=SEGV)
    return take_core(name)


def dump_of(command: Command, name: str) -> Path:
    watched = [CRASHSCOPE, "run", "--dump", name, "--", *command]
    run(watched, "SIGSEGV", status=128 + signal.SIGSEGV)
    return Path(name).absolute()


def python_crash(first_line: str = "") -> Command:
    return [PYTHON, write("crash.py", first_line + CRASH)]


def pystack_core(core: Path) -> Command:
    return [tool("pystack"), "core", "--native", core, PYTHON]


@contextmanager
def waiting_threads(count: int, *options: str) -> Iterator[tuple[Process, str]]:
    """A running process with that many threads, and its ID. It has to outlive the block."""
    with started([PYTHON, PROGRAMS / "threads.py", count, *options]) as process:
        yield process, process.wait_for(r"^process (\d+)\n")[1]
        process.finish("")


def repeated(command: str, count: int) -> Command:
    return ["sh", "-ec", f"for i in $(seq {count}); do {command}; done; echo ran $i"]


def many_tests(count: int, marker: str = "") -> Command:
    """pytest on that many empty tests. One more says whether the library is loaded."""
    source = f"""
import pytest
{marker}
@pytest.mark.parametrize("n", range({count}))
def test_nothing(n): pass
def test_maps(): print("watched:", "libcrashscope" in open("/proc/self/maps").read())
"""
    return [PYTHON, "-m", package("pytest"), "-qs", write(f"test_{count}.py", source)]


def interpreter() -> Path:
    folder, name = sysconfig.get_config_vars("LIBDIR", "INSTSONAME")
    is_shared = sysconfig.get_config_var("Py_ENABLE_SHARED")
    return Path(folder, name) if is_shared else Path(PYTHON).resolve()


def random_addresses(count: int, seed: int) -> Path:
    """A file of addresses in the interpreter's code."""
    with interpreter().open("rb") as stream:
        text = ELFFile(stream).get_section_by_name(".text").header
    chosen = random.Random(seed).sample(range(text.sh_addr, text.sh_addr + text.sh_size), count)
    return write(f"addresses-{count}", "".join(f"{address:#x}\n" for address in chosen))
