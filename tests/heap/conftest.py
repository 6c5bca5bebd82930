import functools

import pytest

from tests.heap.watching import PROGRAMS
from tests.support import build


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Builds one of the programs, once."""
    folder = tmp_path_factory.mktemp("heap-programs")

    @functools.cache
    def built(name, *flags):
        output = folder / "".join([name.replace(".", "_"), *flags])
        return build(PROGRAMS / name, "-pthread", "-fno-builtin", *flags, output=output)

    return built
