"""install() and its companions."""

import shutil
import signal
import sys

import pytest

from crashscope.dump.reader import read_dump
from tests.capture.watching import preloaded, run_python
from tests.reports import python_functions
from tests.support import ROOT, run, write


def test_importing_and_installing_load_only_a_little_of_the_standard_library(tmp_path):
    script = """
        import ctypes, sys
        before = set(sys.modules)
        import crashscope
        crashscope.install()
        print({name.split(".")[0] for name in set(sys.modules) - before})
    """
    result = run([sys.executable, "-S", write(tmp_path / "program.py", script)])
    assert result.stdout == "{'crashscope'}\n"


def test_uninstall_gives_everything_back(tmp_path):
    script = """
        import ctypes, crashscope
        def state():
            caught = [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
            return int(caught[0].split()[1], 16) & 0xFFFF, ctypes.cast(
                ctypes.CDLL(None).malloc, ctypes.c_void_p
            ).value
        before = state()
        for _ in range(3):
            crashscope.install()
            assert state() != before
            crashscope.uninstall()
            assert state() == before
        ctypes.string_at(0)
    """
    outcome = run_python(tmp_path, script)
    assert (outcome.status, outcome.paths, outcome.process.stderr) == (-signal.SIGSEGV, [], "")


def test_a_thread_older_than_install_is_taken_in_when_it_allocates(tmp_path):
    script = """
        import faulthandler, signal, threading, crashscope
        installed = threading.Event()
        def work():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            started.set()
            installed.wait()
            bytes(10_000)
            faulthandler._stack_overflow()
        started = threading.Event()
        threading.Thread(target=work).start()
        started.wait()
        crashscope.install()
        installed.set()
    """
    outcome = run_python(tmp_path, script)
    assert outcome.status == -signal.SIGSEGV
    assert python_functions(outcome.report.threads[0].frames)[0] == "work"


def test_annotations_are_set_replaced_and_removed(tmp_path):
    script = r"""
        import os, crashscope
        crashscope.annotate(early=1, gone="x", version="1")
        crashscope.install()
        crashscope.annotate(version=2.1, gone=None, never=None, odd="é ;\n%\0\udcff", empty="")
        os.abort()
    """
    assert run_python(tmp_path, script).dump.annotations == {
        "early": "1",
        "version": "2.1",
        "odd": "é ;\n%\\0\\udcff",
        "empty": "",
    }


def test_write_dump_returns_the_path_and_carries_on(tmp_path):
    script = """
        import crashscope
        crashscope.install()
        def checkpoint(): return crashscope.write_dump()
        print(checkpoint(), crashscope.dumps()[0].name)
    """
    outcome = run_python(tmp_path, script)
    assert outcome.process.stdout == f"{outcome.path} core.txt\n"
    report = outcome.report
    assert (report.dump.kind, report.threads[0].crashed) == ("request", False)
    assert "checkpoint" in python_functions(report.threads[0].frames)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("install(heap='all')", "ValueError: heap must be one of off, recent, track, check"),
        ("install(hang_timeout=-1)", "ValueError: hang_timeout must be a positive"),
        ("install('a\\0b')", "ValueError: path must not hold a NUL"),
        ("install('x' * 5000)", "CrashscopeError: the dump's path is too long"),
        ("install('absent/')", "CrashscopeError: the dump's path must end in a file name"),
        ("write_dump()", "CrashscopeError: crashscope is not installed"),
        ("annotate(**{'k' * 65: 1})", "CrashscopeError: an annotation's key must have 1 to 64"),
        ("annotate(**{f'k{n}': n for n in range(33)})", "there are 32 annotations already"),
    ],
)
def test_bad_arguments_name_the_cause(call, message, tmp_path):
    assert message in run_python(tmp_path, f"import crashscope; crashscope.{call}").process.stderr


@pytest.mark.parametrize(("path", "expected"), [("", "core.chosen.txt"), ("'own'", "own")])
def test_under_run_its_path_stands_unless_the_program_names_one(path, expected, tmp_path):
    environment = preloaded(tmp_path) | {"CRASHSCOPE_DUMP": str(tmp_path / "core.chosen.txt")}
    script = f"""
        import crashscope
        crashscope.install({path})
        crashscope.uninstall()
        print(crashscope.write_dump())
    """
    assert (
        run_python(tmp_path, script, env=environment).process.stdout == f"{tmp_path / expected}\n"
    )


def test_a_later_install_changes_only_what_it_names(tmp_path):
    script = """
        import os, time, crashscope
        crashscope.install("first.txt", heap="off")
        crashscope.install(hang_timeout=0.05)
        crashscope.install()
        while not os.path.exists("first.txt"):
            time.sleep(0.01)
        crashscope.install(hang_timeout=None, heap="recent")
        print(crashscope.write_dump())
        crashscope.uninstall()
        crashscope.install()
        print(crashscope.write_dump())
    """
    printed = run_python(tmp_path, script).process.stdout.split()
    assert printed == [str(tmp_path / "first.1.txt"), str(tmp_path / "core.txt")]
    hang = read_dump(tmp_path / "first.txt")
    assert (hang.kind, hang.process.heap) == ("hang", "off")
    assert read_dump(tmp_path / "first.1.txt").process.heap == "recent"


@pytest.mark.parametrize(
    ("before", "inside", "dumps"),
    [("", "install(heap='off')", 1), ("install()", "uninstall()", 0), ("", "heartbeat()", 0)],
)
def test_what_was_asked_inside_a_leak_check_holds_after_it(before, inside, dumps, tmp_path):
    script = f"""
        import ctypes
        from crashscope import *
        {before}
        with leak_check():
            {inside}
        ctypes.string_at(8)
    """
    outcome = run_python(tmp_path, script)
    assert (outcome.status, len(outcome.paths)) == (-signal.SIGSEGV, dumps)


def test_the_sources_without_their_library_say_what_to_do(tmp_path):
    (tmp_path / "crashscope/native").mkdir(parents=True)
    for module in (ROOT / "crashscope").glob("*.py"):
        shutil.copy(module, tmp_path / "crashscope")
    said = run(
        [sys.executable, "-c", "import crashscope; crashscope.install()"], cwd=tmp_path
    ).stderr
    assert "is crashscope's source folder" in said
    assert said.count("Traceback") == 1
