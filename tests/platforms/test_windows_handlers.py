"""On Windows, a program's own handlers for exceptions and signals work as they would without us."""

import pytest

from tests.platforms.wine import ACCESS_VIOLATION
from tests.reports import crashed_frames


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
