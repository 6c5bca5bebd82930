"""Each feature at its usual size and at ten times that, in CPU time beyond a trivial size.

A case is a generator. It prepares a job of the given size, and yields the function that times it.
"""

import gzip
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.comparison import Row, growth_row, growth_sizes, in_turn
from benchmarks.harness import (
    CRASHSCOPE,
    FIGURE,
    PROGRAMS,
    PYTHON,
    Command,
    FailureError,
    build,
    run,
    started,
    write,
)
from benchmarks.subjects import (
    SEGV,
    Timer,
    core_of,
    interpreter,
    many_tests,
    random_addresses,
    repeated,
    run_uncached,
    waiting_threads,
)

TABLE = "scale"

Case = Callable[[int], Iterator[Timer]]

FEATURES = [PYTHON, PROGRAMS / "features.py"]
LIBRARY = "void call(void (*next)(void)) { next(); }"
TRACK = "run", "--heap", "track"
KEEP_GOING = "run", "--heap", "check", "--keep-going"
FINDINGS_STATUS = 23


def cpu_ms(*arguments: str | Path | int, sign: str, times: int = 1, status: int = 0) -> Timer:
    """Times a command of ours, whose output must have the sign at least that many times."""

    def timer() -> float:
        result = run([CRASHSCOPE, *arguments], "", status=status)
        output = result.stdout + result.stderr
        if (found := output.count(sign)) < times:
            raise FailureError(f"{sign!r} stands {found} times, not {times}, in:\n{output[:3000]}")
        return result.cpu_ms

    return timer


def dump_left_by(feature: str, size: int) -> Path:
    is_crash = feature.startswith("crash")
    run([*FEATURES, feature, size], "the dump is" if is_crash else FIGURE, status=SEGV * is_crash)
    return Path(f"{feature}-{size}.txt")


def in_process(feature: str, size: int) -> Iterator[Timer]:
    yield lambda: run([*FEATURES, feature, size], FIGURE).figure


def in_a_log(dump: Path, copies: int) -> Path:
    """One dump, as if of that many processes. It must have had room for every thread."""
    if "threads%20fit" in (text := dump.read_text()):
        raise FailureError(f"{dump} is full, so the job is smaller than its row says")
    lines = [line.partition(" ")[2] for line in text.splitlines(keepends=True)]
    log = (f"web-1 | cs{pid} {line}" for pid in range(1, copies + 1) for line in lines)
    return write(f"{dump.stem}-{copies}.log", "".join(log))


def report(feature: str, options: Command, sign: str, copies: int, size: int) -> Iterator[Timer]:
    """A dump is small, so it may take copies for the work to stand clear of noise."""
    log = in_a_log(dump_left_by(feature, size), copies)
    yield cpu_ms("symbolize", log, *options, sign=sign, times=copies)


def pprof(size: int) -> Iterator[Timer]:
    dump, profile = dump_left_by("heap_sites", size), Path("heap.pb.gz")

    def timer() -> float:
        profile.unlink(missing_ok=True)
        result = run([CRASHSCOPE, "symbolize", dump, "--format", "pprof", "-o", profile], "")
        if f"lines{size}.py".encode() not in gzip.decompress(profile.read_bytes()):
            raise FailureError("the profile lacks the sites")
        return result.cpu_ms

    yield timer


def build_library(number: int, name: str) -> Path:
    flags = "-O0", "-shared", "-fPIC", "-nostdlib", f"-Wl,--build-id=0x{number:016x}"
    return build(write("library.c", LIBRARY), name, *flags)


def modules(size: int) -> Iterator[Timer]:
    for number in range(size):
        if not Path(f"{number}.so").exists():
            build_library(number, f"{number}.so")
    command = ["symbolize", dump_left_by("crash_through_libraries", size)]
    yield lambda: run_uncached(command, r"call .*library\.c:1").cpu_ms


def files_to_search(size: int) -> Iterator[Timer]:
    tree, other = Path(f"tree{size}"), build_library(1, "other")
    wanted = build_library(0, "0.so")
    dump = dump_left_by("crash_through_libraries", 1).rename(f"{size}.txt")
    tree.mkdir()
    for number in range(size):
        (tree / f"{number}.so").hardlink_to(other)
    shutil.move(wanted, tree / "moved.so")
    command = ["symbolize", dump, "--symbols", tree]
    yield lambda: run_uncached(command, r"call .*library\.c:1").cpu_ms


def dumps_in_a_log(size: int) -> Iterator[Timer]:
    log = in_a_log(dump_left_by("crash_at_depth", 10), size)
    yield cpu_ms("symbolize", log, sign="SIGSEGV", times=size)


def triage(size: int) -> Iterator[Timer]:
    log = in_a_log(dump_left_by("crash_at_depth", 10), size)
    yield cpu_ms("triage", log, sign=f"{size:,} dump")


def log_megabytes(size: int) -> Iterator[Timer]:
    number = random.Random(0).getrandbits
    noise = "".join(f"web-1 | GET /docs/{number(64):x} 200\n" for _ in range(28_000))
    log = write(f"log{size}", noise * (size - 1) + dump_left_by("crash_at_depth", 10).read_text())
    yield cpu_ms("symbolize", log, sign="SIGSEGV")


def addresses(size: int) -> Iterator[Timer]:
    listed = random_addresses(size, seed=0)
    sign = listed.read_text().split()[-1].removeprefix("0x")
    yield lambda: run([CRASHSCOPE, "resolve", interpreter()], sign, stdin=listed).cpu_ms


def dump_of_threads(size: int) -> Iterator[Timer]:
    with waiting_threads(size + 1) as (_, pid):
        yield cpu_ms("dump", pid, "--all-threads", sign="park")


def dump_of_children(size: int) -> Iterator[Timer]:
    script = f"for i in $(seq {size}); do sleep 600 & done; echo process $$; wait"
    with started(["sh", "-c", script]) as parent:
        pid = parent.wait_for(r"^process (\d+)\n")[1]
        yield cpu_ms("dump", pid, "--children", "--format", "json", sign='"threads"', times=size)


def core_file(size: int) -> Iterator[Timer]:
    core = core_of([*FEATURES, "crash_unwatched", size], f"kernels{size}")
    yield cpu_ms("symbolize", core, "--all-threads", sign="park")


def watch(size: int) -> Iterator[Timer]:
    with started([*FEATURES, "be_watched", size]) as process:
        pid = process.wait_for(r"^process (\d+)\n")[1]
        yield cpu_ms("watch", pid, "--once", sign=f"lines{size}.py")
        process.finish("")


def process_tree(size: int) -> Iterator[Timer]:
    yield cpu_ms(*TRACK, "--", *repeated("ls /", size), sign="Heap report: 0 findings")


def findings(bug: str, options: Command, sign: str, size: int) -> Iterator[Timer]:
    """A program in which that many functions each have the bug."""
    source = "#include <stdlib.h>\nchar *volatile p;\n"
    source += "".join(f"void f{n}(void) {{ {bug} }}\n" for n in range(size))
    source += f"int main(void) {{ {''.join(f'f{n}();' for n in range(size))} p = 0; }}\n"
    program = build(write(f"bugs{size}.c", source), f"bugs{size}", "-O0", "-w")
    yield cpu_ms(*options, "--", program, sign=sign, times=size, status=FINDINGS_STATUS)


def plugin(option: str, marker: str, size: int) -> Iterator[Timer]:
    command = [*many_tests(size, marker), option]
    yield lambda: run(command, f"watched: True(?s:.*)^{size + 1} passed").cpu_ms


def _threads_as(form: str, copies: int) -> tuple[str, int, Case]:
    case = partial(
        report, "crash_with_threads", ["--all-threads", "--format", form], "park", copies
    )
    dumps = f"{copies} dumps of " if copies > 1 else ""
    return f"`symbolize --format {form}`, {dumps}{{}} threads", 6, case


LEAK, DOUBLE_FREE = "p = malloc(100); p = malloc(100);", "p = malloc(8); free(p); free(p);"
# The label, the usual size and the case of each job.
CASES: dict[str, tuple[str, int, Case]] = {
    **{form: _threads_as(form, 15) for form in ("text", "json")},
    "markdown": _threads_as("markdown", 5),
    **{form: _threads_as(form, 1) for form in ("html", "sentry")},
    "depth": (
        "`symbolize`, 15 dumps of {} calls",
        60,
        partial(report, "crash_at_depth", ["--verbose"], "descend", 15),
    ),
    "modules": ("`symbolize`, {} modules, empty cache", 10, modules),
    "search": ("`symbolize`, {} files under `--symbols`", 500, files_to_search),
    "dumps": ("`symbolize`, {} dumps in a log", 20, dumps_in_a_log),
    "log": ("`symbolize`, {} MB of log", 10, log_megabytes),
    "triage": ("`triage`, {} dumps", 30, triage),
    "resolve": ("`resolve`, {} addresses", 20_000, addresses),
    "core": ("`symbolize CORE`, {} threads", 100, core_file),
    "dump": ("`dump PID`, {} threads", 100, dump_of_threads),
    "children": ("`dump PID --children`, {} processes", 10, dump_of_children),
    "write-dump": ("`write_dump()`, {} threads", 100, partial(in_process, "write_dump")),
    "hang": ("A hang timeout's dump, {} threads", 100, partial(in_process, "hang_timeout")),
    "hang-report": (
        "`symbolize`, 15 hangs of {} threads",
        6,
        partial(report, "hang_timeout", ["--all-threads"], "park", 15),
    ),
    "deadline": ("`deadline()` in {} tasks, and a dump", 2000, partial(in_process, "deadline")),
    "oom": ("An out-of-memory snapshot, {} MB and lines", 50, partial(in_process, "out_of_memory")),
    "oom-report": (
        "`symbolize`, 15 such snapshots of {} MB and lines",
        50,
        partial(report, "out_of_memory", [], "Out of memory", 15),
    ),
    "holders": ("The search for holders, {} entries", 20_000, partial(in_process, "holders")),
    "sites": ("A dump at `track`, {} sites", 1000, partial(in_process, "heap_sites")),
    "pprof": ("`symbolize --format pprof`, {} sites", 150, pprof),
    "watch": ("`watch PID --once`, {} MB and lines", 50, watch),
    "leak-check": ("`leak_check()`, {} objects", 30_000, partial(in_process, "leak_check")),
    "tree": ("`run --heap track`, {} processes", 30, process_tree),
    "keep-going": (
        "`run --keep-going --format json`, {} double frees",
        24,  # a dump has room for about 250
        partial(findings, DOUBLE_FREE, [*KEEP_GOING, "--format", "json"], '"double-free"'),
    ),
    "sarif": (
        "`run --format sarif`, {} leaks",
        50,
        partial(findings, LEAK, [*TRACK, "--format", "sarif"], '"ruleId"'),
    ),
    "pytest": (
        "`pytest --crashscope-timeout`, {} tests",
        200,
        partial(plugin, "--crashscope-timeout=60", ""),
    ),
    "no-leaks": (
        "`pytest --crashscope`, {} tests marked `no_leaks`",
        3,
        partial(plugin, "--crashscope", "@pytest.mark.no_leaks"),
    ),
}


def rows(label: str, size: int, case: Case) -> Iterator[Row]:
    with ExitStack() as stack:
        timers = [stack.enter_context(contextmanager(case)(n)) for n in growth_sizes(size)]
        timers[1]()  # fills the cache
        costs = in_turn(*timers, rounds=3, warm_up=False)
    yield growth_row(label.format(f"{10 * size:,}"), costs, size)


JOBS = {name: partial(rows, *case) for name, case in CASES.items()}
