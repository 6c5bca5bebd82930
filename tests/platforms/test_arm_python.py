"""CPython on aarch64."""

import shutil
import signal

import pytest

from tests import support
from tests.platforms.targets import FOREIGN, SIGNED
from tests.reports import crashed_frames, in_order, python_functions
from tests.support import ROOT, write

PYTHON = FOREIGN / "3.14-aarch64/bin/python"
LIBRARY = """
    #include <stdlib.h>
    void call_back(void (*function)(void)) { function(); }
    void store(int *slot) { *slot = 1; }
    void *reserve(void) { return malloc(4242); }
    void lose(void) { *(volatile char *)malloc(777) = 0; }
    void overrun(void) { ((volatile char *)malloc(32))[32] = 1; }
"""


@pytest.fixture
def script(tmp_path):
    """Writes a program that has `native`, and returns its command."""
    if not PYTHON.exists():
        support.missing("Python 3.14 for aarch64")
    SIGNED.build_c(tmp_path, LIBRARY, "-shared", "-fPIC", name="native.c")
    write(tmp_path / "helper.py", "import ctypes\nnative = ctypes.CDLL('./native')")
    return lambda text: [PYTHON, "-S", write(tmp_path / "app.py", text)]


@pytest.mark.parametrize("way", ["installed", "preloaded"])
def test_a_crash_has_merged_stacks(way, script, tmp_path):
    package = shutil.copytree(
        ROOT / "crashscope", tmp_path / "crashscope", ignore=shutil.ignore_patterns("lib", "native")
    )
    (package / "lib").symlink_to(SIGNED.library.parent)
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
    outcome = (SIGNED.run if way == "installed" else SIGNED.watch)(tmp_path, command)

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
def test_a_finding_has_python_frames(level, function, kind, script, tmp_path):
    command = script(f"""
        from helper import native
        def work():
            native.{function}()
        for _ in range(20):
            work()
    """)
    (finding,) = SIGNED.watch(tmp_path, command, heap=level).newest_report.findings
    assert finding.kind == kind
    assert in_order([function, "work", "<module>"], [f.function for f in finding.allocated])
