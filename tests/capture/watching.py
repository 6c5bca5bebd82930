"""Runs programs with the library in them, and reads what they leave."""

import sys
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from crashscope import library
from crashscope.dump.files import is_snapshot
from crashscope.dump.reader import read_dump
from tests.reports import complete_report
from tests.support import ROOT, build, run, write

LINKED = [
    f"-I{ROOT}/crashscope/native/include",
    f"-L{library.FOLDER}",
    f"-Wl,-rpath,{library.FOLDER}",
    "-lcrashscope",
    "-pthread",
]


class Outcome(NamedTuple):
    process: CompletedProcess
    folder: Path

    @property
    def status(self):
        return self.process.returncode

    @property
    def paths(self):
        """Without the snapshot that a tracked program leaves if it is slow to reach its crash."""
        found = sorted(self.folder.glob("core*.txt"), key=lambda path: (len(path.name), path.name))
        return [path for path in found if not is_snapshot(path)]

    @property
    def path(self):
        assert len(self.paths) == 1, (self.paths, self.status, self.process.stderr)
        return self.paths[0]

    @property
    def dump(self):
        return read_dump(self.path)

    @property
    def report(self):
        return complete_report(self.path)

    def assert_unharmed(self, output="ok\n"):
        assert (self.status, self.process.stdout) == (0, output), self.process.stderr
        assert not self.paths


def preloaded(folder):
    """What `crashscope run` sets, without the cost of starting it."""
    return {"LD_PRELOAD": library.PATH, "CRASHSCOPE_DUMP": str(folder / "core.txt")}


def watch(folder, command, env=None, **options):
    return Outcome(run(command, cwd=folder, env=preloaded(folder) | (env or {}), **options), folder)


def watch_c(folder, text, *flags, name="program.c", **options):
    return watch(folder, [build(write(folder / name, text), "-pthread", *flags)], **options)


def run_linked(folder, text, *flags, name="program.c", **options):
    program = build(write(folder / name, text), *flags, *LINKED)
    return Outcome(run([program], cwd=folder, **options), folder)


def run_python(folder, text, *arguments, python=sys.executable, **options):
    script = write(folder / "program.py", text)
    return Outcome(run([python, script, *arguments], cwd=folder, **options), folder)
