"""A program cannot tell that the handler is there."""

import signal

import pytest

from crashscope import library
from crashscope.dump.reader import read_dump
from tests.capture.watching import LINKED, run_python, watch, watch_c
from tests.support import build, missing, run, tool, write

SIGNALS = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
    static volatile int calls, on_stack;
    static char own_stack[20000];
    static sigjmp_buf resume;
    static void count(int number) {
        stack_t stack;
        sigaltstack(NULL, &stack);
        on_stack = stack.ss_sp == own_stack && stack.ss_flags == SS_ONSTACK;
        calls++;
    }
    static void leave(int number) { siglongjmp(resume, 1); }
    static int blocked(int number) {
        sigset_t set;
        sigprocmask(SIG_BLOCK, NULL, &set);
        return sigismember(&set, number);
    }
    static void *inherit(void *unused) { return (void *)(long)blocked(SIGSEGV); }
    int main(void) {
        struct sigaction action = {.sa_handler = count, .sa_flags = SA_RESETHAND}, old;
        SHOW(signal(SIGBUS, count) == SIG_DFL);
        SHOW(signal(SIGBUS, SIG_DFL) == count);
        sigfillset(&action.sa_mask);
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGUSR1, NULL, &old);
        SHOW(sigismember(&old.sa_mask, SIGSEGV));
        sigaction(SIGFPE, &action, NULL);
        errno = EDOM;
        raise(SIGFPE);
        SHOW(errno);
        sigaction(SIGFPE, NULL, &old);
        SHOW(calls * 10 + (old.sa_handler == SIG_DFL));
        SHOW(sigaction(SIGKILL, &action, NULL));

        sigset_t set, pending;
        sigemptyset(&set);
        sigaddset(&set, SIGSEGV);
        signal(SIGSEGV, count);
        sigprocmask(SIG_BLOCK, &set, NULL);
        pthread_t thread;
        void *inherited;
        pthread_create(&thread, NULL, inherit, NULL);
        pthread_join(thread, &inherited);
        SHOW(inherited);
        kill(getpid(), SIGSEGV);
        sigpending(&pending);
        SHOW(calls * 10 + sigismember(&pending, SIGSEGV));
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        SHOW(calls * 10 + blocked(SIGSEGV));

        stack_t stack;
        sigaltstack(NULL, &stack);
        SHOW(stack.ss_flags);
        sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
        sigaction(SIGILL, &(struct sigaction){.sa_handler = count, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGILL);
        SHOW(on_stack);

        signal(SIGSEGV, leave);
        for (calls = 0; calls < 1000; calls++)
            if (!sigsetjmp(resume, 1)) *(volatile int *)8 = 1;
        if (vfork() == 0) _exit(signal(SIGSEGV, SIG_DFL) != leave);
        int status;
        wait(&status);
        SHOW(status);
        SHOW(signal(SIGSEGV, SIG_DFL) == leave);
    }
"""


def test_signal_calls_give_what_they_would_without_us(tmp_path):
    program = build(write(tmp_path / "signals.c", SIGNALS), "-pthread")
    alone = run([program])
    assert (alone.returncode, len(alone.stdout.splitlines())) == (0, 13)
    watch(tmp_path, [program]).assert_unharmed(alone.stdout)


@pytest.mark.parametrize(("status", "dumps"), [(0, 0), (3, 1)])
@pytest.mark.parametrize("function", ["_exit", "exit"])
def test_a_handler_that_exits_keeps_its_status(function, status, dumps, tmp_path):
    outcome = watch_c(
        tmp_path,
        f"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        static pthread_t thread;
        static volatile int done;
        static void *spin(void *unused) {{ while (!done) usleep(100); return unused; }}
        static void join(void) {{ done = 1; pthread_join(thread, NULL); }}
        static void on_fault(int number) {{ {function}({status}); }}
        int main(void) {{
            pthread_create(&thread, NULL, spin, NULL);
            atexit(join);
            signal(SIGSEGV, on_fault);
            *(volatile int *)24 = 1;
        }}
        """,
    )
    assert (outcome.status, len(outcome.paths)) == (status, dumps)
    if dumps:
        assert outcome.dump.signal.address == 24


def test_the_core_file_shows_the_fault_and_not_the_handler(tmp_path):
    with open("/proc/sys/kernel/core_pattern") as pattern:
        if not pattern.read().startswith("core"):
            pytest.skip("the kernel does not write core files to the working folder")
    program = build(write(tmp_path / "fault.c", "int main(void) { *(volatile int *)24 = 1; }"))
    outcome = watch(tmp_path, ["sh", "-c", f"ulimit -c $(ulimit -Hc); exec {program}"])
    assert outcome.dump.complete
    (core,) = set(tmp_path.glob("core*")) - {outcome.path}
    questions = ["-ex", "bt", "-ex", "p $_siginfo._sifields._sigfault.si_addr"]
    answer = run([tool("gdb"), "-batch", "-nx", *questions, program, core]).stdout
    assert "#0  main" in answer
    assert "#1" not in answer
    assert "0x18" in answer.splitlines()[-1]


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


def test_an_older_fork_handler_restarts_its_thread_and_resets_a_signal(tmp_path):
    source = """
        #include <pthread.h>
        #include <signal.h>
        static pthread_t service, worker;
        static void *serve(void *unused) { return (void *)1; }
        static void *work(void *unused) { return (void *)2; }
        static void restart(void) {
            pthread_create(&service, NULL, serve, NULL);
            signal(SIGSEGV, SIG_DFL);
        }
        void prepare(void) { pthread_atfork(NULL, NULL, restart); }
        int results(void) {
            long served, worked;
            pthread_create(&worker, NULL, work, NULL);
            pthread_join(service, (void **)&served);
            pthread_join(worker, (void **)&worked);
            return 10 * served + worked;
        }
    """
    build(write(tmp_path / "pool.c", source), "-shared", "-fPIC", output=tmp_path / "pool.so")
    script = """
        import ctypes, os, crashscope
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        pool = ctypes.CDLL("./pool.so")
        pool.prepare()
        crashscope.install()
        if os.fork() == 0:
            print(pool.results(), flush=True)
            ctypes.string_at(24)
        os.wait()
    """
    outcome = run_python(tmp_path, script)
    assert outcome.process.stdout == "12\n"
    assert outcome.dump.signal.address == 24


@pytest.mark.parametrize(
    "undone",
    [
        "signal(SIGUSR1, block_all); raise(SIGUSR1);",
        "if (!sigsetjmp(resume, 1)) { block_all(0); siglongjmp(resume, 1); }",
        "block_all(0); syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long long){0}, 0, 8);",
    ],
    ids=["return", "siglongjmp", "raw"],
)
@pytest.mark.parametrize("asks", [0, 1])
def test_a_block_that_was_undone_unseen_holds_nothing_back(undone, asks, tmp_path):
    source = f"""
        #include <setjmp.h>
        #include <signal.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static sigjmp_buf resume;
        static sigset_t set;
        static void block_all(int number) {{ sigfillset(&set); sigprocmask(SIG_BLOCK, &set, 0); }}
        int main(void) {{
            {undone}
            if ({asks} && !sigprocmask(SIG_BLOCK, 0, &set) && sigismember(&set, SIGFPE)) return 1;
            raise(SIGFPE);
        }}
    """
    outcome = watch_c(tmp_path, source)
    assert (outcome.status, len(outcome.paths)) == (-signal.SIGFPE, 1)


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


def test_the_first_process_of_a_container_dies_of_a_breakpoint(tmp_path):
    container = [tool("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run([*container, "true"]).returncode:
        missing("permission to make process namespaces")
    source = write(tmp_path / "trap.c", "int main(void) { __builtin_debugtrap(); }")
    outcome = watch(tmp_path, [*container, build(source, compiler="clang")])
    assert outcome.status == -signal.SIGTRAP
    assert 1 in [read_dump(path).process.pid for path in outcome.paths]


@pytest.mark.parametrize("heap", ["recent", "track"])
def test_an_older_fork_handler_allocates_while_other_threads_were_recording(heap, tmp_path):
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        void allocate(void) { free(malloc(5)); }
        static void in_child(void) { alarm(5); allocate(); }
        void prepare(void) { pthread_atfork(NULL, NULL, in_child); }
    """
    build(write(tmp_path / "busy.c", source), "-shared", "-fPIC", output=tmp_path / "busy.so")
    script = r"""
        import ctypes, os, sys, threading, crashscope
        busy = ctypes.CDLL("./busy.so")
        busy.prepare()
        crashscope.install(heap=sys.argv[1])
        def allocate_from_new_lines():
            while True: exec(compile("busy.allocate()\n" * 50, "long" * 200, "exec"))
        sys.setswitchinterval(1e-5)
        for _ in range(2): threading.Thread(target=allocate_from_new_lines, daemon=True).start()
        for _ in range(200):
            eval("os.fork()") or os._exit(0)
            assert os.wait()[1] == 0
    """
    outcome = run_python(tmp_path, script, heap)
    assert outcome.status == 0, outcome.process.stderr
