"""The hooks of a run with `--crashscope`: they label dumps with the test, and print reports."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import crashscope
from crashscope.cli.streams import wants_colour, write_result
from crashscope.dump.files import dumps
from crashscope.errors import CrashscopeError
from crashscope.runtime import DEFAULT_PATH

if TYPE_CHECKING:
    from crashscope.dump.model import Dump

_TIMED_OUT_STATUS = 124  # as in native/monitor/overruns.c


class Watcher:
    def __init__(self, path: Path) -> None:
        self._path = path / DEFAULT_PATH if os.path.isdir(path) else path
        self._run = f"{os.getpid()}-{time.time_ns():x}"  # tells ours from a concurrent run's dumps
        self._known = set(self._files())

    def start(self) -> None:
        if sys.platform == "linux":
            from crashscope.pytest_plugin.supervisor import supervise

            supervise(self._print_last_words)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            crashscope.install(self._path)
        except (CrashscopeError, OSError) as error:
            raise pytest.UsageError(f"--crashscope: {error}") from error
        crashscope.annotate(pytest_run=self._run, pytest_phase="start-up")

    def pytest_configure(self, config: pytest.Config) -> None:
        if worker := getattr(config, "workerinput", None):
            self._run = worker["crashscope"]
            crashscope.annotate(pytest_run=self._run, pytest_worker=worker["workerid"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["crashscope"] = self._run

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        crashscope.annotate(pytest_test=collector.nodeid or None, pytest_phase="collection")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        crashscope.annotate(pytest_test=item.nodeid, pytest_phase="setup")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        crashscope.annotate(pytest_phase="call")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        crashscope.annotate(pytest_phase="teardown")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        crashscope.annotate(pytest_test=None, pytest_phase="shutdown")

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        """Makes the report the failure of the test that killed an xdist worker."""
        worker = report.node.gateway.id

        def is_of_this_death(dump: Dump) -> bool:
            notes = dump.annotations
            is_late = notes.get("pytest_test") == report.nodeid
            return notes.get("pytest_worker") == worker and (dump.kind == "crash" or is_late)

        for text in self._new_reports(is_of_this_death):
            report.longrepr = f"{report.longrepr}\n\n{text}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Crashes that failed no test by themselves, such as those of a test's child processes."""
        for text in self._new_reports(lambda dump: dump.kind == "crash"):
            terminalreporter.section("crashscope", red=True)
            terminalreporter.line(text)

    def own_reports(self) -> list[str]:
        return self._new_reports(lambda dump: dump.process.pid == os.getpid())[-1:]

    def _print_last_words(self, pid: int, status: int) -> None:
        kind = "hang" if status == _TIMED_OUT_STATUS else "crash"

        def is_of_this_death(dump: Dump) -> bool:
            return dump.process.pid == pid and dump.kind == kind

        # Any earlier timeout has been reported by the process itself.
        for text in self._new_reports(is_of_this_death, wants_colour())[-1:]:
            write_result([f"\n{' crashscope '.center(79, '=')}\n{text}\n"])

    def _files(self) -> list[tuple[Path, int]]:
        """With their times, since the name of a deleted dump is used again."""
        files = []
        fallback = Path(os.environ.get("TMPDIR") or "/tmp", self._path.name)
        for path in reversed(dumps(self._path) + dumps(fallback)):
            with contextlib.suppress(OSError):
                files.append((path, path.stat().st_mtime_ns))
        return files

    def _new_reports(self, is_wanted: Callable[[Dump], bool], colour: bool = False) -> list[str]:
        """Of this run's crashes and timeouts, each once."""
        reports = []
        for path, written in self._files():
            if (path, written) in self._known:
                continue
            from crashscope.dump.reader import read_dump
            from crashscope.pytest_plugin.reports import describe_crash

            with contextlib.suppress(CrashscopeError):
                dump = read_dump(path)
                is_ours = dump.annotations.get("pytest_run") == self._run
                if is_ours and (dump.kind == "crash" or dump.deadline_thread) and is_wanted(dump):
                    self._known.add((path, written))
                    reports.append(describe_crash(path, dump, colour))
        return reports
