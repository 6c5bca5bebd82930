"""What a stack says beyond its lines: how frames were found, folding, and other threads."""

import os
import signal
from pathlib import Path

import pytest

from crashscope.dump.model import Gap, NativeFrame, Repeat
from crashscope.dump.reader import read_dump
from tests.capture.watching import watch, watch_c
from tests.reports import crashed_frames, lines_in
from tests.support import build, write

CASES = Path(__file__).with_name("cases")


def dump_of(case, folder, *flags):
    return watch(folder, [build(CASES / case, "-pthread", *flags, output=folder / "case")]).dump


def depth(stack):
    def frames(entry):
        if isinstance(entry, Repeat):
            return entry.length * entry.count_more
        return entry.frames if isinstance(entry, Gap) else 1

    return sum(map(frames, stack.entries))


@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("null_write.c", ["-O2"], ["context", "tables", "tables"]),
        ("call_null.c", ["-O2"], ["context", "stack-pointer", "tables"]),
        ("jit_frame.c", [], ["context", "tables", "frame-pointer", "tables"]),
        ("fault_in_own_handler.c", ["-O2"], ["context", "tables", "signal", "tables"]),
    ],
)
def test_each_frame_says_how_it_was_found(case, flags, expected, tmp_path):
    stack = dump_of(case, tmp_path, *flags).threads[0].stack
    assert [frame.found_by for frame in stack.entries[: len(expected)]] == expected
    assert stack.end == "root"


RECURSION = """
    static int *volatile target;
    void ping(unsigned depth, unsigned seed);
    void pong(unsigned depth, unsigned seed) { ping(depth, seed); }
    void ping(unsigned depth, unsigned seed) {
        if (!depth) *target = 1;
        if (PATH) pong(depth - 1, seed * 1664525 + 1013904223);
        else pong(depth - 1, seed * 1664525 + 1013904223);
    }
    int main(void) { ping(DEPTH, 1); }
"""


@pytest.mark.parametrize(
    ("path", "has_gap"),
    [
        ("1", False),
        ("depth%7", False),
        ("depth/1000%2", False),
        ("depth%50", True),
        ("seed>>31", True),
    ],
)
def test_folding_keeps_the_exact_depth(path, has_gap, tmp_path):
    def stack_at(levels):
        folder = tmp_path / str(levels)
        outcome = watch_c(folder, RECURSION, f"-DPATH=({path})", f"-DDEPTH={levels}")
        return outcome.dump.threads[0].stack

    shallow, deep = stack_at(0), stack_at(20_001)
    assert depth(deep) == depth(shallow) + 2 * 20_001
    assert len(deep.entries) < 1024
    assert deep.end == "root"
    assert isinstance(deep.entries[-1], NativeFrame)
    assert any(isinstance(entry, Gap) for entry in deep.entries) == has_gap


def test_equal_threads_are_all_there_and_stand_once(tmp_path):
    dump = dump_of("threads_idle.c", tmp_path, "-O2")
    assert len({thread.id for thread in dump.threads}) == 201
    assert all(thread.stack.end == "root" for thread in dump.threads)
    assert len(dump.text) < 20_000


def test_threads_that_do_not_fit_are_mentioned(tmp_path):
    dump = dump_of("threads_all_different.c", tmp_path)
    assert dump.complete
    assert 50 < len(dump.threads) < 600
    assert "Not all of the 600 other threads fit in the dump." in dump.notes


def test_a_library_is_found_after_an_overrun_has_destroyed_the_loaders_list(tmp_path):
    plugin = write(tmp_path / "plugin.c", "void fall(int *slot) {\n    *slot = 1;\n}")
    build(plugin, "-O2", "-shared", "-fPIC", output=tmp_path / "plugin.so")
    source = """
        #include <dlfcn.h>
        #include <string.h>
        int main(void) {
            void *library = dlopen("./plugin.so", RTLD_NOW);
            void (*fall)(int *) = dlsym(library, "fall");
            memset(library, 0x7f, 64);
            fall(0);
        }
    """
    frames = watch_c(tmp_path, source).report.threads[0].frames
    assert [(f.function, f.line) for f in frames[:2]] == [("fall", 2), ("main", 7)]


def test_a_smashed_return_address_is_not_shown(tmp_path):
    dump = dump_of("return_address_smashed.c", tmp_path, "-fno-stack-protector")
    assert dump.threads[0].stack.entries[1].address == "text"


def test_a_handler_that_passes_the_fault_on_leaves_the_first_signal(tmp_path):
    dump = dump_of("own_handler_aborts.c", tmp_path, "-O2")
    assert (dump.signal.name, dump.signal.address, dump.signal.access) == ("SIGSEGV", 0, "write")


def test_the_exception_type_survives_a_what_that_hangs(tmp_path):
    assert dump_of("what_never_returns.cpp", tmp_path).exception.type == "5Stuck"


def test_a_rethrown_exception_with_several_bases(tmp_path):
    source = """
        #include <stdexcept>
        struct Tagged { virtual ~Tagged() {} long tag = 1; };
        struct Failure : Tagged, std::runtime_error { Failure() : runtime_error("no luck") {} };
        int main() { std::rethrow_exception(std::make_exception_ptr(Failure())); }
    """
    assert watch_c(tmp_path, source, name="program.cpp").dump.exception == ("7Failure", "no luck")


def test_a_crash_in_the_constructor_of_a_library_that_the_program_needs(tmp_path):
    source = """
        #include <stdlib.h>
        __attribute__((constructor)) static void start(void) {
            if (getenv("CRASHSCOPE_DUMP")) *(volatile int *)0 = 1;
        }
    """
    early = build(write(tmp_path / "early.c", source), "-shared", "-fPIC")
    outcome = watch_c(tmp_path, "int main(void) {}", "-Wl,--no-as-needed", early)
    assert lines_in(crashed_frames(outcome.report), "early.c") == [3]
    assert outcome.report.threads[0].end == "root"


def test_an_overrun_that_wipes_a_threads_stack_and_its_thread_locals(tmp_path):
    source = """
        #include <pthread.h>
        #include <sys/mman.h>
        static void *work(void *unused) {
            char buffer[32];
            for (register volatile char *at = buffer;; at++) *at = 0;
        }
        int main(void) {
            char *stack = mmap(0, 2 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(stack, 1 << 20, PROT_READ | PROT_WRITE);
            pthread_t thread;
            pthread_attr_t attributes;
            pthread_attr_init(&attributes);
            pthread_attr_setstack(&attributes, stack, 1 << 20);
            pthread_create(&thread, &attributes, work, 0);
            for (;;) pause();
        }
    """
    outcome = watch_c(tmp_path, source, "-include", "unistd.h")
    assert outcome.status == -signal.SIGSEGV
    assert lines_in(crashed_frames(outcome.report), "program.c") == [5]


def test_a_misaligned_read_while_the_cpu_checks_alignment(tmp_path):
    source = """
        static char bytes[16], *volatile odd = bytes + 1;
        int main(void) {
            __asm__("pushf; orl $0x40000, (%rsp); popf");
            return *(int *)odd;
        }
    """
    outcome = watch_c(tmp_path, source)
    assert outcome.status == -signal.SIGBUS
    assert lines_in(crashed_frames(outcome.report), "program.c") == [4]


def test_our_own_thread_is_not_listed_however_soon_the_crash_comes(tmp_path):
    program = build(write(tmp_path / "program.c", "int main(void) { *(volatile int *)0 = 1; }"))
    variables = {"CRASHSCOPE_HEAP": "track", "CRASHSCOPE_RUNNER": str(os.getpid())}
    for _ in range(10):
        outcome = watch(tmp_path, [program], variables)
    assert [len(read_dump(path).threads) for path in outcome.paths] == [1] * 10
