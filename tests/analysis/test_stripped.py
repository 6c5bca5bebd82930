"""Causes still hold where the C library and Python have only their exported names."""

import sys
import sysconfig
from pathlib import Path

import pytest

from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from tests import support
from tests.analysis import test_aborts, test_allocator, test_python
from tests.reports import said


def strip(original, folder):
    """A copy that no installed debug file matches."""
    copy = folder / Path(original).name
    sections = ["-R", ".note.gnu.build-id", "-R", ".gnu_debuglink"]
    done = support.run([support.tool("objcopy"), "--strip-all", *sections, original, copy])
    assert done.returncode == 0, done.stderr
    return copy


def report_elsewhere(crash, dump):
    text = dump.text.replace("build-id=", "build-id=00").replace("code-hash=", "code-hash=1")
    report = Pipeline().report(read_dump(support.write(crash.folder / "sent.txt", text)))
    assert not any(frame.function for frame in report.threads[0].frames if frame.module)
    return report


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The variables that make a program load stripped libraries."""
    folder = tmp_path_factory.mktemp("stripped")
    strip(support.run([support.tool("gcc"), "-print-file-name=libc.so.6"]).stdout.strip(), folder)
    if sysconfig.get_config_var("Py_ENABLE_SHARED"):
        strip(Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME")), folder)
    return {"LD_LIBRARY_PATH": str(folder), "PYTHONHOME": sys.base_prefix}


@pytest.fixture(scope="module")
def bare_python(bare):
    return strip(Path(sys.executable).resolve(), Path(bare["LD_LIBRARY_PATH"]))


CASES = {
    **{name: test_allocator.CASES[name] for name in ("double free, unmapped", "wild")},
    **{name: test_allocator.CASES[name] for name in ("fault in malloc", "fault just after a free")},
    **{name: test_aborts.C_CASES[name] for name in ("assert", "abort", "raise", "fortify")},
    "strlen": ("return strlen(a) + 1;", "null-dereference", "was given `a`"),
}


@pytest.mark.parametrize(("body", "cause", "words"), CASES.values(), ids=CASES)
def test_c_library(crash, bare, body, cause, words):
    code = f"{test_allocator.PRELUDE}int main(int argc, char **argv) {{ {body}\nreturn 1; }}"
    report = crash.c(code, "-fno-builtin", env=bare)
    assert not any(f.line for f in report.threads[0].frames if f.module == "libc.so.6")
    assert (report.diagnosis.cause, words in said(report)) == (cause, True), said(report)


@pytest.mark.parametrize(
    ("code", "cause", "words"),
    [
        ("import os; os.abort()", "abort", "abort()"),
        ("import ctypes; ctypes.pythonapi.Py_FatalError(b'no')", "python-fatal-error", "fatal"),
        ("import ctypes; ctypes.CDLL(None).PyErr_NoMemory()", "null-dereference", "ctypes.PyDLL"),
        (
            "import ctypes, gc; t = ([], [])\n"
            "ctypes.c_size_t.from_address(id(t) + tuple.__basicsize__).value = 1 << 40\n"
            "gc.collect()",
            "wild-pointer",
            "is probably the victim",
        ),
    ],
    ids=["os.abort", "fatal error", "no GIL", "collector"],
)
def test_interpreter(crash, bare, bare_python, code, cause, words):
    report = crash.python(code, python=bare_python, env=bare)
    assert (report.diagnosis.cause, words in said(report)) == (cause, True), said(report)


@pytest.mark.parametrize("name", ["double free, unmapped", "middle", "top overrun"])
def test_on_a_machine_with_none_of_the_files(crash, name):
    body, cause, _ = test_allocator.CASES[name]
    program = crash.build(f"{test_allocator.PRELUDE}int main(void) {{ {body} return 1; }}")
    assert report_elsewhere(crash, crash.dump(program)).diagnosis.cause == cause


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os.abort()", "abort"),
        (test_python.DAEMON_AT_SHUTDOWN, "python-fatal-error"),
    ],
    ids=["os.abort", "fatal error"],
)
def test_abort_of_an_interpreter_that_is_not_on_this_machine(crash, code, cause):
    dump = crash.dump(sys.executable, "-S", support.write(crash.folder / "app.py", code))
    assert report_elsewhere(crash, dump).diagnosis.cause == cause
