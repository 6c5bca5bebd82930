import pytest

from tests.analysis.crashing import Crasher


@pytest.fixture
def crash(tmp_path):
    return Crasher(tmp_path)
