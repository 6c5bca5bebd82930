"""What `track` and `check` must not change about a program."""

import ctypes.util
import re
import resource
import sys

import pytest

import crashscope
from crashscope import library
from tests.heap.test_correct_programs import LEVELS, assert_clean
from tests.heap.watching import variables, watch
from tests.support import PYTHON_VERSIONS, build, missing, python, run, tool, write


@pytest.mark.parametrize(("level", "hang_ms"), [("track", "0"), ("recent", "600000")])
@pytest.mark.parametrize(
    "scenario",
    [
        "user_namespace",
        "user_namespace_by_number",
        "mount_namespace",
        "kept_capabilities",
        "filter_for_all_threads",
    ],
)
def test_our_threads_do_not_hinder_a_sandbox(tmp_path, program, scenario, level, hang_ms):
    command = [program("sandboxes.c"), scenario]
    env = variables(tmp_path, level) | {"CRASHSCOPE_HANG_MS": hang_ms, "CRASHSCOPE_DUMP": "-"}
    bare, watched = run(command), run(command, env=env)
    assert (watched.returncode, watched.stdout) == (0, bare.stdout)


@pytest.mark.parametrize(
    ("level", "hang_ms", "kind"), [("track", "0", "heap"), ("recent", "300", "hang")]
)
def test_our_threads_go_on_after_a_pause(tmp_path, program, level, hang_ms, kind):
    command = program("sandboxes.c"), "hang_after_a_pause"
    outcome = watch(tmp_path, level, *command, env={"CRASHSCOPE_HANG_MS": hang_ms})
    assert outcome.process.returncode == 0
    assert f"kind={kind}" in outcome.report.dump.text


@LEVELS
@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize(
    ("scenario", "name"),
    [
        ("jemalloc", "jemalloc"),
        ("tcmalloc", "tcmalloc_minimal"),
        ("mimalloc", "mimalloc"),
        ("glibc", "c"),
        ("probes", "c"),
    ],
)
def test_other_entry_points_of_the_allocator(tmp_path, program, level, binding, scenario, name):
    allocator = ctypes.util.find_library(name) or missing(f"lib{name}")
    flags = ["-DPROBES"] if scenario == "probes" else []
    built = program("extensions.c", *flags, f"-Wl,-z,{binding},--no-as-needed", f"-l:{allocator}")
    assert run([built, scenario]).returncode == 0
    outcome = watch(tmp_path, level, built, scenario)
    assert (outcome.process.returncode, outcome.process.stderr) == (0, "")
    assert all("libtcmalloc" in f.summary for f in outcome.report.findings)  # it loses one itself
    assert sum(site.blocks for site in outcome.report.heap.sites) < 100


@LEVELS
def test_uninitialised_memory_is_not_zeroed(tmp_path, program, level):
    assert_clean(watch(tmp_path, level, program("correct.c", "-O1"), "leftovers"), tmp_path)


@LEVELS
def test_pointers_kept_in_disguise_to_a_low_heap(tmp_path, program, level):
    built = program("correct.c", "-O1", "-no-pie")
    assert_clean(watch(tmp_path, level, built, "disguised_pointers"), tmp_path)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_a_low_address_that_is_kept_as_an_int(tmp_path, version):
    source = """
        import ctypes, mmap
        map = ctypes.CDLL(None).mmap
        map.restype = ctypes.c_void_p
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        # The kernel rounds the hint down, so the mapping does not count as placed by the program.
        kept = [map((256 + n << 20) + 1, 4096, 0, flags, -1, 0) for n in range(50)]
        assert min(kept) < 1 << 30
    """
    script = write(tmp_path / "main.py", source)
    assert_clean(watch(tmp_path, "track", python(version), "-S", script), tmp_path)


@LEVELS
@pytest.mark.parametrize("call", ["malloc(9)", "calloc(1, 9)", "realloc(malloc(1), 9)"])
def test_address_sanitizer_keeps_its_report(tmp_path, level, call):
    source = f"""
        #include <stdlib.h>
        char *make(void) {{ return {call}; }}
        int main(void) {{ char *block = make(); free(block); return block[1]; }}
    """
    built = build(write(tmp_path / "stale.c", source), "-fsanitize=address")
    errors = run([built], env=variables(tmp_path, level)).stderr
    allocation = errors.partition("previously allocated by")[2].partition("SUMMARY")[0]
    assert " in make " in allocation
    assert " in main " in allocation


@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_check_leaves_a_limited_address_space_to_the_program(tmp_path, program, limit):
    def lower():
        resource.setrlimit(limit, (256 << 20, 256 << 20))

    command = [program("correct.c", "-O1"), "most_of_256_megabytes"]
    assert run(command, preexec_fn=lower).returncode == 0
    assert run(command, preexec_fn=lower, env=variables(tmp_path, "check")).returncode == 0
    assert "scanned=1" in crashscope.dumps(tmp_path)[0].read_text()


def test_varied_stacks_cost_little_and_later_leaks_keep_their_stacks(tmp_path):
    source = """
        import copy, ctypes, random
        def nested(depth):
            inner = nested(depth - 1) if depth else "x"
            return random.choice([{"a": inner, "n": 1}, [inner, 2]])
        def lose():
            for _ in range(50):
                ctypes.CDLL(None).malloc(900)
        for _ in range(10_000):
            copy.deepcopy(nested(20))
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        lose()
    """
    outcome = watch(tmp_path, "track", sys.executable, write(tmp_path / "main.py", source))
    assert int(outcome.process.stdout) < 60_000
    (finding,) = outcome.report.findings
    assert {"lose", "<module>"} <= {frame.function for frame in finding.allocated}


def test_the_trackers_tables_are_not_part_of_the_library():
    symbols = run([tool("nm"), "--print-size", "--line-numbers", library.PATH]).stdout
    rows = [
        line.split()
        for line in symbols.splitlines()
        if re.search("/heap/(check|tables|track|leaks)/", line)
    ]
    assert 0 < sum(int(row[1], 16) for row in rows if row[2] in "bB") < 160 << 10


@LEVELS
@pytest.mark.parametrize("version", PYTHON_VERSIONS)
@pytest.mark.parametrize("allocator", ["debug", "default"])
def test_objects_are_followed_under_pythonmalloc(tmp_path, level, version, allocator):
    source = """
        import ctypes, gc
        for n in range(100):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytes(100 + n)))
        gc.collect()
    """
    script = write(tmp_path / "main.py", source)
    env = variables(tmp_path, level) | {"PYTHONMALLOC": allocator}
    assert run([python(version), "-S", script], env=env).returncode == 0
    text = crashscope.dumps(tmp_path)[0].read_text()
    followed = not (version.endswith("t") and allocator == "debug")
    assert ("unchecked=objects" not in text) == followed
    assert " leak " in text or version.endswith("t")
