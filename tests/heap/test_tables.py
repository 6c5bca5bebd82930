"""The tracker's tables stay exact under load, and are ranked rightly."""

import ctypes
import itertools
import random

from tests.heap.watching import PROGRAMS, watch
from tests.support import ROOT, build, missing, run

NATIVE = ROOT / "crashscope/native"


def test_the_tables_pass_thread_sanitizer(tmp_path):
    sources = [NATIVE / f"heap/tables/{name}.c" for name in ("blocks", "regions", "stack_tree")]
    sources += [NATIVE / "os/lock.c", NATIVE / "os/memory.c"]
    flags = ["-O1", "-fsanitize=thread", "-pthread", f"-I{NATIVE}"]
    program = build(PROGRAMS / "tables.c", *sources, *flags, output=tmp_path / "tables")
    result = run([program])
    if "unexpected memory mapping" in result.stderr:
        missing("a ThreadSanitizer that knows this kernel's address space")
    assert (result.returncode, result.stderr) == (0, "")


def test_the_first_items_are_sorted_as_by_a_whole_sort(tmp_path):
    flags = "-shared", "-fPIC", f"-I{NATIVE}"
    sort = ctypes.CDLL(build(NATIVE / "base/sort.c", *flags, output=tmp_path / "sort.so"))
    item = ctypes.POINTER(ctypes.c_int)
    is_less = ctypes.CFUNCTYPE(ctypes.c_bool, item, item)(lambda a, b: a[0] < b[0])
    chance = random.Random(1)
    for count, wanted in itertools.product([0, 1, 2, 3, 8, 33, 100], [0, 1, 2, 7, 33, 1000]):
        numbers = chance.choices(range(50), k=count)
        items = (ctypes.c_int * count)(*numbers)
        sizes = map(ctypes.c_size_t, (count, wanted, ctypes.sizeof(ctypes.c_int)))
        sort.cs_sort_first(items, *sizes, is_less)
        assert items[:wanted] + sorted(items[wanted:]) == sorted(numbers)


def test_a_million_blocks_in_64_threads_are_counted_exactly(tmp_path):
    source = ROOT / "benchmarks/programs/live_blocks.c"
    program = build(source, "-O2", "-pthread", output=tmp_path / "live")
    report = watch(tmp_path, "track", program, "1024000", "64", "24").report
    assert report.findings == ()
    largest = report.heap.sites[0]
    assert (largest.frame.function, largest.blocks, largest.bytes) == ("work", 1024000, 24576000)
    assert 0.1 < largest.share < 1
