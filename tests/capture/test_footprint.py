"""The library is small until a dump needs more, and explains a crash even if there is no more."""

import re
import signal

from tests.capture.watching import run_python, watch, watch_c
from tests.support import build, run, write

SHOWS_ITS_SIZE = """
    #include <stdio.h>
    #include <stdlib.h>
    int main(void) {
        char *line = malloc(256);
        for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, 256, status);)
            fputs(line, stdout);
    }
"""

# It unmaps a region that is large enough for any table, and then reads from it.
CROWDED = """
    #include <pthread.h>
    #include <sys/mman.h>
    #include <sys/resource.h>
    #include <unistd.h>
    static void *idle(void *unused) { for (;;) pause(); }
    static char *map(size_t size, int access) {
        return mmap(0, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    int main(void) {
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 256 << 10);
        for (int i = 0; i < 600; i++) pthread_create(&(pthread_t){0}, &small, idle, 0);
        size_t size = 64 << 20;
        volatile char *region = map(size, PROT_READ);
        for (int i = 0; i < 5000; i++) map(1, i % 2 ? PROT_READ : PROT_NONE);
        if (EXHAUSTED) {
            setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
            region[size / 2] = 1;
        }
        munmap((void *)region, size);
        return region[size - (1 << 20)];
    }
"""


def mapped_bytes(status):
    return int(re.findall(r"VmSize:\s*(\d+) kB", status)[0]) << 10


def test_the_default_level_leaves_room_for_mlockall(tmp_path):
    """It counts every mapping against a limit that is usually 8 MB, of which libc takes 3."""
    watched = watch_c(tmp_path, SHOWS_ITS_SIZE).process.stdout
    bare = run([tmp_path / "program"]).stdout
    assert 0 < mapped_bytes(watched) - mapped_bytes(bare) < 3.5 * 2**20


def test_tables_grow_without_hiding_the_hole_that_a_stale_pointer_led_to(tmp_path):
    outcome = watch_c(tmp_path, CROWDED, "-DEXHAUSTED=0")
    dump = outcome.dump
    assert len(dump.threads) == 601
    assert {"below", "above", "stack"} <= {mapping.role for mapping in dump.mappings}
    assert "fault" not in {mapping.role for mapping in dump.mappings}
    assert not dump.notes


def test_a_crowded_process_with_no_memory_keeps_the_mappings_that_matter(tmp_path):
    outcome = watch_c(tmp_path, CROWDED, "-DEXHAUSTED=1")
    assert outcome.status == -signal.SIGSEGV
    assert {"fault", "code", "stack"} == {mapping.role for mapping in outcome.dump.mappings}
    assert outcome.report.threads[0].frames[0].function == "main"
    assert len(outcome.dump.threads) > 200
    assert any("no memory" in note for note in outcome.dump.notes)


def test_the_default_adds_no_thread_and_no_descriptor(tmp_path):
    run_python(
        tmp_path,
        """
        import os, crashscope
        def state():
            return os.listdir("/proc/self/task"), os.listdir("/proc/self/fd"), dict(os.environ)
        before = state()
        crashscope.install()
        assert state() == before
        print("ok")
        """,
    ).assert_unharmed()


def test_threads_that_come_and_go_reuse_their_memory(tmp_path):
    watch_c(
        tmp_path,
        r"""
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void *work(void *unused) { return malloc(10); }
        static long size_after(int threads) {
            for (pthread_t thread; threads--;) {
                void *block;
                pthread_create(&thread, NULL, work, NULL);
                pthread_join(thread, &block);
                free(block);
            }
            long pages = 0;
            fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages);
            return pages;
        }
        int main(void) {
            long early = size_after(10);
            puts(size_after(2000) == early ? "ok" : "grew");
        }
        """,
    ).assert_unharmed()


def test_a_burst_of_threads_leaves_few_mappings_and_little_memory(tmp_path):
    source = r"""
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        enum { THREADS = 1000 };
        static pthread_barrier_t together;
        static void *work(void *unused) {
            for (int i = 0; i < 300; i++) free(malloc(10));
            pthread_barrier_wait(&together);
            return unused;
        }
        int main(void) {
            pthread_t threads[THREADS];
            pthread_barrier_init(&together, NULL, THREADS);
            for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
            for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
            long mappings = 0, resident = 0;
            FILE *list = fopen("/proc/self/maps", "r");
            for (int character; (character = getc(list)) != EOF;) mappings += character == '\n';
            fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &resident);
            printf("%ld %ld", mappings, resident * 4);
        }
    """
    program = build(write(tmp_path / "burst.c", source), "-pthread", "-fno-builtin")
    one_arena = {"MALLOC_ARENA_MAX": "1"}
    mappings, kilobytes = map(int, run([program], env=one_arena).stdout.split())
    our_mappings, ours = map(int, watch(tmp_path, [program], one_arena).process.stdout.split())
    assert our_mappings < mappings + 40
    assert ours < kilobytes + 12_000
