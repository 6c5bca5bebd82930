"""A correct program runs unchanged, and has no finding."""

import sys

import pytest

import crashscope
from tests.heap.watching import ANNOUNCEMENT, variables, watch
from tests.support import PYTHON_VERSIONS, build, python, run, tool, write

LEVELS = pytest.mark.parametrize("level", ["track", "check"])


def assert_clean(outcome, folder, output=""):
    assert (outcome.process.returncode, outcome.process.stderr) == (0, "")
    assert outcome.process.stdout == output
    found = outcome.report.findings + outcome.report.one_time_losses
    assert [finding.summary for finding in found] == []
    assert len(crashscope.dumps(folder)) == 1


@LEVELS
@pytest.mark.parametrize(
    "scenario",
    [
        "roots",
        "disguised_pointers",
        "disguised_pointers_in_a_block",
        "pointer_to_the_end",
        "short_transfers",
        "exit_with_a_local",
        "threads_still_running",
        "many_threads",
        "thread_that_we_did_not_start",
        "forks",
        "allocator_contract",
        "allocator_by_handle",
        "deep_stack",
        "other_stacks",
        "signal_stack",
        "result_not_yet_joined",
    ],
)
def test_c(tmp_path, program, level, scenario):
    outcome = watch(tmp_path, level, program("correct.c", "-O1"), scenario)
    if scenario == "allocator_contract" and level == "check":  # it asks for too much on purpose
        assert set(outcome.kinds) == {"absurd-size"}
        outcome = outcome._replace(report=outcome.report._replace(findings=()))
    assert_clean(outcome, tmp_path)
    assert "occasion=exit" in outcome.report.dump.text
    assert "scanned=1" in outcome.report.dump.text


def test_output_is_flushed_when_the_main_thread_ends_first(tmp_path, program):
    outcome = watch(tmp_path, "track", program("correct.c", "-O1"), "main_thread_ends_first")
    assert_clean(outcome, tmp_path, "flushed at exit")


def test_the_analysis_thread_takes_no_descriptor(tmp_path, program):
    outcome = watch(tmp_path, "track", program("correct.c", "-O1"), "lowest_descriptor")
    assert_clean(outcome, tmp_path)


@LEVELS
def test_the_program_goes_on_when_tracking_has_no_memory(tmp_path, program, level):
    outcome = watch(tmp_path, level, program("correct.c", "-O1"), "no_memory_for_tracking")
    assert_clean(outcome, tmp_path)
    assert "tracking stopped: its memory ran out" in outcome.report.unchecked[0]


@LEVELS
@pytest.mark.parametrize("flags", [(), ("-DREPLACED",), ("-static-libstdc++",)])
def test_new_and_delete(tmp_path, program, level, flags):
    assert_clean(watch(tmp_path, level, program("operators.cpp", *flags), "proper"), tmp_path)


@LEVELS
@pytest.mark.parametrize("binding", ["RTLD_NOW", "RTLD_LAZY"])
def test_a_library_that_is_loaded_later_keeps_its_own_operator_new(tmp_path, level, binding):
    library = """
        #include <cstdlib>
        #include <string>
        static int calls;
        #ifdef REPLACED
        void *operator new(size_t size) { return calls++, (char *)malloc(size + 16) + 16; }
        void operator delete(void *block) noexcept { free((char *)block - 16); }
        #endif
        static int *volatile array = new int[4];
        extern "C" int work() { return delete[] array, delete new std::string(99, 'x'), calls; }
    """
    host = f"""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int count, char **paths) {{
            while (*++paths) printf("%d ", ((int (*)())dlsym(dlopen(*paths, {binding}), "work"))());
        }}
    """
    source, host = write(tmp_path / "plugin.cpp", library), build(write(tmp_path / "host.c", host))
    own, plain = (
        build(source, "-shared", "-fPIC", f"-D{name}", output=tmp_path / f"{name}.so")
        for name in ("REPLACED", "PLAIN")
    )
    assert run([host, own]).stdout == "3 "
    assert_clean(watch(tmp_path, level, host, own), tmp_path, "3 ")
    (folder := tmp_path / "second").mkdir()
    assert_clean(watch(folder, level, host, plain), folder, "0 ")


@LEVELS
def test_real_programs(tmp_path, level):
    query = (
        "create table t(a); with recursive c(x) as (select 1 union all select x + 1 from c where "
        "x < 3000) insert into t select hex(x) from c; create index i on t(a); select max(a) from t"
    )
    compiler = run([tool("gcc"), "-print-prog-name=cc1"]).stdout.strip()
    source = write(tmp_path / "sum.c", "int sum(int n) { return n ? n + sum(n - 1) : 0; }")
    commands = [
        [tool("sqlite3"), ":memory:", query],
        [tool("git"), "hash-object", source],
        [compiler, "-quiet", "-O2", source, "-o", "-"],
    ]
    for number, command in enumerate(commands):
        (folder := tmp_path / str(number)).mkdir()
        assert_clean(watch(folder, level, *command), folder, run(command).stdout)


BUSY_PYTHON = """
    import json, os, threading, time

    def churn():
        kept = [bytes(100) for _ in range(10)]
        while True:
            kept.append(str(kept.pop(0))[:50])
            time.sleep(0.001)

    if os.fork() == 0:
        [str(number) for number in range(1000)]
        raise SystemExit
    os.wait()
    threading.Thread(target=churn, daemon=True).start()
    for number in range(20):
        exec(f"class C{number}: pass")
    cycle = []
    cycle.append(cycle)
    del cycle
    print(len(json.dumps([{"n": n} for n in range(1000)])))
"""


def run_python(folder, level, interpreter, env=None):
    """Symbols for the interpreter are slow to read, and only a finding would need them."""
    script = write(folder / "busy.py", BUSY_PYTHON)
    result = run([interpreter, "-S", script], env=variables(folder, level) | (env or {}))
    errors = ANNOUNCEMENT.sub("", result.stderr)
    assert (result.returncode, result.stdout, errors) == (0, "11890\n", "")
    (dump,) = crashscope.dumps(folder)
    text = dump.read_text()
    assert "scanned=1" in text
    assert not any(f" {name} " in text for name in ("leak", "misuse", "descriptor"))
    return text


@LEVELS
@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_python(tmp_path, level, version):
    text = run_python(tmp_path, level, python(version))
    assert (" note " in text, " unchecked=" in text) == (False, False)


@pytest.mark.parametrize(
    "env", [{"PYTHONMALLOC": "malloc"}, {"PYTHONMALLOC": "debug"}, {"PYTHONTRACEMALLOC": "1"}]
)
def test_python_with_other_allocators(tmp_path, env):
    run_python(tmp_path, "check", sys.executable, env)


def test_a_mapping_whose_last_block_is_freed_is_not_lost(tmp_path):
    """Only the blocks that are live, and the allocator's pointer past them, lead into it."""
    source = """
        #include <stddef.h>
        static _Alignas(16) char first_arena[1 << 16];
        static char *next = first_arena;
        void use_arena(char *arena) { next = arena; }
        void *malloc(size_t size) {
            size_t *header = (size_t *)next;
            next += *header = 32 + size / 16 * 16;
            return header + 2;
        }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void free(void *block) {
            size_t *header = (size_t *)block - 2;
            if (block && (char *)header + *header == next) next = (char *)header;
        }
    """
    user = """
        #include <stdlib.h>
        #include <sys/mman.h>
        void *volatile kept, *volatile passing;
        void use_arena(char *arena);
        int main(void) {
            use_arena(mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
            kept = malloc(40);
            free(passing = malloc(40));
            passing = NULL;
        }
    """
    flags = "-shared", "-fPIC", "-fno-builtin"
    allocator = build(write(tmp_path / "bump.c", source), *flags, output=tmp_path / "bump.so")
    program = build(write(tmp_path / "user.c", user), allocator)
    assert_clean(watch(tmp_path, "track", program), tmp_path)
