"""The causes and stacks of crashes in C and C++ on Windows, symbolized here on Linux."""

import re

import pytest

from tests.capture.test_cases import marked
from tests.platforms.wine import ABORTED, FAST_FAIL
from tests.reports import crashed_frames, in_order, lines_in
from tests.support import ROOT, run, tool, write

# The cases that need no more of POSIX than windows_include/ has, and the cause of each.
CAUSES = {
    "abort": "abort_cold abort_handler_returns",
    "assertion": "assertion",
    "bad-call": "call_data call_null",
    "divide-by-zero": "divide_by_zero",
    "illegal-instruction": "breakpoint illegal_instruction",
    "null-dereference": "all_descriptors_closed atexit_handler fault_in_own_handler inlined "
    "last_allocations libc_strlen main_thread_ended no_build_id no_unwind_tables null_field "
    "null_read null_write qsort_callback realigned_stack signals_blocked templates_lambdas "
    "thread_destructor threads_all_different threads_idle threads_many_crash threads_two "
    "vdso waiting_thread",
    "stack-overflow": "huge_frame irregular_recursion stack_overflow_main stack_overflow_thread",
    "stack-smash": "return_address_smashed stack_protector",
    "uncaught-exception": "uncaught_exception what_faults what_never_returns",
    "use-after-free": "use_after_free",
    "wild-pointer": "non_canonical",
    "write-to-readonly": "write_literal",
}
CAUSE_OF = {name: cause for cause, names in CAUSES.items() for name in names.split()}


def case(name):
    (source,) = ROOT.glob(f"tests/*/cases/{name}.c*")
    return source, dict(re.findall(r"^// (\w+): (.*)$", source.read_text(), re.M))


def assert_lines(report, source):
    assert in_order(marked(source, r"frame \d"), lines_in(crashed_frames(report), source.name))


@pytest.mark.parametrize("name", CAUSE_OF)
def test_portable_case(wine, tmp_path, name):
    source, header = case(name)

    outcome = wine.run_case(tmp_path, source, *header["build"].split())

    report = outcome.symbolized(*wine.dll_folders[1:])
    signal = report.dump.signal
    assert outcome.status == (signal.number & 255 if signal.exception else ABORTED)
    assert report.diagnosis.cause == CAUSE_OF[name]
    assert len(report.dump.text) < 60_000
    assert report.dump.text.isascii()
    if name != "huge_frame":  # which faults in its prologue, as it probes the stack
        assert_lines(report, source)
    if name != "return_address_smashed" and name != "stack_protector":
        assert report.threads[0].end == "root"
    others = [frame for thread in report.threads[1:] for frame in thread.frames]
    assert set(marked(source, "other thread")) <= set(lines_in(others, source.name))


def test_a_static_cpp_runtime_still_gives_the_exception(wine, tmp_path):
    source, _ = case("uncaught_exception")
    report = wine.run_case(tmp_path, source, "-O2", "-static-libstdc++", "-static-libgcc").report
    assert "std::runtime_error: port must not be negative" in report.diagnosis.summary
    assert_lines(report, source)


def test_an_abort_after_a_caught_exception_has_none(wine, tmp_path):
    text = """
        NOINLINE void give_up() { abort(); }
        int main() { try { throw 1; } catch (int) {} give_up(); }
    """
    report = wine.run_c(tmp_path, text, "-static-libstdc++", name="program.cpp").report
    assert (report.diagnosis.cause, report.dump.exception) == ("abort", None)


def test_an_exception_of_microsofts_compiler(wine, tmp_path):
    thrower = """
        namespace std { class exception { public:
            virtual ~exception() {}
            virtual const char *what() const { return "none"; }
        }; }
        void operator delete(void *) noexcept {}
        namespace shop { struct Empty : std::exception {
            const char *what() const override { return "sold out"; }
        }; }
        extern "C" __declspec(dllexport) void sell() { throw shop::Empty(); }
        extern "C" { void *type_info_table __asm__("??_7type_info@@6B@"); }
    """
    write(tmp_path / "shop.cpp", thrower)
    write(tmp_path / "runtime.def", "LIBRARY ucrtbase.dll\nEXPORTS\n_CxxThrowException\n")
    link = "/dll /noentry /nodefaultlib /debug /out:shop.dll shop.obj runtime.lib"
    for command in (
        [tool("clang++"), "--target=x86_64-pc-windows-msvc", "-O1", "-c", "shop.cpp", "-oshop.obj"],
        [tool("lld-link"), "/def:runtime.def", "/machine:x64", "/out:runtime.lib"],
        ["lld-link", *link.split()],
    ):
        built = run(command, cwd=tmp_path)
        assert built.returncode == 0, built.stdout + built.stderr

    main = 'int main(void) { return GetProcAddress(LoadLibraryA("shop.dll"), "sell")(); }'
    report = wine.run_c(tmp_path, main).report

    assert report.diagnosis.summary == "uncaught C++ exception shop::Empty: sold out"
    assert "sell" in [frame.function for frame in crashed_frames(report)]
    (module,) = [module for module in report.dump.modules if module.path.endswith("shop.dll")]
    listed = run([tool("llvm-pdbutil-19"), "dump", "--summary", tmp_path / "shop.pdb"]).stdout
    guid = re.search(r"GUID: \{(.*)\}", listed)[1].replace("-", "").lower()
    assert (module.pdb, module.build_id) == ("shop.pdb", guid)


@pytest.mark.parametrize(
    ("body", "cause", "said"),
    [
        ("RaiseException(0xe0001234, 1, 0, 0);", "uncaught-exception", "0xe0001234"),
        ("RaiseException(0xc0000374, 1, 0, 0);", "heap-corruption", "damaged earlier"),
        ("void *p = malloc(9); free(p); raise(SIGSEGV);", "sent-signal", "the program itself"),
        ("raise(SIGABRT);", "abort", "ended itself"),
        ('__asm__ volatile("hlt");', "illegal-instruction", "only the kernel"),
    ],
)
def test_other_endings(wine, tmp_path, body, cause, said):
    report = wine.run_c(tmp_path, f"int main(void) {{\n{body}\nreturn 0;\n}}").report
    assert report.diagnosis.cause == cause
    assert said in report.diagnosis.summary
    assert lines_in(crashed_frames(report), "program.c") == [2]


def test_an_invalid_argument_to_the_universal_runtime(wine, tmp_path):
    text = """
        int main(void) {
            FARPROC close_file = GetProcAddress(LoadLibraryA("ucrtbase"), "_close");
            crashscope_install(0, CRASHSCOPE_HEAP_RECENT, 0);
            return close_file(999);
        }
    """
    outcome = wine.run_c(tmp_path, text, heap=None)
    assert outcome.status == FAST_FAIL
    assert "invalid argument" in outcome.report.diagnosis.summary
    assert lines_in(crashed_frames(outcome.report), "program.c") == [4]


def test_a_call_into_an_unloaded_library(wine, tmp_path):
    plugin = write(tmp_path / "plugin.c", "int answer(void) { return 42; }")
    wine.build(plugin, "-shared", "-Wl,--build-id", output=tmp_path / "plugin.dll")
    text = """
        int main(void) {
            HMODULE library = LoadLibraryA("plugin.dll");
            FARPROC answer = GetProcAddress(library, "answer");
            FreeLibrary(library);
            return answer();
        }
    """
    diagnosis = wine.run_c(tmp_path, text).report.diagnosis
    assert diagnosis.cause == "unloaded-module"
    assert "`answer`" in diagnosis.evidence[0]


def test_a_crash_below_generated_code(wine, tmp_path):
    text = """
        NOINLINE void helper(void) { *nowhere = 1; }
        int main(void) {
            /* push rbp; mov rbp, rsp; sub rsp, 32; call rcx; leave; ret */
            char code[] = "\\x55\\x48\\x89\\xe5\\x48\\x83\\xec\\x20\\xff\\xd1\\xc9\\xc3";
            void (*run)(void *) = VirtualAlloc(0, 99, MEM_COMMIT, PAGE_EXECUTE_READWRITE);
            memcpy(run, code, sizeof code);
            run(helper);
        }
    """
    assert lines_in(crashed_frames(wine.run_c(tmp_path, text).report), "program.c") == [1, 7]


def test_a_stack_that_cannot_be_unwound(wine, tmp_path):
    text = """
        DWORD WINAPI smash(void *unused) {
            char *frame = __builtin_frame_address(0);
            for (char *at = frame; at < (char *)__readgsqword(8); at++) *at = 'A';
            return 0;
        }
        int main(void) { WaitForSingleObject(CreateThread(0, 0, smash, 0, 0, 0), INFINITE); }
    """
    report = wine.run_c(tmp_path, text).report
    assert report.diagnosis.cause == "stack-smash"
    assert "4141414141" not in report.dump.text
