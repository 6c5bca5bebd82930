"""Python frames among native ones, on every supported interpreter."""

import json
import signal
import sys
import time
from pathlib import Path

import pytest

from crashscope.dump.model import PythonFrame, Repeat
from crashscope.dump.reader import read_dump
from tests.capture.watching import preloaded, run_python
from tests.reports import crashed_frames, in_order, lines_in, python_functions
from tests.support import PYTHON_VERSIONS, ROOT, build, package, python, run, write

every_python = pytest.mark.parametrize("version", PYTHON_VERSIONS)


def python_frames(stack):
    return [entry for entry in stack.entries if isinstance(entry, PythonFrame)]


@every_python
@pytest.mark.parametrize("under_run", [False, True])
def test_frames_are_those_that_python_itself_sees(version, under_run, tmp_path):
    script = """
        import asyncio, ctypes, json, os, sys, threading, time, traceback
        if "CRASHSCOPE_DUMP" not in os.environ:
            import crashscope
            crashscope.install()
        libc = ctypes.CDLL(None)

        def tell():
            stacks = {
                thread.native_id: [
                    [frame.f_code.co_filename, frame.f_code.co_name, line]
                    for frame, line in traceback.walk_stack(sys._current_frames()[thread.ident])
                ]
                for thread in threading.enumerate()
            }
            del stacks[threading.get_native_id()][: 1 if sys.version_info >= (3, 12) else 2]
            print(json.dumps(stacks), flush=True)

        class Größe:
            def __init__(self):
                tell(); libc.strlen(None)

        def numbers():
            yield Größe()

        async def 仕事():
            await asyncio.sleep(0.2)
            return sorted(
                [1, 2],
                key=lambda _: next(numbers()),
            )

        threading.Thread(target=lambda: time.sleep(60), daemon=True).start()
        asyncio.run(仕事())
    """
    environment = {"HOME": "/nowhere"} | (preloaded(tmp_path) if under_run else {})
    outcome = run_python(tmp_path, script, python=python(version), env=environment)

    assert outcome.status == -signal.SIGSEGV, outcome.process.stderr
    dump = outcome.dump
    assert dump.python.version.startswith(version.rstrip("t"))
    assert dump.python.free_threaded == version.endswith("t")
    assert {
        str(thread.id): [
            [frame.file.path, frame.function.split(".")[-1], frame.line]
            for frame in python_frames(thread.stack)
        ]
        for thread in dump.threads
    } == json.loads(outcome.process.stdout)
    assert {thread.gil for thread in dump.threads} == {None if version.endswith("t") else False}


@every_python
def test_python_frames_stand_between_the_right_native_ones(version, tmp_path):
    relay = write(
        tmp_path / "relay.c",
        """
        void first_relay(void (*next)(void)) { next(); }
        void second_relay(void (*next)(void)) { next(); }
        void fall(void) { *(volatile int *)0 = 1; }
        """,
    )
    build(relay, "-shared", "-fPIC", output=tmp_path / "relay.so")
    script = """
        import ctypes, crashscope
        crashscope.install()
        relay, Callback = ctypes.PyDLL("./relay.so"), ctypes.CFUNCTYPE(None)
        def inner(): relay.fall()
        def helper(): relay.second_relay(Callback(inner))
        def middle(): helper()
        def outer(): relay.first_relay(Callback(middle))
        outer()
    """
    report = run_python(tmp_path, script, python=python(version)).report
    own = [f for f in crashed_frames(report) if f.language == "python" or f.module == "relay.so"]
    expected = "fall inner second_relay helper middle first_relay outer <module>"
    assert [frame.function for frame in own] == expected.split()
    assert in_order(["<module>", "__libc_start_main"], [f.function for f in crashed_frames(report)])
    assert report.threads[0].gil is (None if version.endswith("t") else True)


@every_python
def test_a_record_keeps_its_line_when_code_objects_are_freed_and_reused(version, tmp_path):
    script = r"""
        import ctypes, crashscope
        crashscope.install()
        allocate = ctypes.CDLL(None).malloc
        for number in range(1, 40):
            code = compile("\n" * (number - 1) + "allocate(size)", f"made{number:02}.py", "exec")
            size = 70_000 + number
            exec(code)
            del code
            if number > 35:
                crashscope.write_dump()
    """
    outcome = run_python(tmp_path, script, python=python(version))
    assert outcome.status == 0, outcome.process.stderr

    seen = {
        (record.size - 70_000, frame.file.path, frame.line)
        for path in outcome.paths
        for record in read_dump(path).allocations
        for frame in python_frames(record.stack)
        if 70_000 < (record.size or 0) < 70_100
    }
    assert seen == {(number, f"made{number:02}.py", number) for number, _, _ in seen}
    assert len(seen) >= 4


def test_records_stay_right_after_more_names_than_the_table_holds(tmp_path):
    script = """
        import ctypes, crashscope
        crashscope.install()
        allocate = ctypes.CDLL(None).malloc
        for number in range(6000):
            exec(compile("allocate(4242)", f"{number:0500}", "exec"))
        ctypes.string_at(0)
    """
    newest = next(a for a in run_python(tmp_path, script).dump.allocations if a.size == 4242)
    assert int(python_frames(newest.stack)[0].file.path) == 5999


@every_python
def test_frames_go_on_in_the_interpreter_that_called_another(version, tmp_path):
    script = """
        import sys, crashscope
        crashscope.install()
        code = "import os\\ndef inner(): os.abort()\\ninner()"
        def outer():
            if sys.version_info >= (3, 14):
                from concurrent import interpreters
                interpreters.create().exec(code)
            else:
                __import__("_testcapi").run_in_subinterp(code)
        outer()
    """
    frames = crashed_frames(run_python(tmp_path, script, python=python(version)).report)
    names = [name for name in python_functions(frames) if name != "exec"]
    assert names == ["inner", "<module>", "outer", "<module>"]


@every_python
def test_an_idle_thread_state_does_not_hide_the_running_one(version, tmp_path):
    script = """
        import crashscope, ctypes
        crashscope.install()
        api = ctypes.pythonapi
        api.PyInterpreterState_Get.restype = ctypes.c_void_p
        api.PyThreadState_New(ctypes.c_void_p(api.PyInterpreterState_Get()))
        def without_the_gil():
            ctypes.CDLL(None).strlen(None)
        without_the_gil()
    """
    frames = crashed_frames(run_python(tmp_path, script, python=python(version)).report)
    assert python_functions(frames) == ["without_the_gil", "<module>"]


def test_deep_python_recursion_is_folded(tmp_path):
    script = """
        import ctypes, sys, crashscope
        crashscope.install()
        sys.setrecursionlimit(200_000)
        def descend(depth):
            return descend(depth - 1) if depth else ctypes.string_at(0)
        descend(100_000)
    """
    stack = run_python(tmp_path, script, python=python("3.12")).dump.threads[0].stack
    assert Repeat(1, 100_000) in stack.entries


def test_a_stack_with_more_functions_than_fit_keeps_both_ends(tmp_path):
    script = """
        import ctypes, crashscope
        crashscope.install()
        def f0(): ctypes.string_at(0)
        for n in range(1, 800):
            exec(compile(f"def f{n}(): f{n - 1}()", f"/é/{n:0300}.py", "exec"))
        f799()
    """
    dump = run_python(tmp_path, script).dump
    names = [frame.function for frame in python_frames(dump.threads[0].stack)]
    assert (names[:3], names[-2:]) == (["string_at", "f0", "f1"], ["f799", "<module>"])
    assert dump.complete
    assert len(dump.text) < 60_000


def test_a_greenlet_shows_its_own_frames_only(tmp_path):
    package("greenlet")
    script = """
        import ctypes, greenlet, crashscope
        crashscope.install()
        def parked(): greenlet.getcurrent().parent.switch()
        def falls(): bytes(100_000); ctypes.string_at(0)
        kept = greenlet.greenlet(parked)
        kept.switch()
        greenlet.greenlet(falls).switch()
    """
    frames = crashed_frames(run_python(tmp_path, script).report)
    assert python_functions(frames) == ["string_at", "falls"]


def test_an_unknown_version_has_native_frames_and_no_python_ones(tmp_path):
    script = """
        import ctypes, os, crashscope
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            memory.seek(ctypes.addressof(ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version")))
            memory.write((0x036300F0).to_bytes(4, "little"))
        crashscope.install()
        ctypes.string_at(0)
    """
    outcome = run_python(tmp_path, script, python=python("3.12"))
    report = outcome.report
    assert (report.dump.python.version, report.dump.python.frames_known) == ("3.99.0", False)
    assert not python_functions(crashed_frames(report))
    assert report.threads[0].end == "root"
    assert "line 6 in <module>" in outcome.process.stderr


@pytest.mark.parametrize("faulthandler", ["", "1"])
def test_a_crash_after_the_interpreter_has_shut_down(faulthandler, tmp_path):
    late = write(
        tmp_path / "late.c",
        """
        int descend(int depth) { return descend(depth + 1) + 1; }
        __attribute__((destructor)) static void at_exit(void) { descend(0); }
        """,
    )
    build(late, "-shared", "-fPIC", output=tmp_path / "late.so")
    script = "import ctypes, crashscope; crashscope.install(); ctypes.CDLL('./late.so')"
    outcome = run_python(tmp_path, script, env={"PYTHONFAULTHANDLER": faulthandler})
    assert outcome.status == -signal.SIGSEGV
    assert 2 in lines_in(crashed_frames(outcome.report), "late.c")
    assert outcome.dump.python.finalizing


@every_python
@pytest.mark.parametrize("back_to", ["inner", "middle"])
def test_a_circle_of_frames_is_not_followed_round_and_round(version, back_to, tmp_path):
    """Damage can make one, and so can reading the frames of a thread that is running."""
    script = """
        import ctypes, sys, crashscope
        crashscope.install()
        def words_at(address): return (ctypes.c_size_t * 8).from_address(address)
        def address_of(frame):
            if sys.version_info < (3, 11): return id(frame)
            return words_at(id(frame) + object.__basicsize__)[1]
        def inner():
            frames = list(map(sys._getframe, range(3)))
            at = {frame.f_code.co_name: address_of(frame) for frame in frames}
            words = words_at(at["middle"])
            words[list(words).index(at["outer"])] = at[sys.argv[1]]
            ctypes.PyDLL(None).strlen(None)
        def middle(): inner()
        def outer(): middle()
        outer()
    """
    outcome = run_python(tmp_path, script, back_to, python=python(version))
    stack = outcome.dump.threads[0].stack
    assert [frame.function for frame in python_frames(stack)][:2] == ["inner", "middle"]
    assert all(entry.count_more < 10 for entry in stack.entries if isinstance(entry, Repeat))
    assert len(python_frames(stack)) < 10
    assert stack.end == "root"


def test_a_crash_while_the_interpreter_starts(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "import os\nos.abort()")
    environment = preloaded(tmp_path) | {"PYTHONPATH": str(tmp_path / "site")}
    outcome = run_python(tmp_path, "", env=environment)
    assert lines_in(crashed_frames(outcome.report), "sitecustomize.py") == [2]


def test_a_file_that_was_saved_while_the_program_ran_gets_no_hash(tmp_path):
    write(tmp_path / "edited.py", "import ctypes\ndef fall(): ctypes.string_at(0)")
    script = f"""
        import os, crashscope, edited
        crashscope.install()
        os.utime("edited.py", ({time.time() + 100},) * 2)
        edited.fall()
    """
    frames = python_frames(run_python(tmp_path, script).dump.threads[0].stack)
    hashed = {Path(frame.file.path).name: frame.file.crc32 is not None for frame in frames}
    assert hashed == {"__init__.py": True, "edited.py": False, "program.py": True}


def test_installed_distributions_are_listed(tmp_path):
    dump = run_python(tmp_path, "import os; os.abort()", env=preloaded(tmp_path)).dump
    assert ("pytest", pytest.__version__) in [(d.name, d.version) for d in dump.distributions]


def test_the_table_of_offsets_matches_each_versions_headers():
    interpreters = [python(version) for version in PYTHON_VERSIONS]
    generated = run([sys.executable, ROOT / "tools/cpython_layouts.py", *interpreters])
    assert generated.stdout == (ROOT / "crashscope/native/cpython/layouts.inc").read_text()
