"""`--crashscope-timeout`.

The library's own thread keeps the time, so a stuck GIL does not stop it. It writes the dump, and
then sends the test's thread a signal, whose handler fails the test. If that has not ended the test
soon after, as when native code never returns to Python, the library ends the process.
"""

from __future__ import annotations

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Generator, Iterator

import pytest

from crashscope import library
from crashscope.deadlines import milliseconds

_GRACE_MS = 5000  # for the test's `finally` blocks


class Timeouts:
    def __init__(self, seconds: float, new_reports: Callable[[], list[str]]) -> None:
        self._seconds, self._new_reports = seconds, new_reports
        self._handle = 0
        self._has_interrupted = self._is_unreported = False

    @functools.cached_property
    def _signal(self) -> int:
        """0 if the test cannot be interrupted, as only the main thread runs handlers."""
        if not hasattr(signal, "SIGRTMIN") or threading.current_thread() != threading.main_thread():
            return 0
        # Programs and libraries take real-time signals from the two ends of their range.
        number = (signal.SIGRTMIN + signal.SIGRTMAX) // 2
        signal.signal(number, self._interrupt)
        return number

    def _interrupt(self, number: int, frame: object) -> None:
        __tracebackhide__ = True
        self._has_interrupted = self._is_unreported = True
        if self._handle:
            pytest.fail("crashscope: the test has run out of time")

    def _start(self, seconds: float, number: int) -> None:
        start = library.load().crashscope_python_fatal_deadline
        self._handle = start(milliseconds(seconds), number, _GRACE_MS if number else 0)

    def _stop(self) -> None:
        handle, self._handle = self._handle, 0
        library.load().crashscope_python_deadline_met(handle)

    @contextlib.contextmanager
    def _limit(self, node: pytest.Item) -> Iterator[None]:
        marker = node.get_closest_marker("crashscope_timeout")
        given = (*marker.args, *marker.kwargs.values()) if marker else (self._seconds,)
        if len(given) != 1 or not isinstance(given[0], int | float) or not given[0] >= 0:
            pytest.fail("crashscope_timeout takes a number of seconds, or 0", pytrace=False)
        if given[0]:
            self._start(given[0], self._signal)
        try:
            yield
        finally:
            self._stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        with self._limit(item):
            return (yield)

    # Each phase of a test has the whole limit to itself.
    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """The test fails even if it caught the exception, or was expected to fail."""
        report = yield
        if self._is_unreported:
            self._is_unreported = False
            report.outcome = "failed"
            report.longrepr = "\n\n".join(self._new_reports()) or report.longrepr or "timed out"
            vars(report).pop("wasxfail", None)
        return report

    def pytest_enter_pdb(self) -> None:
        self._stop()

    def pytest_unconfigure(self) -> None:
        """Python would wait for ever for the threads that a failed test left stuck."""
        if self._has_interrupted:  # and `atexit` would run only after that wait
            seconds = max(self._seconds, _GRACE_MS / 1000)
            threading._register_atexit(self._start, seconds, 0)  # type: ignore[attr-defined]
