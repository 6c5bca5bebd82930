"""Libraries that hook the same functions, and libraries that come and go."""

import pytest

from tests.capture.watching import preloaded, run_python
from tests.support import build, write

# As UCX and Open MPI do, this finds munmap() and overwrites its first bytes with a jump.
PATCHER = r"""
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static int seen;
    static int count(void *start, size_t size) {
        seen += size >= 64 << 20;
        return syscall(SYS_munmap, start, size);
    }
    int unmappings_seen(void) {
        char *code = dlsym(RTLD_NEXT, "munmap"), jump[12] = "\x48\xb8........\xff\xe0";
        void *target = count;
        memcpy(jump + 2, &target, 8);
        mprotect((void *)((long)code & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
        memcpy(code, jump, sizeof jump);
        for (int i = 0; i < 20; i++) {
            void *volatile block = malloc(64 << 20);
            free(block);
        }
        return seen;
    }
    int getpid(void) { return -1; }
    int next_getpid(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "getpid"))(); }
"""


@pytest.mark.parametrize("how", ["preloaded", "recent", "track"])
def test_a_library_that_patches_munmap_hears_of_the_c_librarys_own_calls(how, tmp_path):
    source = write(tmp_path / "patcher.c", PATCHER)
    build(source, "-shared", "-fPIC", "-ldl", output=tmp_path / "patcher.so")
    script = """
        import ctypes, os, sys, crashscope
        if sys.argv[1] != "preloaded":
            crashscope.install(heap=sys.argv[1])
        patcher = ctypes.CDLL("./patcher.so")
        print(patcher.unmappings_seen(), patcher.next_getpid() == os.getpid())
    """
    environment = preloaded(tmp_path) if how == "preloaded" else {}
    assert run_python(tmp_path, script, how, env=environment).process.stdout == "20 True\n"


def test_a_lookup_of_the_next_definition_starts_after_its_caller(tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int answer(void);
        int ask(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "answer"))() + 0 * answer(); }
    """
    shared = ["-shared", "-fPIC"]
    inner = write(tmp_path / "inner.c", "int answer(void) { return 42; }")
    inner = build(inner, *shared, output=tmp_path / "inner.so")
    build(write(tmp_path / "outer.c", source), *shared, inner, "-ldl", output=tmp_path / "outer.so")
    script = """
        import ctypes, crashscope
        crashscope.install()
        print(ctypes.CDLL("./outer.so").ask())
    """
    run_python(tmp_path, script).assert_unharmed("42\n")


def test_a_plugin_with_its_own_operator_new_is_unloaded(tmp_path):
    for version in (1, 2):
        source = f"""
            #include <cstdlib>
            void *operator new(size_t size) {{ return malloc(size); }}
            extern "C" int version() {{ return *new int({version}); }}
        """
        flags = ["-shared", "-fPIC", "-fno-exceptions", "-nodefaultlibs", "-lc"]
        build(write(tmp_path / f"v{version}.cpp", source), *flags)
    script = """
        import _ctypes, ctypes, os, crashscope
        first = ctypes.CDLL("./v1")
        crashscope.install()
        print(first.version())
        _ctypes.dlclose(first._handle)
        os.rename("v2", "v1")
        second = ctypes.CDLL("./v1")
        for step in (crashscope.uninstall, crashscope.install, crashscope.uninstall):
            print(second.version())
            step()
    """
    run_python(tmp_path, script).assert_unharmed("1\n2\n2\n2\n")
