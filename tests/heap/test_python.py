"""Python's objects: leak checks, leaks at exit and use after free."""

import json
import signal
import sys
from pathlib import Path

import pytest

import crashscope
from tests.heap.watching import variables, watch
from tests.reports import newest_report, passes_through
from tests.support import PYTHON_VERSIONS, python, run, write

PRELUDE = """
import ctypes, json, os, sys
import crashscope

def leak(value):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))

def show(check):
    print(json.dumps([(f.kind, f.blocks, f.pattern, f.summary) for f in check.findings]))
"""


def run_script(folder, body, env=None, interpreter=sys.executable):
    script = write(folder / "script.py", body)
    script.write_text(PRELUDE + script.read_text())
    result = run([interpreter, script], cwd=folder, env=env)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("level", [None, "check"])
def test_leak_check_tells_what_is_lost_from_what_is_kept(tmp_path, level):
    body = """
        kept = []
        for number in range(100):
            leak(f"before {number}")
        with crashscope.leak_check() as outer:
            with crashscope.leak_check() as clean:
                for number in range(100):
                    kept.append({"n": [number], "text": f"kept {number}"})
                    cycle = [f"garbage {number}"]
                    cycle.append(cycle)
            with crashscope.leak_check() as leaky:
                for number in range(1000):
                    leak({"container": str(number)})
                descriptor = os.open(os.devnull, os.O_RDONLY)
            os.close(descriptor)
        show(clean), show(leaky), show(outer)
        print(clean.report.heap.live_blocks)
    """
    clean, leaky, outer, live = run_script(tmp_path, body, level and variables(tmp_path, level))
    assert clean == []
    assert live >= 300
    assert [kind for kind, *_ in leaky] == ["leak", "indirect-leak", "descriptor-leak"]
    assert [kind for kind, *_ in outer] == ["leak", "indirect-leak"]
    for _, blocks, pattern, summary in leaky[0], outer[0]:
        assert (850 <= blocks <= 1000, pattern) == (True, "constant")
        assert "<module> (script.py:" in summary
    assert len(crashscope.dumps(tmp_path)) == bool(level)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_leak_check_in_each_version(tmp_path, version):
    body = """
        for leaks in True, False, True:
            with crashscope.leak_check() as check:
                for number in range(500):
                    value = [number, object()]
                    if leaks:
                        leak(value)
            print(check._native.contents.lost_blocks)
    """
    first, clean, again = run_script(tmp_path, body, interpreter=python(version))
    assert (first > 1000, clean, again > 1000) == (True, 0, True)


MIMALLOC = [("3.14t", {}), ("3.13", {"PYTHONMALLOC": "mimalloc"})]


@pytest.mark.parametrize(("version", "env"), MIMALLOC)
@pytest.mark.parametrize("freed", ["old[:]", "old[::2]", "old[::2] in a thread"])
def test_what_mimalloc_freed_before_the_check_hides_no_leak(tmp_path, version, env, freed):
    body = f"""
        import threading
        def free():
            del {freed.split()[0]}
        old = [(text,) * 30 for text in (str(number).ljust(100) for number in range(5000))]
        if "thread" in {freed!r}:
            thread = threading.Thread(target=free)
            thread.start(), thread.join()
        else:
            free()
        with crashscope.leak_check() as check:
            for number in range(2000):
                leak(str(number).ljust(100))
        print(check._native.contents.lost_blocks)
    """
    (lost,) = run_script(tmp_path, body, env, python(version))
    assert 1500 <= lost <= 2000  # stale words in the blocks that are in use still hide some


@pytest.mark.parametrize(("version", "env"), MIMALLOC)
def test_older_blocks_of_mimalloc_keep_what_they_hold(tmp_path, version, env):
    body = """
        import queue, threading
        def make():
            return [[None] * size for size in range(1, 3000, 7) for _ in range(4)]
        old, passed, done = make(), queue.Queue(8), threading.Event()
        ended = threading.Thread(target=lambda: old.extend(make()))
        ended.start(), ended.join()
        del old[::3]
        old += [[None] * size for size in (100_000, 2_200_000, 4_300_000)]
        def produce():
            while not done.is_set():
                passed.put([str(number) for number in range(200)])
            passed.put(None)
        def consume():
            while passed.get():
                pass
        busy = [threading.Thread(target=work) for work in (produce, consume)]
        for thread in busy:
            thread.start()
        with crashscope.leak_check() as check:
            for holder in old:
                holder[0], holder[-1] = f"first {len(holder)}", f"last {len(holder)}"
        done.set()
        print(check._native.contents.lost_blocks)
    """
    assert run_script(tmp_path, body, env, python(version)) == [0]


def test_junk_in_older_blocks_seldom_hides_a_single_leak(tmp_path):
    body = """
        crashscope.install()
        calloc = ctypes.CDLL(None).calloc
        for size in range(4000, 6000, 100):
            json.loads(json.dumps([f"{number:x}" * (number % 9) for number in range(2000)]))
            with crashscope.leak_check() as check:
                calloc(1, size)
            print(check._native.contents.lost_bytes // size)
    """
    assert sum(run_script(tmp_path, body)) >= 14


# 3.10 keeps each function's last frame.
@pytest.mark.parametrize("version", [v for v in PYTHON_VERSIONS if v != "3.10"])
def test_the_frames_of_finished_calls_do_not_hide_a_single_object(tmp_path, version):
    body = """
        def work(number):
            leak(str(number).ljust(400))
        for number in range(10):
            with crashscope.leak_check() as check:
                work(number)
            print(check._native.contents.lost_blocks)
    """
    assert sum(run_script(tmp_path, body, interpreter=python(version))) >= 7


def test_leak_check_leaves_nothing_behind_and_explains_misuse(tmp_path):
    body = """
        def fails(action):
            try:
                action()
            except (crashscope.CrashscopeError, KeyError) as error:
                print(json.dumps(str(error)))

        def raises():
            with crashscope.leak_check():
                raise KeyError("its own")

        with crashscope.leak_check() as check:
            fails(lambda: check.findings)
            fails(check.__enter__)
        fails(raises)
        fails(crashscope.write_dump)
        fails(lambda: crashscope.install(heap="check"))
        print(len(os.listdir("/proc/self/task")))
    """
    early, twice, own, dump, check, threads = run_script(tmp_path, body)
    assert "only after" in early
    assert "open already" in twice
    assert (own, threads) == ("'its own'", 1)
    assert "not installed" in dump
    assert "crashscope run --heap check" in check


def test_install_tracks_until_exit(tmp_path):
    body = """
        crashscope.install(heap="track")
        def render(number):
            leak(f"text {number}" * 3)  # allocated
        for number in range(500):
            render(number)
        kept = [bytes(5000) for _ in range(100)]
    """
    run_script(tmp_path, body)
    report = newest_report(tmp_path)
    (finding,) = report.findings
    assert (finding.kind, finding.pattern) == ("leak", "constant")
    assert passes_through(finding.allocated, tmp_path / "script.py", "allocated")
    functions = [frame.function for frame in finding.allocated]
    assert (
        functions.index("PyUnicode_New") < functions.index("render") < functions.index("<module>")
    )
    assert report.heap.sites[0].blocks >= 100


def test_uninstall_withdraws_the_dump(tmp_path):
    body = """
        import time
        crashscope.install(heap="track")
        while not crashscope.dumps():
            time.sleep(0.02)
        crashscope.uninstall()
    """
    run_script(tmp_path, body)
    assert crashscope.dumps(tmp_path) == []


def test_an_object_used_after_its_last_reference(tmp_path):
    source = """
        import ctypes
        text = "-".join(["stale", "text"])  # allocated
        address = id(text)
        del text  # freed
        ctypes.string_at(address, 8)  # misused
    """
    script = write(tmp_path / "stale.py", source)
    outcome = watch(tmp_path, "check", sys.executable, "-S", script)
    assert (outcome.process.returncode, outcome.kinds) == (-signal.SIGSEGV, ["use-after-free"])
    for event in "allocated", "freed", "misused":
        assert passes_through(getattr(outcome.report.findings[0], event), script, event)
    assert "borrowed" in outcome.report.diagnosis.advice[0]


def test_a_float_from_the_free_list_is_not_blamed_on_its_first_use(tmp_path):
    source = """
        import ctypes
        make = ctypes.pythonapi.PyFloat_FromDouble
        make.argtypes, make.restype = [ctypes.c_double], None
        [number / 3 for number in range(50)]
        for _ in range(500):
            make(1)
    """
    script = write(tmp_path / "main.py", source)
    report = watch(tmp_path, "track", sys.executable, "-S", script).report
    (first,), rest = report.findings, report.one_time_losses
    assert ("(main.py:6)" in first.summary, "reuses" in first.summary) == (True, False)
    assert "CPython reuses floats" in max(rest, key=lambda loss: loss.bytes).summary


def test_an_import_is_no_growth_but_the_work_of_an_own_module_is(tmp_path):
    work = """
        import threading, time
        kept = []
        while len(kept) < 250 or (__name__ == "own" and threading.active_count() > 1):
            kept.append(bytes(9000))
            time.sleep(0.01)
    """
    (tmp_path / "site-packages").mkdir()
    write(tmp_path / "site-packages/slow_library.py", work)
    write(tmp_path / "own.py", work)
    source = """
        import sys, threading
        sys.path.append("site-packages")
        threading.Thread(target=lambda: __import__("slow_library")).start()
        import own
    """
    outcome = watch(tmp_path, "track", sys.executable, write(tmp_path / "main.py", source))
    (finding,) = outcome.report.findings
    assert "(own.py:" in finding.summary


def test_what_multiprocessing_keeps_open_is_no_leak(tmp_path):
    source = """
        import multiprocessing
        if __name__ == "__main__":
            context = multiprocessing.get_context("forkserver")
            shared = context.Value("i")
            with context.Pool(1) as pool:
                pool.map(abs, [1])
    """
    outcome = watch(tmp_path, "track", sys.executable, write(tmp_path / "main.py", source))
    assert (outcome.process.returncode, outcome.kinds) == (0, [])


def test_a_dicts_version_tag_is_no_pointer(tmp_path):
    """Where the heap lies low, as under Wine, tags lead into it by chance. These are made to."""
    source = """
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        tagged = [{} for _ in range(50)]
        for each in tagged:
            ctypes.c_uint64.from_address(id(each) + 24).value = malloc(900) + 64
        kept = [(dict, None, bytes(900 + number), None) for number in range(50)]
    """
    script = write(tmp_path / "main.py", source)
    (finding,) = watch(tmp_path, "track", python("3.11"), "-S", script).report.findings
    assert (finding.blocks >= 45, finding.bytes / finding.blocks) == (True, 900)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_a_pointer_that_only_stands_where_a_version_tag_would(tmp_path, version):
    """A tuple that ends in `dict` and the block after it can together look like one dict."""
    source = """
        import ctypes, sys
        class Point:
            def __init__(self):
                self.x = 1.5
        allocate = ctypes.pythonapi.PyMem_Calloc
        allocate.restype = ctypes.c_void_p
        size, kept, structs = sys.getsizeof((dict,)), [], (ctypes.c_void_p * 1000)()
        for number in range(1000):
            kept += [tuple([dict]), Point()]
            if number % 2:
                vars(kept[-1])
            kept.append(tuple([dict]))
            structs[number] = allocate(1, size)
            fields = (ctypes.c_void_p * 3).from_address(structs[number])
            fields[1], fields[2] = allocate(1, 300), allocate(1, 300)
    """
    script = write(tmp_path / "main.py", source)
    outcome = watch(tmp_path, "track", python(version), "-S", script)
    assert (outcome.process.returncode, outcome.kinds) == (0, [])


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_a_pointer_that_is_kept_as_an_int(tmp_path, version):
    source = """
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        kept = [malloc(700) for _ in range(50)]
        dropped = len([malloc(900) for _ in range(50)])  # dropped
    """
    script = write(tmp_path / "main.py", source)
    (finding,) = watch(tmp_path, "track", python(version), "-S", script).report.findings
    assert finding.blocks >= 45
    assert passes_through(finding.allocated, script, "dropped")


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14t", "3.15"])
def test_an_imports_memory_goes_to_its_line_however_deep_it_is(tmp_path, version):
    for name, count in ("small", 2000), ("large", 6000):
        write(tmp_path / f"site-packages/{name}.py", f"import {name}_part")
        write(
            tmp_path / f"site-packages/{name}_part.py",
            f"TEXTS = [bytes(400) for _ in range({count})]",
        )
    write(tmp_path / "own.py", "import small\nKEPT = [bytes(400) for _ in range(4000)]")
    script = write(tmp_path / "main.py", "import own\nimport large")
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    heap = watch(tmp_path, "track", python(version), "-S", script, env=env).report.heap
    blocks = {(Path(s.frame.file or "").name, s.frame.line): s.blocks for s in heap.sites[::-1]}
    lines = ("own.py", 1), ("own.py", 2), ("main.py", 2)
    assert [blocks[line] for line in lines] == pytest.approx([2000, 4000, 6000], abs=300)
