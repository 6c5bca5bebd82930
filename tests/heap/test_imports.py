"""While a library is imported most frames are left out, but none that a report needs."""

from pathlib import Path

import pytest

from tests.heap.watching import watch
from tests.reports import passes_through
from tests.support import PYTHON_VERSIONS, build, python, run, write

VERSIONS = pytest.mark.parametrize("version", [PYTHON_VERSIONS[0], "3.14"])
# The first call of compile() makes the classes of the syntax tree, in some 2,000 blocks.
PREPARATION = "from importlib import import_module; compile('', '', 'exec')"


def track(folder, version, script):
    env = {"PYTHONPATH": str(folder / "site-packages")}
    return watch(folder, "track", python(version), "-S", script, env=env).report


@VERSIONS
def test_a_leak_in_a_nested_extensions_init_keeps_its_native_frames(tmp_path, version):
    code = """
        #include <Python.h>
        static void *volatile table;
        static void make_table(void) {
            table = malloc(70000); // lost
            table = NULL;
        }
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "engine", NULL, -1};
        PyMODINIT_FUNC PyInit_engine(void) {
            for (int i = 0; i < 20; i++) make_table(); // called
            return PyModule_Create(&definition);
        }
    """
    source, packages = write(tmp_path / "engine.c", code), tmp_path / "site-packages"
    write(packages / "outer.py", "import inner")
    write(packages / "inner.py", "import engine")
    query = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = run([python(version), "-c", query]).stdout.strip()
    build(source, "-shared", "-fPIC", f"-I{headers}", output=packages / "engine.so")
    script = write(tmp_path / "main.py", "import sys\nimport outer  # imported")
    report = track(tmp_path, version, script)
    (leak,) = [f for f in report.findings + report.one_time_losses if f.bytes > 70000]
    assert passes_through(leak.allocated, source, "lost")
    assert passes_through(leak.allocated, source, "called")
    assert passes_through(leak.allocated, script, "imported")


@VERSIONS
@pytest.mark.parametrize("statement", ["import {}", "import_module('{}')"])
def test_an_own_module_between_library_imports_keeps_its_lines(tmp_path, version, statement):
    def module(path, count, *imported):
        lines = [PREPARATION, *(statement.format(name) for name in imported)]
        write(tmp_path / path, "\n".join([*lines, f"KEPT = [bytes(400) for _ in range({count})]"]))

    for name, count in ("first", 2000), ("second", 3000), ("last", 4000):
        module(f"site-packages/{name}.py", 0, f"{name}_part")
        module(f"site-packages/{name}_part.py", count)
    module("site-packages/host.py", 0, "plugin", "last")
    module("plugin.py", 5000, "second")
    module("main.py", 0, "first", "host")
    sites = track(tmp_path, version, tmp_path / "main.py").heap.sites
    blocks = {(Path(s.frame.file or "").name, s.frame.line): s.blocks for s in sites[::-1]}
    lines = ("main.py", 2), ("plugin.py", 2), ("main.py", 3), ("plugin.py", 3)
    assert [blocks[line] for line in lines] == pytest.approx([2000, 3000, 4000, 5000], abs=300)
