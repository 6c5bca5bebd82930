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
