"""Programs that end themselves, and signals other than faults on memory."""

import pytest

from tests.analysis.crashing import said

C_CASES = {
    "assert": ('assert(argc == 7 && "it\'s so");', "assertion", '`argc == 7 && "it\'s so"`'),
    "abort": ("abort();", "abort", "with abort()"),
    "raise": ("raise(SIGABRT);", "abort", "raise(SIGABRT)"),
    "fortify": (
        "char b[4]; __builtin___strcpy_chk(b, argv[0], 4); puts(b);",
        "abort",
        "stopped a buffer overflow",
    ),
    "sent to itself": ("kill(getpid(), SIGSEGV);", "sent-signal", "the program itself"),
    "raised": ("raise(SIGFPE);", "sent-signal", "the program itself"),
    "sent by a child": (
        "if (!fork()) { kill(getppid(), SIGABRT); usleep(100000); _exit(0); } pause();",
        "sent-signal",
        "sent by process",
    ),
    "sent by a thread": (
        "void *f(void *t) { usleep(20000); pthread_kill((pthread_t)t, SIGABRT); return 0; }"
        "pthread_t t; pthread_create(&t, 0, f, (void *)pthread_self()); pause();",
        "sent-signal",
        "the program itself",
    ),
    "division": ("static volatile int n; return argc / n;", "divide-by-zero", "`n` is 0"),
    "division overflow": (
        "volatile int low = -2147483647 - 1, n = -1; return low / n;",
        "unknown",
        "division overflowed",
    ),
    "float trap": (
        "int feenableexcept(int); feenableexcept(4); volatile double z = 0; return argc / z;",
        "divide-by-zero",
        "floating-point",
    ),
    "trap": ("__builtin_trap();", "illegal-instruction", "The CPU is not at fault"),
    "breakpoint": ('asm("int3");', "illegal-instruction", "breakpoint"),
    "privileged": ('asm("hlt");', "illegal-instruction", "only the kernel"),
    "no instruction": ('asm(".byte 0x06");', "illegal-instruction", "the bytes 06"),
    "thin evidence": ('asm("int $0x42");', "unknown", "does not show the cause"),
}


@pytest.mark.parametrize(("body", "cause", "words"), C_CASES.values(), ids=C_CASES)
def test_c(crash, body, cause, words):
    report = crash.c(f"int main(int argc, char **argv) {{ {body}\nreturn 0; }}", "-lm")
    assert report.diagnosis.cause == cause, said(report)
    assert words in said(report)


def test_names_the_extension_that_the_cpu_lacks(crash):
    """No CPU has both AMD's FMA4 and Intel's AVX-512, and most have neither."""
    program = crash.build("""
        int main(void) {
            if (__builtin_cpu_supports("fma4")) asm("vaddps %zmm0, %zmm1, %zmm2");
            asm("vfmaddps %xmm0, %xmm1, %xmm2, %xmm3");
            asm("vprotb $1, %xmm0, %xmm1");
        }
    """)
    diagnosis = crash.run(program).diagnosis
    assert (diagnosis.cause, diagnosis.certainty) == ("illegal-instruction", "certain")
    assert any(f"needs {name}, which" in diagnosis.summary for name in ("FMA4", "XOP", "AVX-512F"))


CPP = """
#include <stdexcept>
#include <thread>
#include <vector>
namespace app { struct Refused : std::logic_error { using logic_error::logic_error; }; }
struct Shape { Shape() { describe(); } KEEP void describe() { area(); } virtual void area() = 0; };
struct Square : Shape { void area() override {} };
char *volatile buffer;
KEEP void refuse() { throw app::Refused("no port"); }
KEEP void sealed() noexcept { refuse(); }
KEEP void clean_up() { std::vector<int> held(9); try { refuse(); } catch (...) { throw; } }
int main(int argc, char **argv) {
    switch (atoi(argv[1])) {
    case 0: refuse();
    case 1: throw 42;
    case 2: sealed();
    case 3: clean_up();
    case 4: return std::vector<int>(2).at(argc);
    case 5: try { refuse(); } catch (...) { abort(); }
    case 6: try { refuse(); } catch (...) { Square square; }
    case 7: { std::thread forgotten(pause); }
    case 8: return std::vector<int>(2)[argc];
    case 9: return *(buffer = new char[(size_t)argc << 50]);
    case 10: std::set_terminate([] { abort(); }); refuse();
    }
}
"""
CPP_CASES = [
    ("uncaught-exception", "exception app::Refused: no port\nIt was thrown in refuse"),
    ("uncaught-exception", "exception int\n"),
    ("uncaught-exception", "`noexcept`"),
    ("uncaught-exception", "app::Refused"),
    ("uncaught-exception", "std::out_of_range: vector::_M_range_check"),
    ("abort", "with abort()"),
    ("abort", "pure virtual"),
    ("abort", "could still be joined"),
    ("assertion", "assertion failed"),
    ("uncaught-exception", "std::bad_alloc"),
    ("uncaught-exception", "It was thrown in refuse"),
]


@pytest.mark.parametrize(("compiler", "level"), [("g++", "-O0"), ("clang++", "-O1")])
def test_cpp(crash, compiler, level):
    program = crash.build(
        CPP, level, "-D_GLIBCXX_ASSERTIONS", name="program.cpp", compiler=compiler
    )
    for case, (cause, words) in enumerate(CPP_CASES):
        report = crash.run(program, case)
        assert (case, report.diagnosis.cause) == (case, cause), said(report)
        assert words in said(report)


def test_stripped_cpp_with_its_library_linked_in(crash):
    flags = ["-s", "-static-libstdc++", "-D_GLIBCXX_ASSERTIONS"]
    program = crash.build(CPP, *flags, name="program.cpp", compiler="g++")
    for case in (0, 1, 2, 5, 7, 8):
        assert (case, crash.run(program, case).diagnosis.cause) == (case, CPP_CASES[case][0])
    unrecorded = crash.run(program, 0, env={"CRASHSCOPE_HEAP": "off"})
    assert (unrecorded.allocations, unrecorded.diagnosis.cause) == ((), "uncaught-exception")


RUST = """
#[inline(never)]
fn pick(items: &[u8], index: usize) -> u8 { items[index] }
#[inline(never)]
fn descend(n: u64) -> u64 { std::hint::black_box(descend(std::hint::black_box(n + 1))) }
fn main() {
    match std::env::args().count() {
        1 => println!("{}", pick(&[1, 2], std::env::args().count() + 5)),
        2 => std::process::abort(),
        _ => println!("{}", descend(0)),
    }
}
"""


def test_rust(crash):
    panic = crash.rust(RUST, "-Cpanic=abort", "-Copt-level=1")
    assert panic.diagnosis[:2] == ("rust-panic", "Rust code panicked: an index was out of bounds")
    assert panic.blame.frame.function == "program::pick"
    assert crash.run(crash.folder / "program", "abort").diagnosis.cause == "abort"
    overflow = crash.run(crash.folder / "program", "overflow", "now").diagnosis
    assert overflow.summary == "stack overflow: program::descend calls itself"


def test_stripped_rust(crash):
    panic = crash.rust(RUST, "-Cpanic=abort", "-O", "-Cstrip=symbols")
    assert panic.diagnosis.cause == "rust-panic"
    assert crash.run(crash.folder / "program", "abort").diagnosis.cause == "abort"
