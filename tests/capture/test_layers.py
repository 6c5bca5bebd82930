"""The native library's layers run one way, in what they call as in what they include."""

import re

import pytest

from tests.support import ROOT, run, tool, write
from tools.check_layers import LAYERS, faults


def test_no_layer_uses_a_symbol_of_a_higher_one():
    objects = list((ROOT / "build/native/CMakeFiles/crashscope.dir").rglob("*.c.o"))
    current = [path for path in objects if (ROOT / str(path).split(".dir/")[1][:-2]).exists()]
    listing = run([tool("nm"), "--extern-only", "--print-file-name", *current]).stdout
    rows = re.findall(r"\.dir/crashscope/native/(\w+)/(\S+)\.o:\w* +(\w) (cs_\w+)", listing)
    homes = {name: LAYERS.index(layer) for layer, _, kind, name in rows if kind != "U"}
    assert len(homes) > 200
    upward = {
        (f"{layer}/{file}", name)
        for layer, file, _, name in rows
        if homes[name] > LAYERS.index(layer)
    }
    assert upward == set()


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"os/a.c": "heap/b.h"}, "os/a.c includes heap/b.h, which is in a higher layer"),
        ({"heap/x/a.c": "heap/y/b.h", "heap/y/c.c": "heap/x/d.h"}, "heap/x > heap/y > heap/x"),
        ({"heap/a.c": "heap/b.h", "heap/b.c": "heap/a.h"}, "heap/a > heap/b > heap/a"),
        ({"misc/a.c": "base/b.h"}, "misc is no layer"),
    ],
)
def test_the_lint_finds_includes_that_run_the_wrong_way(files, fault, tmp_path):
    for name, included in files.items():
        write(tmp_path / name, f'#include "{included}"\n')
    (found,) = faults(tmp_path)
    assert fault in found
