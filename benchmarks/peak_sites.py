"""Compares the sites at the peak with memray's and heaptrack's: `python -m benchmarks.peak_sites`.

Neither peer sees into an allocator that is linked into a library, so there the library's own
figure is the reference.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import memray

import crashscope
from benchmarks.harness import (
    CRASHSCOPE,
    PROGRAMS,
    PYTHON,
    Command,
    build,
    in_empty_folder,
    prepare,
    tool,
)

PYTHON_JOBS = (
    *("pandas_join", "pandas_objects", "polars_sort", "arrow_compute", "duckdb_tables"),
    *("torch_training", "flask_service", "json_to_sqlite"),
)
NATIVE_JOBS = "word_index", "graph"
MIB = 1 << 20
LEAST_SITE = 50 * MIB
SITES_A_JOB = 2

Sites = Counter[str]  # bytes by a line's number in Python, and by a function's name in C++


def our_sites(level: str, command: Command) -> Sites:
    """The default level writes a dump only when it is asked to."""
    options = "--heap", level, "--error-exitcode", 0
    prepare(CRASHSCOPE, "run", *options, "--", *command, *["dump"] * (level == "recent"))
    heap = crashscope.symbolize(crashscope.dumps(".")[0]).heap
    sites: Sites = Counter()
    for frame, size in heap.peak.sites if heap and heap.peak else ():
        if Path(frame.file or "").stem == "jobs":
            name = str(frame.line) if frame.language == "python" else frame.function or ""
            sites[name.partition("(")[0]] += size
    return sites


def memray_sites(job: Command) -> tuple[str, Sites]:
    options = "-m", "memray", "run", "-qf", "--trace-python-allocators", "-o", "memray.bin"
    if said := prepare(job[0], *options, *job[1:]):
        rows = map(str.split, said.splitlines())
        return "the library", Counter({line: int(size) for line, size in rows})
    sites: Sites = Counter()
    for record in memray.FileReader("memray.bin").get_high_watermark_allocation_records():
        lines = (line for _, file, line in record.stack_trace() if Path(file).stem == "jobs")
        # Python's arenas and a library's reservations are mappings, and no live memory of a line.
        if record.allocator != memray.AllocatorType.MMAP and (line := next(lines, None)):
            sites[str(line)] += record.size
    return "memray", sites


def heaptrack_sites(job: Command) -> tuple[str, Sites]:
    prepare(tool("heaptrack"), "-o", "trace", *job)
    options = "--flamegraph-cost-type", "peak", "-F", "stacks"
    prepare("heaptrack_print", *options, next(Path().glob("trace.*")))
    sites: Sites = Counter()
    for name, size in re.findall(r"\b(add_\w+)\(.* (\d+)$", Path("stacks").read_text(), re.M):
        sites[name] += int(size)
    return "heaptrack", sites


def rows(name: str, job: Command) -> Iterator[str]:
    peer, reference = (heaptrack_sites if name in NATIVE_JOBS else memray_sites)(job)
    ours = [our_sites(level, job) for level in ("track", "recent")]
    for site, size in reference.most_common(SITES_A_JOB):
        if size >= LEAST_SITE:
            errors = (f"{e[site] / size - 1:+.1%}" if e[site] > MIB else "unseen" for e in ours)
            place = f"line {site}" if site.isdigit() else f"`{site}`"
            yield f"| `{name}`, {place} | {peer} | {size / MIB:.0f} | {' | '.join(errors)} |"


def main() -> None:
    print("| Job and site | Reference | MiB | `track` | Default |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or (*PYTHON_JOBS, *NATIVE_JOBS):
        with in_empty_folder():
            job = [PYTHON, PROGRAMS / "jobs.py", name]
            if name in NATIVE_JOBS:
                job = [build(PROGRAMS / "jobs.cpp", "jobs"), name]
            print(*rows(name, job), sep="\n", flush=True)


if __name__ == "__main__":
    main()
