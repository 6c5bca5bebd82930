"""Writing a dump on Windows: past held locks, of every thread, in private, and to where."""

import stat

import pytest

from crashscope.dump.reader import read_dumps
from tests.platforms.wine import ACCESS_VIOLATION, windows_path
from tests.reports import lines_in
from tests.support import marked_line, write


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


LOCKS = {
    "heap": "HeapLock(GetProcessHeap()); HeapLock((HANDLE)_get_heap_handle());",
    "loader": 'ULONG_PTR cookie; GetProcAddress(GetModuleHandleA("ntdll"), "LdrLockLoaderLock")'
    "(0, 0, &cookie);",
}


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_that_another_thread_holds(wine, tmp_path, lock):
    text = f"""
        static volatile int held;
        DWORD WINAPI hold(void *unused) {{ {LOCKS[lock]} held = 1; Sleep(INFINITE); }}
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
    # A CPU takes most interrupts at a few slow instructions, and how few differs between CPUs.
    assert len({stack.entries[0] for stack in stacks}) > 3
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
