"""Keeps tests away from the user's cache, symbol store and servers, and fits them to the system."""

import resource
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.systems import marks_for

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure():
    # `nohup` and a script's `&` ignore these, and every program under test would inherit that.
    # A handler that does nothing serves as well, and is not inherited.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    for item in items:
        for mark in marks_for(item.name):
            item.add_marker(mark)


@pytest.fixture(autouse=True, scope="session")
def private_environment(tmp_path_factory):
    home = tmp_path_factory.mktemp("user")
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("DEBUGINFOD_URLS", "")
        patch.delenv("PYTEST_ADDOPTS", raising=False)  # some tests run pytest
        yield
