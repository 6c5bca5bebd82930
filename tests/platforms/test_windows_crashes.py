"""Crashes of C and C++ programs on Windows, symbolized here on Linux."""

import re
import stat

import pytest

from crashscope.dump.reader import read_dumps
from tests.capture.test_cases import marked
from tests.platforms.wine import ABORTED, ACCESS_VIOLATION, FAST_FAIL, windows_path
from tests.reports import crashed_frames, in_order, lines_in
from tests.support import ROOT, marked_line, run, tool, write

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


def test_a_full_pipe_does_not_hold_the_process_up(wine, tmp_path):
    text = """
        int main(void) {
            HANDLE unread, full;
            static char filler[64];
            CreatePipe(&unread, &full, 0, sizeof filler);
            WriteFile(full, filler, sizeof filler, &(DWORD){0}, 0);
            SetStdHandle(STD_ERROR_HANDLE, full);
            *nowhere = 1;
        }
    """
    outcome = wine.run_c(tmp_path, text)
    assert (outcome.status, outcome.report.complete) == (ACCESS_VIOLATION, True)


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


HOLDERS = {
    "heap": "HeapLock(GetProcessHeap()); HeapLock((HANDLE)_get_heap_handle());",
    "loader": 'ULONG_PTR cookie; GetProcAddress(GetModuleHandleA("ntdll"), "LdrLockLoaderLock")'
    "(0, 0, &cookie);",
}


@pytest.mark.parametrize("lock", HOLDERS)
def test_a_lock_that_another_thread_holds(wine, tmp_path, lock):
    text = f"""
        static volatile int held;
        DWORD WINAPI hold(void *unused) {{ {HOLDERS[lock]} held = 1; Sleep(INFINITE); }}
        LONG WINAPI end(EXCEPTION_POINTERS *unused) {{ return EXCEPTION_EXECUTE_HANDLER; }}
        int main(void) {{
            SetUnhandledExceptionFilter(end);
            CreateThread(0, 0, hold, 0, 0, 0);
            while (!held) Sleep(1);
            *nowhere = 1;
        }}
    """
    outcome = wine.run_c(tmp_path, text)
    assert outcome.status == ACCESS_VIOLATION
    assert lines_in(outcome.report.threads[1].frames, "program.c") == [2]


@pytest.mark.parametrize(
    "setup",
    [
        "SetUnhandledExceptionFilter(leave)",
        "SetUnhandledExceptionFilter(give_up)",
        "signal(SIGSEGV, (void *)leave)",
        "signal(SIGSEGV, (void *)give_up)",
    ],
)
def test_the_programs_handler_runs_first_and_the_fault_is_dumped(wine, tmp_path, setup):
    text = f"""
        LONG WINAPI leave(EXCEPTION_POINTERS *unused) {{ puts("mine"); exit(7); }}
        LONG WINAPI give_up(EXCEPTION_POINTERS *unused) {{ puts("mine"); fflush(0); abort(); }}
        int main(void) {{ {setup}; *nowhere = 1; }}
    """
    outcome = wine.run_c(tmp_path, text)
    assert (outcome.status, outcome.process.stdout) == (7 if "leave" in setup else 3, "mine\n")
    assert outcome.report.diagnosis.cause == "null-dereference"
    assert crashed_frames(outcome.report)[0].line == 3


@pytest.mark.parametrize("heap", ["RECENT", "TRACK"])
def test_a_program_that_handles_its_exceptions_is_unharmed(wine, tmp_path, heap):
    text = """
        #include <assert.h>
        #include <errno.h>
        static int seen;
        static LONG WINAPI mend(EXCEPTION_POINTERS *e) {
            seen++;
            VirtualAlloc((void *)e->ExceptionRecord->ExceptionInformation[1], 1, MEM_COMMIT, 4);
            return EXCEPTION_CONTINUE_EXECUTION;
        }
        static void on_abort(int number) { seen++; }
        int main() {
            auto pages = (volatile char *)VirtualAlloc(0, 1 << 16, MEM_RESERVE, PAGE_NOACCESS);
            auto before = SetUnhandledExceptionFilter(mend);
            pages[0] = 1;
            assert(SetUnhandledExceptionFilter(before) == mend);
            AddVectoredExceptionHandler(1, mend);
            pages[4096] = 1;
            nowhere = (int *)pages;
            RemoveVectoredExceptionHandler(AddVectoredExceptionHandler(0, mend));
            assert(signal(SIGABRT, on_abort) == SIG_DFL && raise(SIGABRT) == 0);
            assert(signal(SIGABRT, SIG_IGN) == SIG_DFL && raise(SIGABRT) == 0);
            SetLastError(77), errno = 78;
            free(realloc(malloc(10), 1000));
            delete[] new int[9];
            assert(!crashscope_annotate("key", "value"));
            assert(GetLastError() == 77 && errno == 78 && seen == 3);
            crashscope_uninstall();
            assert(signal(SIGABRT, SIG_DFL) == SIG_IGN);
            assert(SetUnhandledExceptionFilter(0) == before);
            puts("ok");
        }
    """
    wine.run_c(tmp_path, text, name="program.cpp", heap=heap).assert_unharmed()


def test_no_dump_after_uninstalling_and_one_after_installing_again(wine, tmp_path):
    text = "int main(void) { crashscope_uninstall(); AGAIN; *nowhere = 1; }"
    outcome = wine.run_c(tmp_path, text, "-DAGAIN=")
    assert (outcome.status, outcome.paths) == (ACCESS_VIOLATION, [])
    assert wine.run_c(tmp_path, text, "-DAGAIN=crashscope_install(0, 1, 0)").report.complete


def test_running_threads_are_unwound_from_any_instruction(wine, tmp_path):
    text = """
        static volatile long sink;
        NOINLINE long leaf(long x) { volatile char big[9000]; big[x & 7] = 1; return big[1]; }
        NOINLINE long tail(long x) { sink = leaf(x) + leaf(sink); return leaf(x + sink); }
        NOINLINE long framed(long x) { sink = (long)alloca(x & 63); return tail(x) + x; }
        DWORD WINAPI spin(void *unused) { for (;;) sink = framed(sink) + tail(sink); }
        int main(void) {
            crashscope_install("-", 1, 0);
            CreateThread(0, 0, spin, 0, 0, 0);
            while (!sink) Sleep(1);
            for (int i = 0; i < 150; i++) {
                /* The reader takes two equal dumps for copies of one. */
                crashscope_annotate("round", (char[]){'a' + i / 26, 'a' + i % 26, 0});
                crashscope_write_dump(0, 0);
            }
        }
    """
    outcome = wine.run_c(tmp_path, text, "-O2", "-Wl,--build-id")
    stacks = [
        thread.stack
        for dump in read_dumps(write(tmp_path / "all.txt", outcome.process.stderr))
        for thread in dump.threads[1:]
    ]
    assert len(stacks) == 150
    assert len({stack.entries[0] for stack in stacks}) > 10
    assert {stack.end for stack in stacks} == {"root"}
    assert not {entry.found_by for stack in stacks for entry in stack.entries} & {"scan"}
    assert len({stack.entries[-2:] for stack in stacks}) == 1


def test_threads_have_their_names(wine, tmp_path):
    text = """
        int main(void) {
            FARPROC name = GetProcAddress(GetModuleHandleA("kernelbase"), "SetThreadDescription");
            name(GetCurrentThread(), L"keeper");
            abort();
        }
    """
    assert wine.run_c(tmp_path, text).dump.threads[0].name == "keeper"


def test_a_hang_is_dumped_and_the_program_goes_on(wine, tmp_path):
    text = """
        int main(void) {
            crashscope_install(0, CRASHSCOPE_HEAP_RECENT, 0.2);
            while (GetFileAttributesA("core.txt") == -1) Sleep(50); // stuck
            crashscope_annotate("waits for", "the dump");
            puts("ok");
        }
    """
    outcome = wine.run_c(tmp_path, text, heap=None)
    assert (outcome.status, outcome.process.stdout) == (0, "ok\n")
    assert outcome.report.diagnosis.cause == "hang"
    assert len(outcome.report.threads) == 1


def test_a_dump_is_private_and_overwrites_nothing(wine, tmp_path):
    home = tmp_path / "Jos\u00e9 Doe"
    text = r"""
        int main(void) {
            char secret[] = "hunter2-hunter2-hunter2";
            char shortened[MAX_PATH] = "";
            GetShortPathNameA(getenv("WANTED"), shortened, sizeof shortened);
            crashscope_annotate("short", shortened);
            crashscope_annotate("where", getenv("SHOUTED"));
            crashscope_install("logs\\..\\logs\\crash.txt", CRASHSCOPE_HEAP_RECENT, 0);
            __asm__ volatile("mov %0, %%r12; movl $1, 0" : : "m"(*secret) : "r12");
        }
    """
    program = wine.build_c(home / "app", text, heap=None)
    write(home / "app/logs/crash.txt", "mine")
    shouted = windows_path(tmp_path).upper() + "\\notes"
    # Wine sets USERPROFILE itself, and keeps HOME from its programs.
    for number, (variable, profile) in enumerate((("USERPROFILE", home), ("HOME", tmp_path)), 1):
        write(home / "app/go.bat", f"set {variable}=%WANTED%\nprogram.exe hunter2\n")
        variables = {"WANTED": windows_path(profile), "SHOUTED": shouted, "TOKEN": "hunter2"}
        outcome = wine.run(program.parent, ["cmd", "/c", "go.bat"], env=variables)
        path = home / f"app/logs/crash.{number}.txt"
        (dump,) = read_dumps(path)
        assert "hunter2" not in dump.text
        assert dump.annotations["short"] == "~"
        assert dump.registers["r12"] == "text"
        assert dump.process.program == f"~/{program.relative_to(profile)}"
        assert stat.S_IMODE(path.stat().st_mode) & 0o007 == 0  # Wine adds the group to a user's
        assert f'crashscope symbolize "Z:{home}/app/logs/' in outcome.process.stderr
    assert dump.annotations["where"] == "~\\notes"
    assert (home / "app/logs/crash.txt").read_text() == "mine"


def test_a_folder_that_cannot_be_written_gives_way_to_the_temporary_one(wine, tmp_path):
    text = 'int main(void) { crashscope_install("Q:/absent/lost.txt", 1, 0); abort(); }'
    outcome = wine.run_c(tmp_path, text)
    (path,) = wine.folder.glob("prefix/drive_c/**/lost.txt")
    assert read_dumps(path)[0].complete
    assert "lost.txt" in outcome.process.stderr


def test_last_allocations_include_the_runtimes_and_operators(wine, tmp_path):
    text = """
        int main() {
            char *copy = strdup("four"); // copied
            delete[] new int[5]; // operators
            copy = (char *)realloc(copy, 4242); // grown
            *nowhere = 1;
        }
    """
    report = wine.run_c(tmp_path, text, name="program.cpp").report
    line = lambda marker: marked_line(tmp_path / "program.cpp", marker)  # noqa: E731
    assert [(a.operation, a.size, a.frames[0].line) for a in report.allocations[:4]] == [
        ("realloc", 4242, line("grown")),
        ("delete[]", 20, line("operators")),
        ("new[]", 20, line("operators")),
        ("malloc", 5, line("copied")),
    ]
