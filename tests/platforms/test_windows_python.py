"""CPython for Windows: install(), and the package's commands."""

import json

import pytest

from tests.platforms.wine import ABORTED, ACCESS_VIOLATION, FAST_FAIL, windows_python
from tests.reports import crashed_frames, in_order, python_functions
from tests.support import write

EXTENSION = """
    #include <Python.h>
    static int *volatile nowhere;
    static PyObject *call(PyObject *self, PyObject *function) {
        return PyObject_CallNoArgs(function);
    }
    static PyObject *crash(PyObject *self, PyObject *unused) {
        self = malloc(4242);
        *nowhere = 1;
    }
    static PyObject *lose(PyObject *self, PyObject *unused) {
        nowhere = malloc(777), nowhere = 0;
        PyBytes_FromStringAndSize(0, 100);
        Py_RETURN_NONE;
    }
    static PyMethodDef methods[] = {
        {"call", call, METH_O}, {"crash", crash, METH_NOARGS}, {"lose", lose, METH_NOARGS}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
    PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
"""
NESTED = "chain = ()\nfor _ in range(10**6): chain = filter(None, chain)\nnext(chain)"
MERGED = """
    import threading, time, crashscope
    crashscope.install()
    import native

    def idle():
        time.sleep(99)

    def caf\u00e9():
        native.crash()

    def outer():
        native.call(caf\u00e9)

    threading.Thread(target=idle, daemon=True).start()
    time.sleep(0.1)
    outer()
"""


def build_extension(wine, folder, version="3.12"):
    root = windows_python(version).parent
    flags = ["-shared", f"-I{root}/include", root / f"python{version.replace('.', '')}.dll"]
    flags += ["-DMS_WIN64", *["-DPy_GIL_DISABLED=1"] * version.endswith("t")]
    wine.build(write(folder / "native.c", EXTENSION), *flags, output=folder / "native.pyd")


def command(wine, folder, *arguments, **options):
    return wine.run(folder, [windows_python("3.12"), "-m", *arguments], **options).process


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"])
def test_a_crash_gives_a_merged_stack(wine, tmp_path, version):
    build_extension(wine, tmp_path, version)

    outcome = wine.run_python(tmp_path, MERGED, version)

    assert outcome.status == ACCESS_VIOLATION, outcome.process.stderr
    report = outcome.report
    frames = crashed_frames(report)
    order = ["crash", "caf\u00e9", "call", "outer", "<module>"]
    assert in_order(order, [frame.function for frame in frames])
    assert [frame.line for frame in frames if frame.language == "python"] == [9, 12, 16]
    assert report.threads[0].end == "root"
    assert any("idle" in python_functions(thread.frames) for thread in report.threads[1:])
    assert report.allocations[0].size == 4242
    assert python_functions(report.allocations[0].frames) == ["caf\u00e9"]
    assert 'program.py", line 9 in caf\u00e9' in outcome.process.stderr


@pytest.mark.parametrize(
    ("statement", "status", "cause"),
    [
        ("os.abort()", ABORTED, "abort"),
        ("faulthandler._sigsegv()", ABORTED, "sent-signal"),
        ("faulthandler.enable(); faulthandler._sigsegv()", ABORTED, "sent-signal"),
        ("faulthandler.enable(); faulthandler._read_null()", ACCESS_VIOLATION, "null-dereference"),
        (NESTED, 0xFD, "stack-overflow"),
        ("ctypes.pythonapi.Py_FatalError(b'no')", ABORTED, "python-fatal-error"),
    ],
)
def test_the_interpreters_own_endings(wine, tmp_path, statement, status, cause):
    script = f"import crashscope, ctypes, faulthandler, os\ncrashscope.install()\n{statement}"
    outcome = wine.run_python(tmp_path, script)
    report = outcome.symbolized(windows_python("3.12").with_name("python312.dll"))
    assert (outcome.status, report.diagnosis.cause) == (status, cause)
    assert python_functions(crashed_frames(report)) == ["<module>"]


@pytest.mark.parametrize("ending", ["native.lose()", "os.abort()"])
def test_with_microsofts_own_c_runtime(wine, tmp_path, ending):
    """The other tests get Wine's."""
    build_extension(wine, tmp_path)
    script = f"""
        import crashscope
        crashscope.install(heap="track")
        import ctypes, json, native, os, socket, sqlite3, threading
        thread = threading.Thread(target=lambda: open(__file__).close())
        thread.start()
        thread.join()
        for _ in range(10): {ending}
    """
    overrides = {"WINEDLLOVERRIDES": wine.variables["WINEDLLOVERRIDES"] + ";ucrtbase=n,b"}
    outcome = wine.run_python(tmp_path, script, env=overrides)
    report = outcome.report
    if ending == "os.abort()":
        assert (outcome.status, report.diagnosis.cause) == (FAST_FAIL, "abort")
        assert "windows-3.12/ucrtbase.dll" in report.dump.text
    else:
        assert [finding.bytes // finding.blocks for finding in report.findings] == [777, 133]


def test_a_fault_that_ctypes_turns_into_an_error_is_no_crash(wine, tmp_path):
    script = """
        import ctypes, crashscope
        crashscope.install()
        try:
            ctypes.string_at(8)
        except OSError:
            print("ok")
    """
    wine.run_python(tmp_path, script).assert_unharmed()


def test_a_worker_leaves_a_dump(wine, tmp_path):
    script = """
        import multiprocessing, os, crashscope
        if __name__ == "__main__":
            crashscope.install()
            worker = multiprocessing.Process(target=os.abort)
            worker.start()
            worker.join()
    """
    assert "BaseProcess.run" in [
        frame.function for frame in crashed_frames(wine.run_python(tmp_path, script).report)
    ]


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14"])
def test_track_finds_an_extensions_leaks_and_no_others(wine, tmp_path, version):
    build_extension(wine, tmp_path, version)
    script = """
        import crashscope
        crashscope.install(heap="track")
        import json, native, threading
        thread = threading.Thread(target=lambda: json.loads(json.dumps(list(range(9999)))))
        thread.start()
        thread.join()
        for _ in range(10):
            native.lose()
    """
    findings = wine.run_python(tmp_path, script, version).report.findings
    # A stale word may still point at the last of each.
    assert [(finding.kind, finding.blocks >= 9) for finding in findings] == [("leak", True)] * 2
    assert [finding.bytes // finding.blocks for finding in findings] == [777, 133]
    assert python_functions(findings[0].allocated) == ["<module>"]


def test_the_commands(wine, tmp_path):
    build_extension(wine, tmp_path)
    wine.run_python(tmp_path, MERGED)

    def crashscope(*arguments, **options):
        done = command(wine, tmp_path, "crashscope", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    text = crashscope("symbolize")
    assert "EXCEPTION_ACCESS_VIOLATION: write through a NULL pointer, `*nowhere`" in text
    assert "*nowhere = 1;" in text
    assert "native.crash()" in text
    report = json.loads(crashscope("symbolize", "--format", "json"))
    assert "Py_RunMain" in [frame["function"] for frame in report["threads"][0]["frames"]]
    for form in ("markdown", "html", "sentry"):
        assert "caf" in crashscope("symbolize", "--format", form)
    assert json.loads(crashscope("triage", ".", "--format", "json"))["groups"][0]["count"] == 1
    address = report["threads"][0]["frames"][0]["offset"]
    assert "native.c" in crashscope("resolve", "native.pyd", address)
    assert "native.pyd" in crashscope("symbols", "add", "native.pyd")
    (tmp_path / "native.pyd").unlink()
    assert "native.c:" in crashscope("symbolize")
    assert "-lcrashscope" in crashscope("flags")
    assert "triage" in crashscope("--help")
    refused = command(wine, tmp_path, "crashscope", "run", "--", "python")
    assert refused.returncode == 1
    assert "crashscope.install()" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_leak_check_watch_and_the_pytest_plugin(wine, tmp_path):
    build_extension(wine, tmp_path)
    tests = """
        import crashscope, native, os, subprocess, sys, time

        def test_leak():
            with crashscope.leak_check() as check:
                native.lose()
            assert check.findings[0].bytes == 777

        def test_watch():
            script = "import crashscope as c; c.install('live.txt', heap='track'); a = [0] * 999"
            subprocess.run([sys.executable, "-c", script], check=True, input=b"")
            watch = [sys.executable, "-m", "crashscope", "watch", "live.txt"]
            assert b"<module>" in subprocess.check_output(watch, input=b"", stderr=subprocess.PIPE)

        def test_crash():
            native.crash()
    """
    write(tmp_path / "test_it.py", tests)
    done = command(wine, tmp_path, "pytest", "-p", "crashscope.pytest_plugin", "--crashscope", "-x")
    assert done.returncode == ACCESS_VIOLATION, done.stdout + done.stderr
    assert "test_it.py::test_crash" in (tmp_path / "core.txt").read_text()


def test_a_strangers_dump_cannot_name_another_machines_file(wine, tmp_path):
    script = r"""
        from crashscope.symbols.files.safe import local_path
        for path in ("//./C:/x", "\\\\.\\C:\\x", "/??/C:/x", "C:/x"):
            print(local_path(path))
        print(local_path("x", "//./C:"))
    """
    printed = wine.run_python(tmp_path, script).process.stdout.split()
    assert printed == ["nul", "nul", "nul", "C:\\x", "nul"]


def test_a_test_that_hangs_is_dumped_and_ended(wine, tmp_path):
    write(tmp_path / "test_it.py", "import time\ndef test_stuck(): time.sleep(99)")
    options = "-p", "crashscope.pytest_plugin", "--crashscope", "--crashscope-timeout=1"
    done = command(wine, tmp_path, "pytest", *options)
    assert done.returncode == 124, done.stdout + done.stderr
    assert "test_it.py::test_stuck" in (tmp_path / "core.txt").read_text()
