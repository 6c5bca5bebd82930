"""Whose mistake a crash is, and when a package's maintainers should hear of it."""

import os
import sys

import pytest

from crashscope.report import text
from tests import support
from tests.reports import said

RUN = "from shop import ext\next.run(None)\n"
WRITE_TO_NULL = "PyObject *run(PyObject *o) { *(volatile int *)0 = 1; return o; }"


@pytest.fixture
def package(crash):
    """Installs an extension as the distribution `shop`, and gives the report of a script."""
    site = crash.folder / "lib/site-packages"
    # From its own folder, the interpreter would add the distributions that are installed beside it.
    python = crash.folder / "python"
    python.symlink_to(os.path.realpath(sys.executable))

    def run(code, script=RUN, *flags, others=()):
        crash.extension(code, *flags, folder=site / "shop")
        for name in ("shop-1.0", *others):
            support.write(site / f"{name}.dist-info/RECORD", "")
        return crash.python(script, python=python, env={"PYTHONPATH": str(site)})

    return run


def test_a_packages_own_fault_goes_to_its_maintainers(package):
    report = package(WRITE_TO_NULL)
    assert "maintainers of shop" in said(report)
    assert "Check what <module> (app.py:2) gives to shop" in said(report)


OPENMP = """
    #include <omp.h>
    PyObject *run(PyObject *o) {
        #pragma omp parallel num_threads(2)
        if (omp_get_thread_num()) *(volatile int *)0 = 1;
        return o;
    }
"""
# Each call waits in the library, and the last one that arrives starts a thread that crashes.
POOL = """
    #include <pthread.h>
    static void *work(void *unused) { *(volatile int *)0 = 1; return unused; }
    PyObject *run(PyObject *calls) {
        static long arrived;
        pthread_t worker;
        int is_last = ++arrived == PyLong_AsLong(calls);
        PyEval_SaveThread();
        if (is_last) pthread_create(&worker, 0, work, 0);
        for (;;) pause();
    }
"""


def test_a_crash_in_an_openmp_thread_names_the_python_call(package):
    report = package(OPENMP, RUN, "-fopenmp")
    assert report.threads[0].id != report.dump.process.pid
    assert f"working for thread {report.dump.process.pid}, which" in said(report)
    assert "Check what <module> (app.py:2) gives to shop" in said(report)


@pytest.mark.parametrize(
    ("other_call", "is_named"), [("load", True), ("lambda: ext.run(2)", False)]
)
def test_a_pools_thread_names_a_python_call_only_if_there_is_one_line(
    package, other_call, is_named
):
    script = f"""
        import threading; from shop import ext
        def load(): ext.run(2)
        threading.Thread(target={other_call}).start()
        load()
    """
    report = package(POOL, script, "-pthread")
    assert ("working for thread" in said(report)) == is_named
    assert ("the same library from load (app.py:2)" in said(report)) == is_named


def test_a_package_that_gives_up_is_not_at_fault(package):
    assert "maintainers" not in said(package("PyObject *run(PyObject *o) { abort(); }"))


def test_whoever_drops_the_last_reference_is_a_victim(package):
    code = """PyObject *run(PyObject *o) {
        PyObject *pair = PyTuple_New(1);
        PyTuple_SET_ITEM(pair, 0, (PyObject *)0x123456789000);
        Py_DECREF(pair);
        Py_RETURN_NONE;
    }"""
    report = package(code)
    assert "dropped the last reference" in said(report)
    assert (report.diagnosis.certainty, report.blame.distribution) == ("likely", None)
    assert "maintainers" not in said(report)


def test_freed_python_object(crash):
    crash.extension("""
        PyObject *run(PyObject *type) {
            PyObject *neighbour = PyObject_CallNoArgs(type), *kept = PyObject_CallNoArgs(type);
            Py_DECREF(kept);
            Py_INCREF(kept);
            return *(PyObject *volatile *)((PyObject *volatile *)kept)[2] ? kept : neighbour;
        }
    """)
    report = crash.python("import ext\nclass Node: __slots__ = ('child',)\next.run(Node)")
    assert report.diagnosis.summary == "a Python `Node` was used after it had been freed"


@pytest.mark.skipif(sys.version_info >= (3, 13, 8), reason="Python parks the thread instead")
def test_thread_that_python_ended_at_shutdown(crash):
    code = """
        #include <atomic>
        #include <thread>
        extern "C" int PyGILState_Ensure();
        std::atomic<bool> is_exiting;
        struct Buffer { KEEP ~Buffer() { PyGILState_Ensure(); } };
        extern "C" void start() {
            std::thread([] { Buffer held; while (!is_exiting) usleep(1000); }).detach();
        }
        extern "C" void stall() { is_exiting = true; pause(); }
    """
    crash.build(code, "-shared", "-fPIC", name="pool.cpp", output=crash.folder / "pool.so")
    report = crash.python("""
        import ctypes
        pool = ctypes.CDLL("./pool.so")
        class Last:
            def __del__(self, stall=pool.stall): stall()
        last = Last()
        pool.start()
    """)
    assert report.diagnosis.cause == "abort"
    assert "asked for the GIL during shutdown" in report.diagnosis.summary


def test_python_called_after_shutdown(crash):
    crash.extension("""
        static void tidy(void) { PyErr_SetString(PyExc_ValueError, "late"); puts("done"); }
        PyObject *run(PyObject *o) { atexit(tidy); Py_RETURN_NONE; }
    """)
    report = crash.python("import ext; ext.run(0)")
    assert "after it had shut down" in report.diagnosis.summary
    assert "which was given" not in said(report)


def test_exception_that_escaped_a_callback(crash):
    report = crash.cpp("""
        namespace pybind11 { struct error_already_set {}; }
        int main() { throw pybind11::error_already_set(); }
    """)
    assert report.diagnosis.summary == "a Python exception escaped from a callback into C++ code"


@pytest.mark.parametrize(
    ("name", "words"), [("libpdfium.so", "is not thread-safe"), ("libcodec.so", "may be a race")]
)
def test_other_threads_in_the_library(crash, name, words):
    code = """
        static volatile int inside;
        void render(void) {
            if (__sync_fetch_and_add(&inside, 1)) *(volatile int *)0 = 1;
            for (;;) pause();
        }
    """
    crash.library(code, name)
    report = crash.python(f"""
        import ctypes, threading
        library = ctypes.CDLL("./{name}")
        def work(): library.render()
        threading.Thread(target=work).start()
        work()
    """)
    assert "1 other thread" in said(report)
    assert words in said(report)


@pytest.mark.parametrize(
    ("other", "is_race"), [("count, 0", True), ("count, -1", False), ("spin, 0", False)]
)
def test_a_container_crashes_while_another_thread_runs_the_same_code(crash, other, is_race):
    report = crash.cpp(f"""
        #include <atomic>
        #include <map>
        #include <thread>
        std::map<int, int> *totals;
        std::atomic<bool> started;
        KEEP void spin(int) {{ for (;;) started = true; }}
        KEEP void count(int key) {{
            if (key > 0) (*totals)[key]++;
            for (started = true;;) if (key) pause();
        }}
        int main() {{
            std::thread second({other});
            while (!started) sched_yield();
            usleep(100000);
            count(1);
        }}
    """)
    assert ("may be a race on a `std::map`" in said(report)) == is_race


def test_a_second_thread_that_crashes_is_not_said_to_sleep(crash):
    program = crash.build("""
        #include <sys/syscall.h>
        static _Atomic int ready;
        static int gate[2];
        static void block_signals(void) {
            /* From glibc 2.41, abort() runs no handler if its signal is blocked. */
            uint64_t all_but_abort = ~(1ULL << (SIGABRT - 1));
            syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_but_abort, 0, sizeof(uint64_t));
            ready++;
        }
        void *give_up(void *unused) { block_signals(); read(gate[0], &unused, 1); abort(); }
        /* The dump waits a while for this thread, which opens the gate when it is told to halt. */
        void *delay_dump(void *unused) {
            uint64_t pending = 0;
            for (block_signals(); !pending;) syscall(SYS_rt_sigpending, &pending, sizeof pending);
            for (close(gate[1]);;) pause();
        }
        int main(void) {
            pthread_t other;
            pipe(gate);
            pthread_create(&other, 0, give_up, 0);
            pthread_create(&other, 0, delay_dump, 0);
            do usleep(10000); while (ready < 2);
            return *(volatile int *)0;
        }
    """)
    # On a busy machine the thread may be seen between two of its sleeps.
    reports = (text.render(crash.run(program)) for _ in range(10))
    assert any("also got a fatal signal, in give_up" in report for report in reports)


def test_object_collected_on_a_foreign_thread(crash):
    crash.library("void destroy(void) { *(volatile int *)0 = 1; }", "libQt6Widgets.so")
    report = crash.python("""
        import ctypes, gc, threading
        class Window:
            def __del__(self): ctypes.CDLL("./libQt6Widgets.so").destroy()
        gc.disable()
        window = Window(); window.parent = window; del window
        worker = threading.Thread(target=gc.collect); worker.start(); worker.join()
    """)
    assert "happened to run on this thread" in said(report)


def test_library_that_does_not_survive_a_fork(crash):
    crash.library("void launch(void) { *(volatile int *)0 = 1; }", "libcudart.so")
    report = crash.python("""
        import ctypes, os
        library = ctypes.CDLL("./libcudart.so")
        os.wait() if os.fork() else library.launch()
    """)
    assert "CUDA does not survive a fork" in said(report)


def test_two_copies_of_any_library(crash):
    code = "int call(int (*next)(int)) { return next ? next(0) + 1 : *(volatile int *)0; }"
    for name in ("libgeo-0a1b2c3d.so.1", "libgeo.so.2"):
        crash.library(code, name)
    report = crash.python("""
        import ctypes
        first, second = map(ctypes.CDLL, ["./libgeo-0a1b2c3d.so.1", "./libgeo.so.2"])
        first.call(second.call)
    """)
    assert "2 copies of libgeo are loaded" in said(report)
    assert "inside both" in said(report)


def test_a_link_is_no_second_copy(crash):
    code = "int *volatile p; int main() { delete (p = new int); return *(p = 0); }"
    assert "copies" not in said(
        crash.run(crash.build(code, name="a.cpp"), env={"CRASHSCOPE_HEAP": "track"})
    )


def test_a_modules_own_cxx_library(crash):
    code = """
        #include <sstream>
        extern "C" void show() { std::ostringstream out; *(void **)&out = 0; out << 1.5; }
    """
    crash.build(
        code,
        "-shared",
        "-fPIC",
        "-static-libstdc++",
        name="own.cpp",
        output=crash.folder / "own.so",
    )
    report = crash.python("""
        import ctypes
        own, shared = ctypes.CDLL("./own.so"), ctypes.CDLL("libstdc++.so.6")
        own.show()
    """)
    assert "own.so has a copy of the C++ library linked into it" in said(report)


@pytest.mark.parametrize(("version", "is_told"), [("2.1.0", True), ("1.26.4", False)])
def test_module_built_for_another_numpy(crash, package, version, is_told):
    crash.library("", "_multiarray_umath.so")
    script = f"import ctypes; ctypes.CDLL('./_multiarray_umath.so')\n{RUN}"
    code = f'const char *api = "numpy.core.multiarray";\n{WRITE_TO_NULL}'
    report = package(code, script, others=[f"numpy-{version}"])
    assert ("built for NumPy 1" in said(report)) == is_told


def test_garbage_beside_an_unrelated_free(crash):
    code = """
        struct pair { long key, *value; };
        long get(struct pair *pair) { return *pair->value; }
        int main(int argc, char **argv) {
            free(malloc(24));
            return get(&(struct pair){1, (long *)(0x9e3779b97f4a7c15 * argc)});
        }
    """
    assert crash.c(code, "-O0", "-fno-builtin").diagnosis.cause == "wild-pointer"


def test_a_constant_is_no_truncated_pointer(crash):
    code = """
        int main(void) {
            mmap((void *)0x2005b3a7000, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return *(volatile int *)0x5b3a7c18;
        }
    """
    assert crash.c(code, "-no-pie").diagnosis.cause == "wild-pointer"


def test_a_frameworks_frames_and_allocations_are_folded(crash, package):
    layers = "".join(f"def layer{n}(view): layer{n + 1}(view)\n" for n in range(12))
    support.write(crash.folder / "lib/site-packages/web.py", f"{layers}def layer12(view): view()")
    code = 'PyObject *run(PyObject *o) { puts(strdup("x")); return *(PyObject *volatile *)0; }'
    report = package(code, "import web\nfrom shop import ext\nweb.layer0(lambda: ext.run(0))")
    printed = text.render(report)
    assert "... 10 frames in web.py" in printed
    assert "Last allocations" not in printed
    assert all(words in text.render(report, verbose=True) for words in ("layer6", "strdup"))


def test_run_prints_the_python_stack_once(tmp_path):
    script = support.write(
        tmp_path / "app.py", "import ctypes\ndef serve(): ctypes.string_at(0)\nserve()"
    )
    printed = support.crashscope("run", "--", sys.executable, script, cwd=tmp_path).stderr
    assert "Py  serve" in printed
    assert "most recent call first" not in printed


def test_a_victim_names_the_packages_that_are_loaded(package):
    code = """PyObject *run(PyObject *pair) {
        PyTuple_SET_ITEM(pair, 0, (PyObject *)0x123456789000);
        Py_RETURN_NONE;
    }"""
    script = "import gc\nfrom shop import ext\npair = [], []\next.run(pair)\ngc.collect()"
    assert "could have done it: shop." in said(package(code, script))


def test_memory_that_python_code_released(package):
    code = """PyObject *run(PyObject *o) {
        static Py_buffer view;
        if (view.buf) *(char *)view.buf = 1;
        PyObject_GetBuffer(o, &view, 0);
        PyBuffer_Release(&view);
        Py_RETURN_NONE;
    }"""
    script = """
        import mmap
        from shop import ext
        with mmap.mmap(-1, 64 << 20) as memory: ext.run(memory)
        ext.run(b"")
    """
    report = package(code, script)
    assert "only borrowed this memory" in said(report)
    assert "maintainers" not in said(report)


def test_two_versions_of_a_library_that_must_be_single(crash):
    for name in ("libQt5Core.so.5", "libQt6Core.so.6"):
        crash.library("void start(void) { abort(); }", name)
    report = crash.python("""
        from ctypes import CDLL
        old, new = CDLL("./libQt5Core.so.5"), CDLL("./libQt6Core.so.6")
        old.start()
    """)
    assert "2 copies of Qt are loaded (libQt5Core.so.5, libQt6Core.so.6)" in said(report)
