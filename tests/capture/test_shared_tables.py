"""The native library and the Python code come to the same judgements."""

import pytest

from crashscope.analysis.poison import poison
from crashscope.symbols.files.installed_code import is_installed, is_standard_library
from crashscope.tables import rows
from tests.capture.watching import watch
from tests.support import ROOT, build, run, write

NATIVE = ROOT / "crashscope/native"
INSTALLED = {
    "/venv/lib/python3.13t/site-packages/shop/cart.py": True,
    "/usr/local/dist-packages/shop.py": True,
    "/usr/lib64/python3.12/json/decoder.py": True,
    "<frozen os>": True,
    "C:/Python314/Lib/json/decoder.py": True,
    "/srv/my-packages/shop.py": False,
    "/srv/site-packages-old/shop.py": False,
    "/srv/lib/python-tools/shop.py": False,
    "/srv/lib/python/shop.py": False,
    "/srv/Lib/shop.py": False,
}
JUDGES = """
    #include <stdio.h>
    #include "cpython/installed_code.h"
    int main(int count, char **paths) {
        while (*++paths) printf("%d\\n", cs_is_installed_code(*paths));
    }
"""
FOLLOWS_ITS_ARGUMENT = """
    #include <stdlib.h>
    int main(int count, char **words) { return *(volatile char *)strtoul(words[1], 0, 10); }
"""


def test_both_tell_installed_code_from_the_users(tmp_path):
    source = write(tmp_path / "judge.c", JUDGES)
    folders = [f"-I{NATIVE}", f"-I{ROOT}/crashscope/tables"]
    program = build(source, NATIVE / "cpython/installed_code.c", *folders)
    native = [answer == "1" for answer in run([program, *INSTALLED]).stdout.split()]
    assert dict(zip(INSTALLED, native, strict=True)) == INSTALLED
    assert {
        path: is_installed(path) or is_standard_library(path) for path in INSTALLED
    } == INSTALLED


@pytest.mark.parametrize("kind", ["FREED", "FILLER", "MARKER"])
def test_a_dump_shows_each_poison_that_a_report_explains(kind, tmp_path):
    program = build(write(tmp_path / "program.c", FOLLOWS_ITS_ARGUMENT))
    patterns = [row[0] for row in rows("poison", kind)]
    assert patterns
    for pattern in patterns:
        outcome = watch(tmp_path, [program, pattern])
        assert outcome.dump.signal.address == pattern
        assert poison(pattern)
        outcome.path.unlink()
