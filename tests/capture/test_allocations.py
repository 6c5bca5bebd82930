"""The last allocation records."""

import pytest

from tests.capture.watching import preloaded, run_python, watch_c
from tests.reports import lines_in
from tests.support import build, write


def summary(report, name):
    """Oldest first, for calls made in this file."""
    return [
        (record.operation, record.size, lines_in(record.frames, name)[0])
        for record in reversed(report.allocations)
        if lines_in(record.frames, name)
    ]


def test_every_c_function_is_recorded_with_its_size_and_line(tmp_path):
    source = """
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        int main(void) {
            void *block = malloc(10);
            block = realloc(block, 2000);
            free(block);
            block = calloc(3, 7);
            posix_memalign(&block, 64, 30);
            block = aligned_alloc(128, 256);
            block = strdup("four");
            munmap(mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
            block = malloc((size_t)-2);
            *(volatile char *)block = 1;
        }
    """
    report = watch_c(tmp_path, source, "-fno-builtin").report
    assert summary(report, "program.c") == [
        ("malloc", 10, 5),
        ("realloc", 2000, 6),
        ("free", 2000, 7),
        ("calloc", 21, 8),
        ("memalign", 30, 9),
        ("memalign", 256, 10),
        ("malloc", 5, 11),
        ("munmap", 8192, 12),
        ("malloc", 2**64 - 2, 13),
    ]
    assert report.allocations[0].address == 0


def test_each_operator_is_recorded_once(tmp_path):
    source = """
        #include <new>
        struct alignas(128) Wide { char bytes[128]; };
        int main() {
            delete new long;
            delete[] new int[5];
            delete new (std::nothrow) Wide;
            __builtin_trap();
        }
    """
    assert summary(watch_c(tmp_path, source, name="program.cpp").report, "program.cpp") == [
        ("new", 8, 4),
        ("delete", 8, 4),
        ("new[]", 20, 5),
        ("delete[]", 20, 5),
        ("new", 128, 6),
        ("delete", 128, 6),
    ]


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-Wl,-z,now", "-fno-plt"]], ids=" ".join)
@pytest.mark.parametrize("loaded", ["before", "after"])
def test_libraries_are_seen_whenever_they_were_loaded(loaded, flags, tmp_path):
    source = write(
        tmp_path / "plugin.cpp",
        """
        #include <cstdlib>
        static void *at_load = malloc(111);
        extern "C" void work() { at_load = malloc(222); at_load = new char[333]; __builtin_trap(); }
        """,
    )
    build(source, "-shared", "-fPIC", *flags, output=tmp_path / "plugin.so")
    steps = ["plugin = ctypes.CDLL('./plugin.so')", "crashscope.install()"]
    script = ["import ctypes, crashscope", *steps[:: 1 if loaded == "before" else -1]]
    report = run_python(tmp_path, "\n".join([*script, "plugin.work()"])).report
    sizes = [size for _, size, _ in summary(report, "plugin.cpp")]
    assert sizes == ([222, 333] if loaded == "before" else [111, 222, 333])
    assert report.allocations[0].operation in ("new", "new[]")
    assert lines_in(report.allocations[0].frames, "program.py") == [4]


def test_equal_stack_depths_with_different_callers_are_told_apart(tmp_path):
    source = """
        #include <stdlib.h>
        void leaf(int size) { free(malloc(size)); }
        void left(int size) { leaf(size); }
        void right(int size) { leaf(size); }
        int main(void) {
            for (int i = 0; i < 1000; i++) (i * i % 7 % 2 ? left : right)(100 + i * i % 7 % 2);
            __builtin_trap();
        }
    """
    records = [a for a in watch_c(tmp_path, source).report.allocations if a.size]
    assert {(a.size, a.frames[1].function) for a in records} == {(100, "right"), (101, "left")}


def test_an_older_record_of_the_faulting_block_is_kept_across_threads(tmp_path):
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        static void *release(void *block) { free(block); return NULL; }
        int main(void) {
            char *image = malloc(64 << 20);
            pthread_t thread;
            pthread_create(&thread, NULL, release, image);
            pthread_join(thread, NULL);
            for (int i = 0; i < 50; i++) free(malloc(20));
            return image[1000];
        }
    """
    report = watch_c(tmp_path, source).report
    block = report.dump.signal.address - 1000
    freed, allocated = (a for a in report.allocations if a.address == block)
    assert (freed.operation, allocated.size) == ("free", 64 << 20)
    assert freed.thread != allocated.thread


@pytest.mark.parametrize("history", ["nothing", "thread", "fork"])
def test_threads_that_take_turns_on_a_block_keep_their_order(history, tmp_path):
    """Before its turn each allocates alone for a while, and so stops reading the clock."""
    source = """
        #include <pthread.h>
        #include <semaphore.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static sem_t turns[2];
        static void *volatile block;
        static void *churn(void *unused) {
            for (int i = 0; i < 20000; i++) free(malloc(24));
            return NULL;
        }
        static void *take_turns(void *player) {
            for (long turn = (long)player; turn < 8; turn += 2) {
                sem_wait(&turns[turn % 2]);
                if (turn < 2) churn(NULL);
                block = realloc(block, 4000 - turn);
                sem_post(&turns[1 - turn % 2]);
            }
            return NULL;
        }
        int main(void) {
            enum { NOTHING, THREAD, FORK } history = HISTORY;
            pthread_t other;
            if (history != NOTHING) { /* the next thread gets this one's ring */
                pthread_create(&other, NULL, churn, NULL);
                pthread_join(other, NULL);
            }
            if (history == FORK && fork()) return wait(NULL) < 0;
            sem_init(&turns[0], 0, 1), sem_init(&turns[1], 0, 0);
            pthread_create(&other, NULL, take_turns, (void *)1);
            take_turns(0);
            pthread_join(other, NULL);
            __asm__ volatile("ud2" : : "d"(block));
        }
    """
    flag = f"-DHISTORY={history.upper()}"
    records = watch_c(tmp_path, source, "-fno-builtin", flag).report.allocations
    turns = [record for record in records if record.operation == "realloc"]
    assert [record.size for record in turns] == list(range(3993, 4001))
    assert len({record.thread for record in turns}) == 2


@pytest.mark.parametrize("replaced", [False, True])
def test_frames_in_a_closed_library_never_get_another_ones_name(replaced, tmp_path):
    for name in ("first", "other"):
        code = f"#include <stdlib.h>\nvoid *{name}(void) {{ return malloc(4242); }}"
        build(write(tmp_path / f"{name}.c", code), "-shared", "-fPIC", output=tmp_path / name)
    source = f"""
        #include <dlfcn.h>
        int main(void) {{
            void *library = dlopen("{tmp_path}/first", RTLD_NOW);
            void *volatile block = ((void *(*)(void))dlsym(library, "first"))();
            dlclose(library);
            if ({int(replaced)}) dlopen("{tmp_path}/other", RTLD_NOW);
            __asm__ volatile("ud2" : : "d"(block));
        }}
    """
    (record,) = (a for a in watch_c(tmp_path, source).report.allocations if a.size == 4242)
    assert record.frames[0].function == ("main" if replaced else "first")


@pytest.mark.parametrize("under_run", [False, True])
def test_off_records_nothing(under_run, tmp_path):
    script = "import os, crashscope; crashscope.install(heap=LEVEL); bytes(9999); os.abort()"
    environment = preloaded(tmp_path) | {"CRASHSCOPE_HEAP": "off"} if under_run else {}
    level = "'recent'" if under_run else "'off'"
    dump = run_python(tmp_path, script.replace("LEVEL", level), env=environment).dump
    assert (dump.process.heap, dump.allocations) == ("off", ())


def test_a_lookup_on_the_c_librarys_own_handle_is_recorded_when_preloaded(tmp_path):
    script = """
        import ctypes
        ctypes.CDLL("libc.so.6").malloc(4242)
        ctypes.string_at(0)
    """
    records = run_python(tmp_path, script, env=preloaded(tmp_path)).dump.allocations
    assert ("malloc", 4242) in [(record.operation, record.size) for record in records]
