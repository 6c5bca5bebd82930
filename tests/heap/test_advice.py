"""A finding starts at the code that matters, and says what to do."""

import re
import sys

import pytest

from crashscope.analysis.heap.sites import is_wrapper
from crashscope.analysis.model import Frame
from crashscope.report import text
from tests.heap.watching import watch
from tests.support import build, write

LEAKS = """
    #include <stdlib.h>
    void *volatile block;
    int main(void) {
        for (int i = 0; i < 100; i++) block = malloc(300);
        for (int i = 0; i < 100; i++) block = malloc(200);
        for (int i = 0; i < 100; i++) { block = malloc(100); if (i % 4) free(block); }
    }
"""


def test_each_kind_of_leak_gets_its_advice_once(tmp_path):
    report = watch(tmp_path, "track", build(write(tmp_path / "leaks.c", LEAKS))).report
    assert [finding.advice.split()[0] for finding in report.findings] == ["Free", "Free", "Look"]
    assert text.render(report).count("Next: ") == 2


def test_pythons_allocator_is_folded_away(tmp_path):
    code = """
        import ctypes
        for number in range(1000):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"x" * (number + 600)))
    """
    report = watch(tmp_path, "track", sys.executable, "-S", write(tmp_path / "a.py", code)).report
    shown = text.render(report)
    assert "Next: Look for a missing `Py_DECREF`" in shown
    assert "PyObject_Malloc" not in shown


@pytest.mark.parametrize(
    "name",
    ["xmalloc", "g_try_malloc0_n", "sqlite3MemMalloc", "Perl_safesysrealloc", "ruby_xmalloc2"],
)
def test_a_wrapper_of_the_allocator_is_no_site(name):
    assert is_wrapper(Frame("native", name, None, None, "program"))


@pytest.mark.parametrize("name", ["grow_table_by_realloc", "malloc_table", "make_node"])
def test_a_function_with_a_purpose_is_no_wrapper(name):
    assert not is_wrapper(Frame("native", name, None, None, "program"))


def test_a_leak_through_ctypes_starts_at_its_python_line(tmp_path):
    code = "import ctypes\nfor _ in range(50): ctypes.CDLL(None).malloc(900)"
    report = watch(tmp_path, "track", sys.executable, "-S", write(tmp_path / "a.py", code)).report
    assert re.search(r"Allocated at\n +\.\.\. .*_ctypes.*\n  Py  <module>", text.render(report))
