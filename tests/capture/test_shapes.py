"""A hook's cost does not depend on the shape of the program, and its records stay right."""

import re
import sys

import pytest

from crashscope.dump.reader import read_dump
from tests.capture.watching import preloaded, run_python
from tests.support import PYTHON_VERSIONS, ROOT, python, run, tool

SHAPES = ROOT / "benchmarks/programs/shapes.py"


def own_instructions(folder, shape, size):
    """How many the library runs in a program of this shape."""
    counts = folder / "counts"
    counter = [tool("valgrind"), "--tool=callgrind", f"--callgrind-out-file={counts}"]
    command = [*counter, "--compress-strings=no", sys.executable, "-S", SHAPES, shape, size]
    result = run(command, cwd=folder, env=preloaded(folder) | {"SHAPES_TOTAL": "6000"})
    assert result.returncode == 0, result.stderr
    parts = re.split(r"^ob=", counts.read_text(), flags=re.M)
    own = "".join(part for part in parts if "libcrashscope" in part.partition("\n")[0])
    without_callees = re.sub(r"^calls=.*\n.*\n", "", own, flags=re.M)
    return sum(map(int, re.findall(r"^[\d+*-]\S* (\d+)$", without_callees, re.M)))


@pytest.mark.parametrize(
    ("shape", "small", "large"), [("long_function", 100, 6000), ("closing_libraries", 20, 200)]
)
def test_instructions_hardly_grow(shape, small, large, tmp_path):
    few, many = (own_instructions(tmp_path, shape, size) for size in (small, large))
    assert 0 < many < 2 * few


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_lines_are_right_in_any_order_in_long_functions(version, tmp_path):
    """More functions than have room for checkpoints take turns, and jump back and forth."""
    script = """
        import ctypes, os, random, crashscope
        crashscope.install()
        malloc = ctypes.CDLL(None).malloc
        cases = "".join(f"  if n == {n}: return malloc(100_000 + {n})\\n" for n in range(4000))
        code = compile("def pick(n):\\n" + cases, "long.py", "exec").co_consts[0]
        functions = [type(lambda: 0)(code.replace(), globals()) for _ in range(24)]
        random.seed(1)
        for turn in range(300):
            random.choice(functions)(random.randrange(4000))
            if turn % 10 == 9:
                crashscope.write_dump()
    """
    outcome = run_python(tmp_path, script, python=python(version))
    assert outcome.status == 0, outcome.process.stderr
    lines = [
        (record.size - 100_000 + 2, record.stack.entries[-1].line)
        for path in outcome.paths
        for record in read_dump(path).allocations
        if 100_000 <= (record.size or 0) < 104_000
    ]
    assert len(lines) > 30
    assert all(wanted == found for wanted, found in lines)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_lines_are_right_where_every_line_allocates(version, tmp_path):
    script = """
        import ctypes, crashscope
        crashscope.install()
        malloc = ctypes.CDLL(None).malloc
        body = "".join(f"  malloc({line})\\n" for line in range(2, 6000))
        code = compile("def fill():\\n" + body, "long.py", "exec").co_consts[0]
        functions = [type(lambda: 0)(code.replace(), globals()) for _ in range(10)]
        for function in functions:
            function()
        ctypes.string_at(0)
    """
    records = run_python(tmp_path, script, python=python(version)).dump.allocations
    last = next(each for each in records if each.size == 5999)
    assert last.stack.entries[-1].line == 5999
