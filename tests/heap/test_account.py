"""At `track`, all resident memory is put down to lines or to kinds."""

import sys

import pytest

import crashscope
from crashscope.report import text
from tests.heap.watching import watch
from tests.support import build, marked_line, write

MB = 1 << 20

KINDS = """
    #include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <unistd.h>
    enum { MB = 1 << 20, ANY = PROT_READ | PROT_WRITE };
    void *volatile kept[8], *volatile small[1 << 14];
    char table[12 * MB];
    static void *deep(void *done) {
        volatile char locals[6 * MB];
        free(kept[7] = malloc(1));
        for (size_t i = 0; i < sizeof locals; i += 1024) locals[i] = 1;
        return done;
    }
    int main(int argc, char **argv) {
        kept[0] = memset(malloc(40 * MB), 1, 40 * MB); // touched
        kept[1] = calloc(100, MB); // untouched
        kept[2] = mmap(NULL, 500 * MB, ANY, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // private
        memset(kept[2], 1, 30 * MB);
        kept[3] = mmap(NULL, 20 * MB, ANY, MAP_SHARED | MAP_ANONYMOUS, -1, 0); // shared
        memset(kept[3], 1, 20 * MB);
        memset(table, 1, sizeof table);
        for (int i = 0; i < 1 << 14; i++) small[i] = memset(malloc(1024), 1, 1024);
        for (int i = 0; i < (1 << 14) - 1; i++) free(small[i]);
        for (int i = 0; i < 300000; i++) free(kept[4] = malloc(24)); // busy
        kept[4] = NULL;
        pthread_t thread;
        pthread_attr_t roomy;
        pthread_attr_init(&roomy);
        pthread_attr_setstacksize(&roomy, 8 * MB);
        pthread_create(&thread, &roomy, deep, NULL);
        pthread_join(thread, NULL);
        if (argc == 1) return 0;
        if (fork()) return wait(NULL) < 0;
        kept[5] = memset(malloc(10 * MB), 1, 10 * MB);
        for (int i = 0; i < 9; i++) kept[6] = malloc(8); // a clean child would leave no dump
    }
"""

# Runs a command under a filter like systemd's, which kills for mincore().
FILTERED = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules})) return 1;
        execv(argv[1], argv + 1);
    }
"""

# It maps once, and its own thread fills the memory while the caller waits.
LINKED_ALLOCATOR = """
    #include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    struct column { char *start; size_t size; };
    static char *next;
    static void *fill(void *size) {
        memset(next, 1, (size_t)size);
        free(malloc(1));
        return NULL;
    }
    void start(void) {
        next = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    struct column *compute(size_t size) {
        pthread_t worker;
        pthread_create(&worker, NULL, fill, (void *)size);
        pthread_join(worker, NULL);
        struct column *column = malloc(sizeof *column);
        *column = (struct column){next, size};
        next += size;
        return column;
    }
    void extend(size_t size) { next = memset(next, 1, size) + size, usleep(20000); }
    void drop(struct column *column) {
        madvise(column->start, column->size, MADV_DONTNEED);
        free(column);
    }
"""


def site_at(report, source, marker):
    line = marked_line(source, marker)
    (site,) = [site for site in report.heap.sites if site.frame.line == line]
    return site


def about(megabytes):
    """Huge pages round a range up."""
    return pytest.approx(megabytes * MB, abs=4.5 * MB)


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    source = write(tmp_path_factory.mktemp("kinds") / "kinds.c", KINDS)
    return source, build(source, "-pthread", "-fno-builtin")


@pytest.mark.parametrize("is_filtered", [False, True])
def test_each_kind_is_found_and_they_add_up(tmp_path, kinds, is_filtered):
    source, program = kinds
    launcher = [build(write(tmp_path / "filtered.c", FILTERED))] if is_filtered else []
    report = watch(tmp_path, "track", *launcher, program).report
    account = report.heap.account
    assert sum(account) == report.heap.resident_bytes
    assert (account.heap, account.mappings) == (about(40), about(50))
    assert (account.globals, account.free) == (about(12), about(16))
    assert account.unexplained < MB
    assert site_at(report, source, "private").mapped_bytes == about(30)
    assert site_at(report, source, "shared").bytes == about(20)
    assert site_at(report, source, "untouched").bytes == 100 * MB
    assert site_at(report, source, "busy").allocations == 300_000
    shown = text.render(report)
    assert "never touched" in shown
    assert f"300,000  main (kinds.c:{marked_line(source, 'busy')})" in shown


def test_a_child_counts_its_parents_blocks_apart(tmp_path, kinds):
    watch(tmp_path, "track", kinds[1], "fork")
    reports = [crashscope.symbolize(dump) for dump in crashscope.dumps(tmp_path)]
    heap = min((each.heap for each in reports), key=lambda heap: heap.live_bytes)
    assert (heap.account.heap, heap.account.inherited) == (about(10), about(40))
    assert not heap.mapped_bytes


def build_columns(folder):
    flags = "-shared", "-fPIC", "-pthread", "-fno-builtin", "-g0"
    build(write(folder / "columns.c", LINKED_ALLOCATOR), *flags, output=folder / "columns.so")


def test_a_call_that_allocates_nothing_in_sight_gets_its_memory_too(tmp_path):
    build_columns(tmp_path)
    package = """
        import ctypes
        columns = ctypes.CDLL("./columns.so")
        columns.start()
        def new(): columns.compute(0)
        def extend(): columns.extend(2 << 20)
    """
    write(tmp_path / "site-packages/frames/__init__.py", package)
    source = """
        import frames
        for _ in range(30):
            frames.new()
            frames.extend()  # extends
    """
    script, env = write(tmp_path / "job.py", source), {"PYTHONPATH": "site-packages"}
    report = watch(tmp_path, "track", sys.executable, script, env=env).report
    site = site_at(report, script, "extends")
    assert (site.mapped_bytes > 30 * MB, site.mapped_by) == (True, "columns.so")


def test_a_linked_allocators_memory_goes_to_the_lines_that_filled_it(tmp_path):
    build_columns(tmp_path)
    script = write(
        tmp_path / "job.py",
        """
        import ctypes, time
        columns = ctypes.CDLL("./columns.so")
        columns.compute.restype = ctypes.c_void_p
        columns.start()
        scratch = columns.compute(200 << 20)  # scratch
        columns.drop(ctypes.c_void_p(scratch))
        kept = []
        for _ in range(4):
            kept.append(columns.compute(24 << 20))  # wide
            time.sleep(0.05)
            kept.append(b"x" * (8 << 20))  # heap
            kept.append(columns.compute(8 << 20))  # narrow
            time.sleep(0.05)
        """,
    )
    report = watch(tmp_path, "track", sys.executable, script).report
    wide, narrow = site_at(report, script, "wide"), site_at(report, script, "narrow")
    assert (wide.mapped_bytes, wide.mapped_by) == (pytest.approx(96 * MB, rel=0.3), "columns.so")
    assert wide.mapped_bytes + narrow.mapped_bytes == about(128)
    assert not site_at(report, script, "heap").mapped_bytes
    assert report.heap.account.other_allocators == about(128)
    top = report.heap.peak.sites[0]
    assert (top.frame.line, top.bytes) == (marked_line(script, "scratch"), about(200))
