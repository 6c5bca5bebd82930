"""A run fails for the user's own losses and for those that repeat, and for no others."""

import json
import sys
import sysconfig

import pytest

from crashscope.analysis.heap.repetition import repeats
from crashscope.analysis.heap.trend import Rise
from crashscope.dump.heap import Leak
from crashscope.dump.model import Stack
from crashscope.report import html, markdown, text
from crashscope.report import json as json_report
from tests import support
from tests.heap.watching import watch
from tests.support import build, run, write

LOSING = """
    #include <fcntl.h>
    #include <stdlib.h>
    void *volatile sink;
    void lose(int blocks) { while (blocks--) sink = malloc(40), sink = 0; }
"""
EXTENSION = """
    #include <Python.h>
    static PyObject *start(PyObject *self, PyObject *unused) {
        lose(300);
        free(sink = calloc(1, 8));
        Py_RETURN_NONE;
    }
    static PyObject *work(PyObject *self, PyObject *unused) { lose(1); Py_RETURN_NONE; }
    static PyObject *connect_(PyObject *self, PyObject *unused) {
        open("/dev/null", O_RDONLY);
        Py_RETURN_NONE;
    }
    static PyMethodDef methods[] = {{"start", start, METH_NOARGS}, {"work", work, METH_NOARGS},
                                    {"connect", connect_, METH_NOARGS}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "engine", 0, -1, methods};
    PyMODINIT_FUNC PyInit_engine(void) {
        PyObject *made = PyModule_Create(&module);
        lose(300);
        return made;
    }
"""
SHARED = "-shared", "-fPIC", "-fno-builtin"


def install_engine(folder, keep_source=False):
    (folder / "site-packages").mkdir()
    source = write(folder / "engine.c", LOSING + EXTENSION)
    include = f"-I{sysconfig.get_path('include')}"
    build(source, *SHARED, include, output=folder / "site-packages/engine.so")
    if not keep_source:
        source.unlink()
    return {"PYTHONPATH": f"{folder}/site-packages:{support.ROOT}"}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """The variables that find an installed extension, which loses memory in three ways."""
    return install_engine(tmp_path_factory.mktemp("engine"))


def report_of(folder, env, code):
    script = write(folder / "main.py", "import engine\n" + code)
    outcome = watch(folder, "track", sys.executable, "-S", script, env=env)
    assert outcome.process.returncode == 0, outcome.process.stderr
    return outcome.report


@pytest.mark.parametrize(
    "code",
    ["", "engine.start()", "engine.work()", "engine.connect()", "engine.work(); engine.work()"],
)
def test_what_a_package_loses_once_is_one_line(tmp_path, engine, code):
    report = report_of(tmp_path, engine, code)
    assert (report.findings, report.has_faults) == ((), False)
    assert json.loads(json_report.render(report))["one_time_losses"][0]["blocks"] >= 290
    for form in text, markdown, html:
        assert form.render(report).count("was lost once in other people") == 1
    assert "(engine" in text.render(report)
    assert "PyInit_engine" not in text.render(report).partition("Live heap")[0]
    assert "PyInit_engine" in text.render(report, verbose=True).partition("Live heap")[0]


@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(20): engine.work()",
        "[engine.work() for _ in range(50)]\nimport json\njson.dumps([1.5])",
        "for _ in range(30): engine.start()",
        "for n in range(20): engine.work(), n == 16 and __import__('os').listdir()",
        "for _ in range(20):\n    engine.work()\n    engine.work()",
    ],
)
def test_what_a_package_loses_with_each_call_is_one_finding(tmp_path, engine, code):
    report = report_of(tmp_path, engine, code)
    assert ([finding.kind for finding in report.findings], report.has_faults) == (["leak"], True)
    assert "(main.py:" in report.findings[0].summary


def test_a_descriptor_for_each_call_is_a_warning(tmp_path, engine):
    report = report_of(tmp_path, engine, "for _ in range(30): engine.connect()")
    assert ([f.kind for f in report.findings], report.has_faults) == (["descriptor-leak"], False)


def test_an_event_loops_descriptors_are_no_warning_but_the_users_file_is(tmp_path, engine):
    code = "import asyncio, os\nloop = asyncio.new_event_loop()\nos.open(__file__, 0)"
    (finding,) = report_of(tmp_path, engine, code).findings
    assert "(main.py:4)" in finding.summary


def test_an_installed_extension_whose_source_is_here_is_the_users(tmp_path):
    assert report_of(tmp_path, install_engine(tmp_path, keep_source=True), "").has_faults


def test_the_users_one_call_through_ctypes_counts(tmp_path, engine):
    code = "import ctypes\nctypes.CDLL(engine.__file__).lose(3)"
    (finding,) = report_of(tmp_path, engine, code).findings
    assert "(main.py:3)" in finding.summary


def test_a_leak_check_excuses_nothing(tmp_path, engine):
    code = """
        import crashscope, engine
        with crashscope.leak_check() as check:
            engine.start()
        print(sum(not each.is_consequence for each in check.findings))
    """
    assert run([sys.executable, write(tmp_path / "main.py", code)], env=engine).stdout == "1\n"


@pytest.mark.parametrize(
    ("call", "fails"),
    [
        ("", False),
        ("lose(3);", True),
        ("outer();", False),
        ("for (int i = 0; i < 50; i++) outer();", True),
    ],
)
def test_a_c_program_answers_for_what_it_gets_from_a_library(tmp_path, call, fails):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    starts = "__attribute__((constructor)) static void start(void) { lose(100); }"
    inner = build(write(folder / "a.c", LOSING + starts), *SHARED, output=folder / "libinner.so")
    source = write(folder / "b.c", "void lose(int); void outer(void) { lose(2); }")
    outer = build(source, inner, *SHARED, output=folder / "libouter.so")
    main = write(tmp_path / "main.c", f"void lose(int), outer(void); int main(void) {{ {call} }}")
    program = build(main, "-Wl,--no-as-needed", outer, inner)
    report = watch(tmp_path, "track", program).report
    assert (report.has_faults, bool(report.one_time_losses)) == (fails, True)


@pytest.mark.parametrize(("blocks", "fails"), [(3000, False), (30000, True)])
def test_a_system_tool_fails_only_by_losing_on_and_on(tmp_path, blocks, fails):
    (tmp_path / "site-packages").mkdir()
    source = LOSING + f"int main(void) {{ lose({blocks}); }}"
    tool = build(write(tmp_path / "site-packages/tool.c", source), "-fno-builtin")
    assert watch(tmp_path, "track", tool).report.has_faults == fails


@pytest.mark.parametrize(
    ("folder", "is_users"),
    [("miniconda3/envs/ml/bin", False), ("conda/project/bin", True), ("node_modules/x", False)],
)
def test_whose_program_it_is_goes_by_its_folder(tmp_path, folder, is_users):
    (tmp_path / folder).mkdir(parents=True)
    source = write(tmp_path / "main.c", LOSING + "int main(void) { lose(3); }")
    program = build(source, "-s", "-fno-builtin", output=tmp_path / folder / "tool")
    assert watch(tmp_path, "track", program).report.has_faults == is_users


def test_a_compile_passes(tmp_path):
    command = "run", "--heap", "track", "--", "sh", "-c", "gcc fine.c && ./a.out"
    write(tmp_path / "fine.c", "int main(void) { return 0; }")
    result = support.crashscope(*command, cwd=tmp_path)
    assert (result.returncode, "leak:" in result.stderr) == (0, False)


@pytest.mark.parametrize(("seconds", "expected"), [(5, False), (60, True)])
def test_a_loss_that_never_warms_up_repeats_if_it_goes_on_for_long(seconds, expected):
    leak = Leak("direct", 1 << 20, 200, 200, 200, Stack(), Stack(), warm=0, in_import=False)
    assert repeats([leak], Rise(0, 1 << 20, 1000 * seconds, False), True) == expected


def test_a_structure_that_was_built_from_its_leaves_is_one_bug(tmp_path):
    source = (
        LOSING
        + """
        int main(void) {
            for (int i = 0; i < 10; i++) {
                void *leaf = malloc(8), **branch;
                *(branch = malloc(16)) = leaf;
                *(void **)malloc(24) = branch;
            }
        }
    """
    )
    program = build(write(tmp_path / "main.c", source), "-fno-builtin")
    leak, held = watch(tmp_path, "track", program).report.findings
    assert (leak.bytes + held.bytes, held.is_consequence) == (leak.bytes_at_stake, True)


def test_a_lost_structure_is_one_finding_in_the_text(tmp_path, program):
    report = watch(tmp_path, "track", program("faulty.c"), "list_and_ring").report
    assert [(f.indirect_bytes, f.is_consequence) for f in report.findings] == [
        (288, False),
        (0, True),
    ]
    assert text.render(report).startswith("Heap report: 1 finding\n")
    assert "indirect-leak" not in text.render(report)
    assert "indirect-leak" in text.render(report, verbose=True)
