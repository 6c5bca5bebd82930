"""The pytest plugin. Every pytest run loads this, so it does nothing until `--crashscope`."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from crashscope.runtime import DEFAULT_PATH


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crashscope")
    group.addoption(
        "--crashscope",
        action="store_true",
        help="report native crashes with their test, and check tests marked no_leaks",
    )
    group.addoption(
        "--crashscope-dump",
        default=DEFAULT_PATH,
        metavar="PATH",
        help="where dumps are written (default: core.txt, then core.1.txt and so on)",
    )
    group.addoption(
        "--crashscope-timeout",
        type=float,
        metavar="SECONDS",
        help="report and end a test that takes longer; implies --crashscope",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Runs before output is captured, and before conftest files import what may crash."""
    options = early_config.known_args_namespace
    timeout = options.crashscope_timeout
    if options.crashscope or timeout is not None:
        if not (timeout or 0) >= 0:
            raise pytest.UsageError("--crashscope-timeout needs a number of seconds, or 0 for none")
        if options.crashscope_dump == "-":
            raise pytest.UsageError("--crashscope-dump needs a file: pytest captures stderr")
        from crashscope.pytest_plugin import leaks
        from crashscope.pytest_plugin.timeouts import Timeouts
        from crashscope.pytest_plugin.watcher import Watcher

        watcher = Watcher(early_config.invocation_params.dir / options.crashscope_dump)
        watcher.start()
        early_config.pluginmanager.register(watcher, "crashscope-watcher")
        early_config.pluginmanager.register(leaks)
        early_config.pluginmanager.register(Timeouts(timeout or 0, watcher.own_reports))
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "no_leaks(allow_bytes=0, suppressions=None): with --crashscope, fail on lost memory",
    )
    config.addinivalue_line(
        "markers", "crashscope_timeout(seconds): with --crashscope, this test's own timeout"
    )
