import pytest

from tests.platforms.wine import Wine


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    instance = Wine(tmp_path_factory.mktemp("wine"))
    try:
        instance.start()
        yield instance
    finally:
        instance.stop()


@pytest.fixture
def port(request):
    """For indirect parameters: a Linux target stands for itself, and "windows" for Wine."""
    return request.getfixturevalue("wine") if request.param == "windows" else request.param
