"""Programs that end themselves, and signals other than faults on memory."""

import pytest

from tests.reports import said

C_CASES = {
    "assert": ('assert(argc == 7 && "it\'s so");', "assertion", '`argc == 7 && "it\'s so"`'),
    "abort": ("abort();", "abort", "with abort()"),
    "raise": ("raise(SIGABRT);", "abort", "raise(SIGABRT)"),
    "fortify": (
        "char b[4]; __builtin___strcpy_chk(b, argv[0], 4); puts(b);",
        "abort",
        "stopped a buffer overflow",
    ),
    "another check of fortify": (
        'char format[] = "%n"; __builtin___printf_chk(1, format, &argc);',
        "abort",
        "a check of the C library failed: %n in writable segment",
    ),
    "in a signal handler": (
        "void f(int n) { abort(); } signal(SIGUSR1, f); raise(SIGUSR1);",
        "abort",
        "in a signal handler, which interrupted the thread in main",
    ),
    "timer": (
        """timer_t t; timer_create(0, &(struct sigevent){.sigev_signo = SIGABRT}, &t);
        timer_settime(t, 0, &(struct itimerspec){{0}, {0, 1}}, 0); pause();""",
        "sent-signal",
        "sent by a timer",
    ),
    "sent to itself": ("kill(getpid(), SIGSEGV);", "sent-signal", "the program itself"),
    "raised": ("raise(SIGFPE);", "sent-signal", "the program itself"),
    "sent by a child": (
        "if (!fork()) { kill(getppid(), SIGABRT); usleep(100000); _exit(0); } pause();",
        "sent-signal",
        "sent by process",
    ),
    "sent by a thread": (
        """static volatile int ready;
        void *f(void *t) { while (!ready) usleep(1000); pthread_kill((pthread_t)t, SIGABRT); }
        pthread_t t; pthread_create(&t, 0, f, (void *)pthread_self()); ready = 1; pause();""",
        "sent-signal",
        "the program itself",
    ),
    "division": ("static volatile int n; return argc / n;", "divide-by-zero", "`n` is 0"),
    "division overflow": (
        "volatile int low = -2147483647 - 1, n = -1; return low / n;",
        "unknown",
        "division overflowed",
    ),
    "division of a long that looks like INT_MIN": (
        'long a = 1l << 31, n = 0; asm volatile("cqo; idivq %1" : "+a"(a) : "m"(n) : "rdx");',
        "divide-by-zero",
        "division by zero",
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


def test_trapped_overflow_is_blamed_on_the_caller_of_the_helper(crash):
    report = crash.c("int main(int argc) { return (argc + 0x7fffffff) & 1; }", "-O0", "-ftrapv")
    assert "arithmetic overflowed" in report.diagnosis.summary
    assert report.blame.frame.function == "main"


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
    case 11: throw;
    case 12: throw std::runtime_error("failed\\n  in step 2\\n");
    case 13: std::rethrow_exception(std::make_exception_ptr(42));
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
    ("abort", "no exception to throw again"),
    ("uncaught-exception", "runtime_error: failed\nIts message goes on: `in step 2`."),
    ("uncaught-exception", "It was thrown in main"),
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


def test_terminate_in_a_program_that_never_allocated(crash):
    report = crash.cpp("#include <exception>\nint main() { std::terminate(); }")
    assert report.diagnosis.cause == "abort"


def test_failed_check_of_the_debug_containers(crash):
    code = "#include <vector>\nint main() { return *std::vector<int>().begin(); }"
    assert "misused container" in crash.cpp(code, "-O0", "-D_GLIBCXX_DEBUG").diagnosis.summary


@pytest.mark.parametrize(
    ("use", "early"), [("int n = *p; int main() {}", 1), ("int main() { *p; }", 0)]
)
def test_says_when_globals_are_being_constructed(crash, use, early):
    report = crash.cpp(f"volatile int *volatile p; {use}")
    assert ("globals were being constructed" in said(report)) == early


def test_stripped_cpp_with_its_library_linked_in(crash):
    flags = ["-s", "-static-libstdc++", "-D_GLIBCXX_ASSERTIONS"]
    program = crash.build(CPP, *flags, name="program.cpp", compiler="g++")
    for case in (0, 1, 2, 5, 7, 8):
        assert (case, crash.run(program, case).diagnosis.cause) == (case, CPP_CASES[case][0])
    told = said(crash.run(program, 0))
    assert "exception app::Refused: no port" in told
    assert "could not pass" not in told  # the library's frames cannot be told from the program's
    unrecorded = crash.run(program, 0, env={"CRASHSCOPE_HEAP": "off"})
    assert (unrecorded.allocations, unrecorded.diagnosis.cause) == ((), "uncaught-exception")


def test_a_function_with_an_inlined_assertion_is_not_taken_for_the_librarys(crash):
    code = r"""
        int main(int argc, char **argv) {
            if (argc > 5)
                printf("%s:%d: %s: Assertion '%s' failed.\n",
                       "/usr/include/c++/10/array", 1, "f", "n");
            abort();
        }
    """
    assert crash.run(crash.build(code, "-s")).diagnosis.cause == "abort"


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
