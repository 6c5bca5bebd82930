"""Imports are most of a short command's time, so each may load only what it uses."""

import re
import sys

import pytest

from tests.support import CRASHSCOPE, run
from tests.symbols.builds import isolate

HEAVY = {"capstone", "elftools", "jinja2", "logging", "platformdirs", "rich", "urllib3"}


def imports(*arguments):
    done = run([sys.executable, "-X", "importtime", "-m", "crashscope", *arguments])
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))


@pytest.fixture
def dump(tmp_path, monkeypatch):
    path = tmp_path / "core.txt"
    script = "import ctypes; ctypes.string_at(0)"
    run([*CRASHSCOPE, "run", "--dump", path, "--", sys.executable, "-c", script])
    isolate(monkeypatch, tmp_path)
    return path


def test_the_second_report_of_a_crash(dump):
    first, second = imports("symbolize", dump), imports("symbolize", dump)
    assert "capstone" in first
    unused = {"ctypes", "hashlib", "shutil", "subprocess", "tempfile"} | {
        f"crashscope.{name}"
        for name in (
            "analysis.heap.sites",
            "analysis.rules.hang.diagnosis",
            "dump.heap",
            "launch",
            "outside.core",
            "pipeline.parallel",
            "symbols.dwarf",
            "symbols.inference",
        )
    }
    assert not second & (HEAVY | unused)


def test_the_first_report_says_what_the_second_does(dump):
    """The first is made with workers, however busy the machine is."""
    script = "import os; os.cpu_count = lambda: 100_000; from crashscope.cli import main; main()"
    command = [sys.executable, "-c", script, "symbolize", "--verbose", dump]
    first, second = run(command), run(command)
    assert "string_at" in first.stdout
    assert (first.stdout, first.stderr) == (second.stdout, second.stderr)


def test_a_run_with_nothing_to_report():
    unused = {"crashscope.analysis", "crashscope.dump.parser", "crashscope.symbols.symbolizer"}
    assert not imports("run", "--", "true") & (HEAVY | unused)
