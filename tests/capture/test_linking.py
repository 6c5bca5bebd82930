"""Our hooks leave each library and allocator with the functions that it would have had."""

import signal

import pytest

from crashscope import library
from tests.capture.watching import LINKED, run_python, watch_c
from tests.support import build, missing, run, write


def test_a_library_still_finds_its_neighbours_through_origin(tmp_path):
    inner = write(tmp_path / "plugins/private/inner.c", "int answer(void) { return 42; }")
    build(inner, "-shared", "-fPIC", output=inner.with_name("libinner.so"))
    outer = write(
        tmp_path / "plugins/outer.c",
        """
        #include <dlfcn.h>
        int ask(void) {
            return ((int (*)(void))dlsym(dlopen("libinner.so", RTLD_NOW), "answer"))();
        }
        """,
    )
    build(outer, "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN/private", output=outer.with_suffix(".so"))
    script = """
        import ctypes, crashscope
        crashscope.install()
        print(ctypes.CDLL("plugins/outer.so").ask())
    """
    run_python(tmp_path, script).assert_unharmed("42\n")


@pytest.mark.parametrize("under_run", [False, True])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator_keeps_the_work_and_is_recorded(allocator, under_run, tmp_path):
    if run(["true"], env={"LD_PRELOAD": allocator}).stderr:
        missing(allocator)
    script = """
        import ctypes, threading, crashscope
        crashscope.install()
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        threading.Thread(target=bytes, args=[100_000]).start()
        print(libc.malloc_usable_size(ctypes.c_void_p(libc.malloc(4242))), flush=True)
        ctypes.string_at(0)
    """
    preload = f"{library.PATH}:{allocator}" if under_run else allocator
    outcome = run_python(tmp_path, script, env={"LD_PRELOAD": preload})
    assert outcome.status == -signal.SIGSEGV
    assert int(outcome.process.stdout) % 512 == 0  # a size class; glibc gives 4248
    assert ("malloc", 4242) in [(a.operation, a.size) for a in outcome.dump.allocations]


def test_new_still_throws_in_a_runtime_that_was_loaded_late(tmp_path):
    source = write(
        tmp_path / "late.cpp",
        """
        #include <new>
        static volatile unsigned long huge = 1UL << 60;
        char *volatile kept;
        extern "C" int refusals() {
            int count = !(kept = new (std::nothrow) char[huge]);
            try { kept = new char[huge]; } catch (std::bad_alloc &) { count++; }
            return count;
        }
        """,
    )
    build(source, "-shared", "-fPIC", output=tmp_path / "late.so")
    host = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            printf("%d", ((int (*)(void))dlsym(dlopen("./late.so", RTLD_NOW), "refusals"))());
        }
    """
    watch_c(tmp_path, host).assert_unharmed("2")


def test_a_library_that_was_loaded_late_keeps_its_own_operator_new(tmp_path):
    source = """
        static char pool[64];
        void *operator new(unsigned long) { return pool; }
        extern "C" int is_pooled() { return new char == pool; }
    """
    build(write(tmp_path / "pool.cpp", source), "-shared", "-fPIC", output=tmp_path / "pool.so")
    host = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            printf("%d", ((int (*)(void))dlsym(dlopen("./pool.so", RTLD_NOW), "is_pooled"))());
        }
    """
    watch_c(tmp_path, host).assert_unharmed("1")


def test_a_linked_program_whose_only_operator_new_is_ours(tmp_path):
    source = "int main() { delete new int; }"
    flags = ["-Wl,--as-needed,-z,lazy", *LINKED]
    watch_c(tmp_path, source, *flags, name="program.cpp").assert_unharmed("")
