"""One real crash of a Python program in its C extension, shared by the tests of each format."""

import signal
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from tests.support import build, marked_line, run, write

LEDGER = """
    #include <Python.h>
    struct account { long id, opened, closed, balance; };
    static struct account *volatile current;
    static inline __attribute__((always_inline)) void credit(struct account *account, long amount) {
        account->balance += amount;  // fault
    }
    static PyObject *post(PyObject *module, PyObject *amount) {
        void *volatile memo = malloc(4242);
        credit(current, PyLong_AsLong(amount));
        free(memo);
        Py_RETURN_NONE;
    }
    static PyMethodDef methods[] = {{"post", post, METH_O}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_ledger", NULL, -1, methods};
    PyMODINIT_FUNC PyInit__ledger(void) { return PyModule_Create(&definition); }
"""
APP = """
    import threading, crashscope, _ledger
    crashscope.install()
    crashscope.annotate(version="2.1")
    parked = threading.Event()

    def park():
        parked.set()
        threading.Event().wait()

    threading.Thread(target=park, name="idle", daemon=True).start()
    parked.wait()

    def settle(password="hunter2"):
        _ledger.post(5)  # call

    settle()
"""


class Crash(NamedTuple):
    dump: Path
    extension: Path
    app: Path
    fault_line: int
    call_line: int


@pytest.fixture(scope="session")
def crash(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    source, app = write(folder / "ledger.c", LEDGER), write(folder / "app.py", APP)
    flags = ["-O1", "-shared", "-fPIC", "-Wl,--build-id", f"-I{sysconfig.get_path('include')}"]
    extension = build(source, *flags, output=folder / "_ledger.so")
    assert run([sys.executable, app], cwd=folder).returncode == -signal.SIGSEGV
    lines = marked_line(source, "fault"), marked_line(app, "call")
    return Crash(folder / "core.txt", extension, app, *lines)


@pytest.fixture(scope="session")
def report(crash):
    return Pipeline().report(read_dump(crash.dump))
