"""Runs programs at a heap level as `crashscope run` does, without starting Python each time."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import crashscope
from crashscope.analysis.model import Report
from crashscope.launch import environment
from tests.reports import newest_report
from tests.support import ROOT, run

PROGRAMS = Path(__file__).parent / "programs"
SAMPLES = ROOT / "samples/heap"
# With no `run` to take the last dump, the library says where it has put it.
ANNOUNCEMENT = re.compile(r"\ncrashscope: heap report in .*\ncrashscope: read it with.*\n")


class Outcome(NamedTuple):
    process: subprocess.CompletedProcess
    report: Report

    @property
    def kinds(self):
        return [finding.kind for finding in self.report.findings]


def variables(folder, level):
    return dict(environment.variables(str(folder / "core.txt"), level, None, folder / "journal"))


def watch(folder, level, *command, env=None):
    process = run(command, env=variables(folder, level) | (env or {}), cwd=folder)
    assert crashscope.dumps(folder), process.stderr
    process.stderr = ANNOUNCEMENT.sub("", process.stderr)
    return Outcome(process, newest_report(folder))


def start(folder, level, *command):
    return subprocess.Popen(command, env=os.environ | variables(folder, level), cwd=folder)
