"""The pprof export, as `go tool pprof` reads it."""

import re

import pytest

from crashscope.dump.reader import read_dump
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report import pprof
from tests.dump.samples import dump_of, read
from tests.heap.watching import watch
from tests.support import build, crashscope, run, tool, write

SOURCE = """
    #include <stdlib.h>
    void *kept[100], *volatile sink;
    void *xmalloc(size_t size) { return malloc(size); }
    void keep(int count) { while (count--) kept[count] = xmalloc(1000000); }
    void churn(void) { for (int i = 0; i < 5000; i++) free(sink = malloc(40)); }
    void spike(void) { free(sink = malloc(90000000)); }
    int main(int count, char **words) { spike(), keep(atoi(words[1])), churn(); }
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folders of two runs, which keep 3 and 10 blocks, each with its `heap.pprof`."""
    program = build(write(tmp_path_factory.mktemp("pprof") / "a.c", SOURCE), "-fno-builtin")
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    for folder, count in zip(folders, (3, 10), strict=True):
        watch(folder, "track", program, count)
        assert crashscope("symbolize", "core.txt", "-o", "heap.pprof", cwd=folder).returncode == 0
    return folders


def top(profile, *options):
    """The flat and the cumulative value of each name."""
    result = run([tool("go"), "tool", "pprof", "-top", "-unit=B", *options, profile])
    assert (result.returncode, result.stderr) == (0, "")
    rows = re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +(-?\d+)B? +\S+% +(.*)$", result.stdout, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def test_each_kind_of_sample(runs):
    profile = runs[0] / "heap.pprof"
    assert top(profile) == {"keep": (3_000_000, 3_000_000), "main": (0, 3_000_000)}
    assert top(profile, "-sample_index=inuse_objects")["keep"] == (3, 3)
    assert top(profile, "-sample_index=alloc_objects")["churn"] == (5000, 5000)
    assert top(profile, "-sample_index=peak_space")["spike"][0] == pytest.approx(9e7, rel=0.01)


def test_two_runs_differ_by_line(runs):
    before, after = (folder / "heap.pprof" for folder in runs)
    name, (flat, _) = next(iter(top(after, "-lines", f"-diff_base={before}").items()))
    assert (name.startswith("keep "), name.endswith("a.c:4"), flat) == (True, True, 7_000_000)


def test_standard_output_gets_the_same_bytes(runs):
    binary = {"text": False, "errors": None}
    piped = crashscope("symbolize", "core.txt", "--format", "pprof", cwd=runs[0], **binary)
    assert piped.stdout == (runs[0] / "heap.pprof").read_bytes()


def test_the_largest_numbers_still_make_a_profile(runs, tmp_path):
    report = Pipeline().report(read_dump(runs[0] / "core.txt"))
    heap = report.heap._replace(live_bytes=2**64 - 1, sites=(), stacks=())
    (tmp_path / "heap.pprof").write_bytes(pprof.render(report._replace(heap=heap)))
    assert list(top(tmp_path / "heap.pprof")) == ["[other lines]"]


def test_a_dump_without_a_heap_is_refused():
    with pytest.raises(CrashscopeError, match="has no record of it"):
        pprof.render(Pipeline().report(read(dump_of())[0]))
