"""Says what the heap monitor could not look at, so that "0 findings" always means that it looked.

Each sentence is printed after "Not checked:". It names what was out of sight, why, and what to do.
"""

import re
from collections.abc import Iterator

from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.names import bare_name
from crashscope.analysis.ownership import first_program_frame
from crashscope.analysis.wording import size
from crashscope.dump.model import Dump, Summary

_STOPPED = "Tracking stopped: "
_OTHER_ALLOCATORS = ("jemalloc", "tcmalloc", "mimalloc")
# The functions of those three, as they are named when they are linked into a program.
_ALLOCATOR_FUNCTION = re.compile(r"_?(?:rjem_|je_|mi_)|tcmalloc::|TCMalloc_")
# Most programs map a buffer or two. Below this they are no reason to doubt the report.
_LEAST_MAPPED = 4 << 20

_GAPS = {
    "malloc": "The blocks from the program's own `malloc`, which it calls directly. Build it "
    "without that allocator or sanitizer, so that it uses the C library's.",
    "objects": "Leaks of Python objects, because tracemalloc, the debug hooks of a free-threaded "
    "build or the program replaced Python's allocators. Run without that.",
    "guards": "Reads beside some blocks or after their release, because there was no room for "
    "more guard pages. Raise `ulimit -v`, `ulimit -d` or vm.max_map_count.",
    "unguarded": "Reads beside some blocks or after their release, because they had no guard page: "
    "too many were live at once, or they were over 1 GiB, aligned to more than a page, or needed "
    "their own allocator. Try a smaller job or, before Linux 6.13, raise vm.max_map_count.",
    "sampled": "Reads beside some Python objects or after their release. After a line's first "
    "1,024, only a sample has guard pages, unless your extension made them. Set "
    "PYTHONMALLOC=malloc to guard all.",
    "misuse": "Further misuse, because there was room for only the first 248 stacks. Fix these and "
    "run again.",
    "growth": "Growth, from the moment when the program's sandbox allowed no more threads. Run it "
    "with the sandbox off.",
}


def _missing_scan(summary: Summary) -> Iterator[str]:
    if summary.occasion == "running":
        yield (
            "Leaks, because the scan for them runs at the end, and this dump is from before. If "
            "the process was killed, let it exit or end it with SIGTERM."
        )
    elif not summary.scanned:
        yield (
            "Leaks, because the scan for them failed. It needs some spare memory and, on Linux, "
            "to read /proc."
        )


def _unjudged_frees(dump: Dump) -> str:
    allocator = dump.system.get("allocator")
    if dump.process.interposed and allocator in _OTHER_ALLOCATORS:
        return (
            f"Bad frees, because {allocator} also hands out blocks unseen; its own pointers may "
            "hide leaks too. Run with the C library's allocator."
        )
    return (
        "Bad frees, and all that was allocated before `install()`. Start the program with "
        "`crashscope run --heap track`."
    )


def _memory_outside(summary: Summary, sites: Sites) -> Iterator[str]:
    # Compilers and the like have pools of their own, about which the user can do nothing.
    if summary.mapped <= summary.bytes or sites.authorship.is_system_tool:
        return
    frames = sites.frames_of(summary.mapped_by)
    is_allocator = any(_ALLOCATOR_FUNCTION.match(bare_name(f.function or "")) for f in frames)
    if is_allocator or summary.mapped >= _LEAST_MAPPED:
        maker = first_program_frame(frames)
        name = (maker and maker.module) or "the program"
        what = "an allocator linked into" if is_allocator else "a pool or an allocator in"
        yield (
            f"Leaks in most of the memory: {size(summary.mapped)} is outside the heap, mapped by "
            f"{what} {name}. If that can be set or built to use `malloc`, do so."
        )


def sentences(dump: Dump, summary: Summary | None, sites: Sites) -> Iterator[str]:
    if summary is None:
        reasons = (note.removeprefix(_STOPPED) for note in dump.notes if note.startswith(_STOPPED))
        if reason := next(reasons, None):
            yield (
                f"The heap, from the moment when tracking stopped: {reason} Try a smaller job, "
                "more memory, or the C library's allocator."
            )
        else:
            yield "The heap, because the dump lacks its records. Get the whole dump, or run again."
        return
    yield from _missing_scan(summary)
    yield from (sentence for gap, sentence in _GAPS.items() if gap in summary.unchecked)
    if "malloc" in summary.unchecked:
        return  # that explains all the rest
    if "frees" in summary.unchecked:
        yield _unjudged_frees(dump)
    yield from _memory_outside(summary, sites)
