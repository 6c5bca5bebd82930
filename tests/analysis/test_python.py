"""What only a Python program can get wrong."""

import sys
from pathlib import Path

import pytest

from tests import support
from tests.reports import said

RUN = "import ext\next.run(None)\n"


def test_ctypes_without_restype(crash):
    report = crash.python("""
        import ctypes
        libc = ctypes.CDLL(None)
        ctypes.string_at(libc.strdup(b"text" * 1_000_000))
    """)
    assert report.diagnosis.cause == "truncated-pointer"
    assert "`restype`" in said(report)
    assert "It was allocated in <module> (app.py:3)." in said(report)


def test_ctypes_without_argtypes(crash):
    report = crash.python("""
        import ctypes
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.free(libc.malloc(64 << 20))
    """)
    assert report.diagnosis.cause == "truncated-pointer"
    assert "`argtypes`" in said(report)


def test_callback_that_was_freed(crash):
    crash.library(
        "int (*saved)(void); void keep(void *f) { saved = f; }\n"
        "int fire(void) { return saved() + 1; }",
        "events.so",
    )
    report = crash.python(
        """
        import ctypes, gc
        events = ctypes.CDLL("./events.so")
        events.keep(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 1))
        gc.collect()
        events.fire()
    """,
        env={"PYTHONMALLOC": "debug"},
    )
    assert "Keep a reference to each ctypes callback" in said(report)


@pytest.mark.parametrize(("access", "freed"), [("PROT_WRITE | ", True), ("", False)])
def test_garbage_in_the_place_of_a_closure(crash, access, freed):
    """libffi keeps closures in memory that stays writable, as a JIT's code does not."""
    code = f"""
        int fire(void) {{
            char *closure = mmap(0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            *closure = 6; /* no instruction */
            mprotect(closure, 4096, {access}PROT_READ | PROT_EXEC);
            return ((int (*)(void))closure)() + 1;
        }}
    """
    crash.library(code, "events.so")
    report = crash.python('import ctypes; ctypes.CDLL("./events.so").fire()')
    assert report.diagnosis.cause == ("use-after-free" if freed else "illegal-instruction")


def test_history_has_python_lines(crash):
    report = crash.python("""
        import ctypes, mmap
        def release(view):
            view.close()
        view = mmap.mmap(-1, 64 << 20)
        address = ctypes.addressof(ctypes.c_char.from_buffer(view))
        release(view)
        ctypes.string_at(address + 4096, 1)
    """)
    assert report.diagnosis.cause == "use-after-free"
    assert "It was unmapped in release (app.py:3)." in said(report)


def test_fatal_error_and_os_abort(crash):
    crash.extension('PyObject *run(PyObject *o) { Py_FatalError("no"); }')
    assert crash.python(RUN).diagnosis[:2] == ("python-fatal-error", "fatal Python error in run")
    assert crash.python("import os\nos.abort()").diagnosis.cause == "abort"


DAEMON_AT_SHUTDOWN = """
import os, select, sys, threading, time
reader, writer = os.pipe()
os.dup2(reader, 0)
os.write(writer, b"half a line")
threading.Thread(target=sys.stdin.buffer.readline, daemon=True).start()
while select.select([reader], [], [], 0)[0]: time.sleep(0.005)
"""


def test_daemon_thread_at_shutdown(crash):
    report = crash.python(DAEMON_AT_SHUTDOWN)
    assert report.diagnosis.cause == "python-fatal-error"
    assert "daemon thread" in said(report)
    assert "Python was shutting down" in said(report)


API_CALL = 'PyErr_SetString(PyExc_ValueError, "late");'


@pytest.mark.parametrize(
    "code",
    [
        f"PyObject *run(PyObject *o) {{ PyEval_SaveThread(); {API_CALL} return 0; }}",
        f"""void *work(void *o) {{ {API_CALL} return 0; }}
        PyObject *run(PyObject *o) {{
            pthread_t t; Py_BEGIN_ALLOW_THREADS pthread_create(&t, 0, work, o); pthread_join(t, 0);
            Py_END_ALLOW_THREADS return 0;
        }}""",
    ],
    ids=["released", "never taken"],
)
def test_api_without_the_gil(crash, code):
    crash.extension(code)
    report = crash.python(RUN)
    assert "without the GIL" in report.diagnosis.summary
    assert "PyErr_SetString` needs it" in said(report)


@pytest.mark.parametrize(
    "body",
    [
        "Py_BEGIN_ALLOW_THREADS *(volatile int *)0 = 1; Py_END_ALLOW_THREADS",
        "PyObject_Repr((PyObject *)16);",
    ],
    ids=["own code without it", "API with it"],
)
def test_gil_is_not_to_blame(crash, body):
    crash.extension(f"PyObject *run(PyObject *o) {{ {body} return 0; }}")
    report = crash.python(RUN)
    assert report.diagnosis.cause == "null-dereference"
    assert "GIL" not in said(report)
    assert "victim" not in said(report)


def test_collector_is_the_victim(crash):
    report = crash.python("""
        import ctypes, gc
        items = ([], [])
        ctypes.c_size_t.from_address(id(items) + tuple.__basicsize__).value = 0x123456789000
        gc.collect()
    """)
    assert "inside the garbage collector is probably the victim" in said(report)
    assert "`crashscope run --heap check -- python app.py`" in said(report)


def test_fault_in_the_loop_that_runs_python_code(crash):
    report = crash.python("""
        import ctypes
        def first(pair):
            one, other = pair
        pair = (object(), object())
        ctypes.c_size_t.from_address(id(pair) + tuple.__basicsize__).value = 0x123456789000
        first(pair)
    """)
    assert "inside the interpreter is probably the victim" in said(report)
    assert report.blame.frame.function == "first"


def test_destructor_that_the_collector_ran_is_no_victim(crash):
    report = crash.python("""
        import ctypes, gc
        class Handle:
            def __del__(self): ctypes.string_at(0)
        handle = Handle(); handle.me = handle; del handle
        gc.collect()
    """)
    assert "The garbage collector called this code" in said(report)
    assert "victim" not in said(report)
    assert "shutting down" not in said(report)


@pytest.mark.parametrize("names", [["libgomp-a34b3233.so.1", "libiomp5.so"], ["libgomp-a3.so.1"]])
def test_two_copies_of_openmp(crash, names):
    for name in names:
        crash.library("int fork_team(void) { return *(volatile int *)0; }", name)
    report = crash.python(f"""
        import ctypes
        [ctypes.CDLL("./" + name) for name in {names}][0].fork_team()
    """)
    assert ("2 copies of OpenMP are loaded" in said(report)) == (len(names) == 2)


@pytest.mark.parametrize(("folder", "listed"), [("fast_ledger", False), ("other", True)])
def test_whose_code(crash, folder, listed):
    site = crash.folder / "lib/site-packages"
    built = crash.extension(
        "PyObject *run(PyObject *o) { return *(PyObject *volatile *)0; }", folder=site / folder
    )
    record = f"{folder}/{built.name},,\n" if listed else ""
    support.write(site / "fast_ledger-2.1.dist-info/RECORD", record)
    support.write(site / "bystander-9.0.dist-info/RECORD", "")
    report = crash.python(f"from {folder} import ext\next.run(0)", env={"PYTHONPATH": str(site)})
    assert report.blame[1:] == ("fast_ledger", "2.1")
    assert "The code belongs to fast_ledger 2.1." in report.diagnosis.evidence


def test_recursion_through_python_and_c(crash):
    report = crash.python("""
        import sys, threading
        sys.setrecursionlimit(10**6)
        threading.stack_size(1 << 17)
        def flatten(items):
            return list(map(flatten, items))
        items = []; items.append(items)
        threading.Thread(target=flatten, args=[items]).start()
    """)
    assert report.diagnosis.summary == "stack overflow: flatten calls itself"
    assert "threading.stack_size()" in said(report)


def test_new_of_a_library_that_was_loaded_after_install(crash):
    code = 'int *volatile p; extern "C" int f() { delete (p = new int); return *(p = 0); }'
    crash.build(code, "-shared", "-fPIC", name="late.cpp", output=crash.folder / "late.so")
    script = """
        import os, ctypes, crashscope
        crashscope.install(os.environ["CRASHSCOPE_DUMP"])
        ctypes.CDLL("./late.so").f()
    """
    report = crash.run(
        sys.executable, support.write(crash.folder / "app.py", script), preload=False
    )
    assert [(a.operation, a.size) for a in report.allocations[:2]] == [("delete", 4), ("new", 4)]


def test_cffi_is_not_blamed_for_its_callers_arguments(crash):
    site = Path(support.package("cffi").__file__).parent.parent
    code = """
        import cffi
        ffi = cffi.FFI()
        ffi.cdef("size_t strlen(char *);")
        ffi.dlopen(None).strlen(ffi.NULL)
    """
    report = crash.python(code, env={"PYTHONPATH": str(site)})
    assert (report.blame.frame.line, report.blame.distribution) == (4, None)
    assert "`cdef`" in said(report)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("Py_INCREF(item); return item;", "why `item` is NULL"),
        ("return PyNumber_Add(item, argument) ?: argument;", "inside `PyNumber_Add`, which was"),
    ],
)
def test_null_object_is_traced_to_the_extension(crash, use, words):
    get = 'PyObject *item = PySys_GetObject("absent");'
    crash.extension(f"PyObject *run(PyObject *argument) {{ {get} {use} }}")
    assert words in said(crash.python(RUN))
