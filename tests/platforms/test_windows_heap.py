"""The heap level `track` on Windows."""

import pytest

from tests.platforms.test_linux_heap import CASES, assert_findings, header_of
from tests.platforms.wine import ABORTED
from tests.reports import lines_in
from tests.support import marked_line, write


def track(wine, folder, body, *flags):
    text = f"""
        #include <fstream>
        #include <new>
        #include <stdexcept>
        #include <string>
        #include <thread>
        #include <vector>
        static void *volatile held;
        NOINLINE static void work() {{ {body}
        }}
        int main() {{ work(); }}
    """
    return wine.run_c(folder, text, "-std=c++17", *flags, name="program.cpp", heap="TRACK")


def totals(report):
    found = {}
    for finding in report.findings:
        size, blocks = found.get(finding.kind, (0, 0))
        found[finding.kind] = (size + finding.bytes, blocks + finding.blocks)
    return found


def assert_at(folder, frames, marker):
    assert marked_line(folder / "program.cpp", marker) in lines_in(frames, "program.cpp")


def test_each_way_to_allocate_can_leak(wine, tmp_path):
    body = """
        struct alignas(128) Line { char bytes[128]; };
        held = malloc(1000); // allocated
        held = calloc(10, 20);
        held = realloc(malloc(8), 300);
        held = strdup("hello");
        held = new double;
        held = new (std::nothrow) int[25];
        held = new Line;
        held = HeapAlloc(GetProcessHeap(), 0, 50);
        held = ((void *(*)(size_t))GetProcAddress(LoadLibraryA("ucrtbase"), "malloc"))(70);
        held = 0;"""
    report = track(wine, tmp_path, body).report
    assert totals(report) == {"leak": (1000 + 200 + 300 + 6 + 8 + 100 + 128 + 50 + 70, 9)}
    assert_at(tmp_path, report.findings[0].allocated[:1], "allocated")


@pytest.mark.parametrize("beside", ["", "std::thread([] { Sleep(INFINITE); }).detach();"])
def test_pointers_in_freed_memory_hide_no_leak(wine, tmp_path, beside):
    """The table shrinks, so nothing but the heap knows that its end is free."""
    body = f"""
        {beside}
        void *volatile *table = (void **)malloc(40000);
        for (int i = 0; i < 10; i++) table[4000 + i] = malloc(5000);
        held = realloc((void *)table, 20000);"""
    assert totals(track(wine, tmp_path, body).report) == {"leak": (50000, 10)}


@pytest.mark.parametrize(
    "name",
    [
        *("cache_plateau", "cross_thread_free", "double_free", "growth_backlog", "invalid_free"),
        *(
            "leak_list",
            "leak_loop",
            "leak_new",
            "mismatch_array",
            "mismatch_size",
            "reachable_global",
        ),
    ],
)
def test_portable_case(wine, tmp_path, name):
    (source,) = [path for path in CASES if path.stem == name]
    outcome = wine.run_case(tmp_path, source, *header_of(source)["build"].split(), heap="TRACK")
    assert_findings(source, outcome.symbolized(*wine.dll_folders[1:]).findings)


@pytest.mark.parametrize("flags", [(), ("-O2", "-static-libstdc++", "-static-libgcc")], ids=str)
def test_a_correct_program_has_no_findings(wine, tmp_path, flags):
    body = """
        static thread_local void *per_thread = malloc(200);
        TlsSetValue(TlsAlloc(), malloc(20));
        for (int i = 0; i < 100; i++) atexit([] {});
        std::exception *volatile error = new std::runtime_error(std::string(99, 'x'));
        delete error;
        struct alignas(128) Line { char bytes[128]; };
        delete (Line *)(held = new Line);
        delete[] (Line *)(held = new Line[3]);
        held = (char *)malloc(300) + 40;
        std::ostream *volatile stream = new std::ofstream("out.txt");
        delete stream;
        _aligned_free(_aligned_realloc(_aligned_malloc(100, 64), 5000, 64));
        free(_getcwd(0, 0));
        HeapFree(GetProcessHeap(), 0, LocalAlloc(LMEM_FIXED, 10));
        HANDLE heap = HeapCreate(0, 0, 0);
        HeapAlloc(heap, 0, 10);
        HeapDestroy(heap);
        try { throw std::string(50, 'y'); } catch (const std::string &) {}
        static void *slot;
        std::vector<std::thread> threads;
        for (int i = 0; i < 4; i++)
            threads.emplace_back([] {
                for (int n = 0; n < 20000; n++)
                    free(InterlockedExchangePointer(&slot, malloc(16 + n % 200)));
            });
        for (auto &thread : threads) thread.join();"""
    outcome = track(wine, tmp_path, body, "-include", "direct.h", *flags)
    assert outcome.status == 0
    assert not outcome.report.findings


@pytest.mark.parametrize(
    ("kind", "allocation", "before", "misuse"),
    [
        ("double-free", "malloc(32)", "free(held)", "free(held)"),
        ("double-free", "new int", "delete (int *)held", "delete (int *)held"),
        ("double-free", "malloc(32)", "free(held)", "held = realloc(held, 99)"),
        ("invalid-free", "calloc(1, 64)", "", "free((char *)held + 16)"),
        ("invalid-free", "&nowhere", "", "free(held)"),
        ("mismatched-free", "new int[10]", "", "delete (int *)held"),
        ("mismatched-free", "new int", "", "free(held)"),
    ],
)
def test_bad_frees(wine, tmp_path, kind, allocation, before, misuse):
    body = f"held = (void *){allocation}; // allocated\n{before}; // freed\n{misuse}; // misused"
    outcome = track(wine, tmp_path, body)
    (finding,) = outcome.report.findings
    assert (finding.kind, outcome.status) == (kind, 0 if kind == "mismatched-free" else ABORTED)
    assert_at(tmp_path, finding.misused, "misused")
    if "&" not in allocation:
        assert_at(tmp_path, finding.allocated, "allocated")
    if before:
        assert_at(tmp_path, finding.freed, "freed")


def test_a_block_from_before_installing_may_be_freed(wine, tmp_path):
    text = """
        int main(void) {
            char *first = malloc(10), *second = malloc(10);
            crashscope_install(0, CRASHSCOPE_HEAP_TRACK, 0);
            free(first);
            free(realloc(second, 5000));
        }
    """
    outcome = wine.run_c(tmp_path, text, heap=None)
    assert (outcome.status, outcome.report.findings) == (0, ())


def test_handles_and_reservations_that_are_left(wine, tmp_path):
    body = """
        CloseHandle(CreateEventA(0, 0, 0, 0));
        fclose(fopen("closed.txt", "w"));
        CreateEventW(0, 0, 0, 0); // event
        fopen("open.txt", "w"); // file
        HANDLE ends[2];
        CreatePipe(&ends[0], &ends[1], 0, 0); // pipe
        CloseHandle(ends[0]);
        CreateFileMappingA(INVALID_HANDLE_VALUE, 0, PAGE_READWRITE, 0, 99, 0); // file-mapping
        CreateSemaphoreA(0, 0, 1, 0); // semaphore
        OpenProcess(SYNCHRONIZE, 0, GetCurrentProcessId()); // process
        WSADATA data;
        WSAStartup(0x202, &data);
        closesocket(socket(AF_INET, SOCK_STREAM, 0));
        socket(AF_INET, SOCK_STREAM, 0); // socket
        VirtualFree(VirtualAlloc(0, 1 << 20, MEM_COMMIT, PAGE_READWRITE), 0, MEM_RELEASE);
        held = VirtualAlloc(0, 1 << 20, MEM_COMMIT, PAGE_READWRITE); // Mapped
        held = 0;
        // Last, as the top of a stack is the address of whatever is reserved next.
        CreateThread(0, 0, [](void *) -> DWORD { return 0; }, 0, 0, 0); // thread
"""
    report = track(wine, tmp_path, body, "-lws2_32").report
    assert totals(report) == {"descriptor-leak": (0, 8), "mapping-leak": (1 << 20, 1)}
    for finding in report.findings:
        marker = "Mapped" if finding.kind == "mapping-leak" else finding.summary.split()[1]
        assert_at(tmp_path, finding.allocated, marker)


def test_a_library_that_is_loaded_later_is_tracked(wine, tmp_path):
    plugin = "#include <windows.h>\nvoid lose(void) { CreateMutexA(0, 0, 0); }"
    wine.build(write(tmp_path / "plugin.c", plugin), "-shared", output=tmp_path / "plugin.dll")
    report = track(wine, tmp_path, 'GetProcAddress(LoadLibraryA("plugin.dll"), "lose")();').report
    assert [finding.allocated[0].function for finding in report.findings] == ["lose"]


def test_tracking_ends_before_exit_kills_threads_that_may_hold_its_locks(wine, tmp_path):
    """Shown by a bad free that goes unjudged. Threads that allocate would hang Wine's own heap."""
    plugin = """
        #include <windows.h>
        static char area[64];
        __attribute__((destructor)) void end(void) { HeapFree(GetProcessHeap(), 0, area + 32); }
    """
    wine.build(write(tmp_path / "plugin.c", plugin), "-shared", output=tmp_path / "plugin.dll")
    text = """
        int main(int count, char **arguments) {
            HMODULE plugin = LoadLibraryA("plugin.dll");
            if (count > 1) FreeLibrary(plugin);
            return 7;
        }
    """
    program = wine.build_c(tmp_path, text, heap="TRACK")
    assert wine.run(tmp_path, [program]).status == 7
    assert wine.run(tmp_path, [program, "sooner"]).status == ABORTED


def test_a_leak_check_and_the_refusal_of_check(wine, tmp_path):
    text = """
        NOINLINE void lose(void) { nowhere = malloc(123); nowhere = 0; }
        int main(void) {
            struct crashscope_leak_check check;
            puts(crashscope_install(0, CRASHSCOPE_HEAP_CHECK, 0));
            crashscope_leak_check_begin(&check);
            lose();
            crashscope_leak_check_end(&check);
            printf("%d\\n", (int)check.lost_bytes);
        }
    """
    printed = wine.run_c(tmp_path, text, heap=None).process.stdout.splitlines()
    assert printed == ["the heap level check is not available on Windows; use track", "123"]
