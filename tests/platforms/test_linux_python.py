"""Merged stacks of CPython on the other Linux ports."""

import signal

import pytest

from tests.platforms.targets import PYTHON_TARGETS, name_of
from tests.reports import crashed_frames, in_order, python_functions
from tests.support import write

pytestmark = pytest.mark.parametrize("target", PYTHON_TARGETS, ids=name_of)
LIBRARY = """
    #include <stdlib.h>
    void call_back(void (*function)(void)) { function(); }
    void store(int *slot) { *slot = 1; }
    void *reserve(void) { return malloc(4242); }
    void lose(void) { *(volatile char *)malloc(777) = 0; }
    void overrun(void) { ((volatile char *)malloc(32))[32] = 1; }
"""


@pytest.fixture
def script(target, tmp_path):
    """Writes a program that has `native`, and returns its command."""
    target.build_c(tmp_path, LIBRARY, "-shared", "-fPIC", name="native.c")
    write(tmp_path / "helper.py", "import ctypes\nnative = ctypes.CDLL('./native')")
    return lambda text: [target.python, "-S", write(tmp_path / "app.py", text)]


@pytest.mark.parametrize("way", ["installed", "preloaded"])
def test_a_crash_has_merged_stacks(target, way, script, tmp_path):
    command = script(f"""
        import ctypes, _thread
        from helper import native
        if {way == "installed"}:
            __import__("crashscope").install()

        def wait():
            started.release()
            never.acquire()

        def inner():
            native.reserve()
            native.store(None)

        def outer():
            native.call_back(ctypes.CFUNCTYPE(None)(inner))

        started, never = _thread.allocate_lock(), _thread.allocate_lock()
        started.acquire(), never.acquire()
        _thread.start_new_thread(wait, ())
        started.acquire()
        outer()
    """)
    start = target.run if way == "installed" else target.watch
    outcome = start(tmp_path, command, env=target.package_in(tmp_path))

    assert outcome.status == -signal.SIGSEGV
    report = outcome.report
    functions = [frame.function for frame in crashed_frames(report)]
    assert in_order(["store", "inner", "call_back", "outer", "<module>", "Py_BytesMain"], functions)
    assert [thread.end for thread in report.threads] == ["root", "root"]
    assert python_functions(report.threads[1].frames) == ["wait"]
    (record,) = [record for record in report.allocations if record.size == 4242]
    assert in_order(["reserve", "inner"], [frame.function for frame in record.frames])


@pytest.mark.parametrize(
    ("level", "function", "kind"), [("track", "lose", "leak"), ("check", "overrun", "overflow")]
)
def test_a_finding_has_python_frames(target, level, function, kind, script, tmp_path):
    command = script(f"""
        from helper import native
        def work():
            native.{function}()
        for _ in range(20):
            work()
    """)
    outcome = target.watch(tmp_path, command, heap=level, env=target.package_in(tmp_path))
    (finding,) = outcome.newest_report.findings
    assert finding.kind == kind
    assert in_order([function, "work", "<module>"], [f.function for f in finding.allocated])
