"""`pytest --crashscope`: crashes are reported with their test, and `no_leaks` is enforced."""

import os
import re
import signal
import subprocess
import sys

import pytest

from tests.support import package, run, write

PYTEST = [sys.executable, "-m", "pytest", "-p", "crashscope", "--strict-markers"]
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PY_COLORS": "0"}
SUITE = """
    import _ledger, pytest

    def test_before():
        pass

    @pytest.mark.parametrize("amount", [5])
    def test_post(amount):
        _ledger.post(amount)

    def test_after():
        pass
"""


@pytest.fixture
def run_pytest(crash, tmp_path):
    (tmp_path / "_ledger.so").symlink_to(crash.extension)

    def run_on(suite, *options):
        write(tmp_path / "test_it.py", suite)
        # Into a file, so that only what is written before pytest's exit counts.
        with (tmp_path / "output").open("w") as output:
            streams = {"capture_output": False, "stdout": output, "stderr": output}
            status = run([*PYTEST, *options], cwd=tmp_path, env=ALONE, **streams).returncode
        return status, (tmp_path / "output").read_text()

    return run_on


def test_inert_without_the_option(run_pytest):
    status, output = run_pytest("""
        import pathlib, pytest, sys

        @pytest.mark.no_leaks
        def test_nothing_is_loaded():
            assert "libcrashscope" not in pathlib.Path("/proc/self/maps").read_text()
            assert not {"click", "crashscope.dump", "crashscope.launch"} & set(sys.modules)
    """)
    assert status == 0, output


def test_crash_names_the_test_and_prints_the_report(crash, run_pytest, tmp_path):
    run_pytest(SUITE.replace("test_post", "test_of_an_earlier_run"), "--crashscope")
    status, output = run_pytest(SUITE, "--crashscope")
    assert status == -signal.SIGSEGV
    assert "crashed in test_it.py::test_post[5] (call)" in output
    assert f"ledger.c:{crash.fault_line}" in output
    assert f"crashscope symbolize {tmp_path}/core.1.txt" in output
    assert "earlier_run" not in output
    assert "pytest_pyfunc_call" not in output.partition("= crashscope =")[2].partition("Last")[0]


def test_crash_of_an_xdist_worker_fails_only_its_test(crash, run_pytest, tmp_path):
    package("xdist")
    options = ["-p", "xdist", "-n", "2", "--junitxml=junit.xml", "--crashscope-dump=out/run.txt"]
    status, output = run_pytest(SUITE, "--crashscope", *options)
    assert status == pytest.ExitCode.TESTS_FAILED
    assert "1 failed, 2 passed" in output
    details = output.partition("short test summary")[0]  # in CI, pytest repeats the failure there
    assert details.count("crashed in test_it.py::test_post[5] (call)") == 1
    assert f"ledger.c:{crash.fault_line}" in (tmp_path / "junit.xml").read_text()
    assert os.listdir(tmp_path / "out") == ["run.txt"]


@pytest.mark.parametrize(
    ("suite", "place"),
    [
        ("_ledger.post(1)", "in test_it.py (collection)"),
        ("def teardown_function(): _ledger.post(1)", "in test_it.py::test_a (teardown)"),
        ("atexit.register(_ledger.post, 1)", "during pytest's shutdown"),
    ],
)
def test_crash_outside_a_tests_body(run_pytest, suite, place):
    status, output = run_pytest(
        f"import _ledger, atexit\ndef test_a(): ...\n{suite}", "--crashscope"
    )
    assert status == -signal.SIGSEGV
    assert f"crashed {place}" in output


def test_crash_in_a_conftest_file(run_pytest, tmp_path):
    write(tmp_path / "conftest.py", "import _ledger; _ledger.post(1)")
    assert "crashed during pytest's start-up" in run_pytest(SUITE, "--crashscope")[1]


def test_crash_of_a_tests_child_process_is_in_the_summary(run_pytest):
    suite = """
        import _ledger, multiprocessing

        def test_child():
            child = multiprocessing.get_context("fork").Process(target=_ledger.post, args=[1])
            child.start()
            child.join()
            assert child.exitcode == 0
    """
    status, output = run_pytest(suite, "--crashscope")
    assert status == pytest.ExitCode.TESTS_FAILED
    assert output.count("crashed in test_it.py::test_child (call)") == 1


def test_dump_that_goes_to_the_temporary_folder_is_reported(run_pytest, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    output = run_pytest(SUITE, "--crashscope", "--crashscope-dump=/proc/run.txt")[1]
    assert f"crashscope symbolize {tmp_path}/run.txt" in output


def test_run_without_a_crash_is_unchanged(run_pytest, tmp_path):
    status, output = run_pytest("def test_a(): ...", "--crashscope")
    assert (status, output.count("1 passed"), list(tmp_path.glob("core*"))) == (0, 1, [])


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 2), (signal.SIGTERM, -signal.SIGTERM), (signal.SIGKILL, -signal.SIGKILL)],
)
def test_signal_to_the_command_reaches_the_tests(tmp_path, number, status):
    suite = """
        import signal, time
        def test_a():
            signal.signal(signal.SIGINT, signal.default_int_handler)
            print("waiting", flush=True)
            while True:
                time.sleep(0.05)  # a signal that comes just before a sleep does not end it
    """
    write(tmp_path / "test_it.py", suite)
    options = {"cwd": tmp_path, "env": os.environ | ALONE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PYTEST, "--crashscope", "-s"], **options) as process:
        assert any("waiting" in line for line in process.stdout)
        process.send_signal(number)
        process.communicate()  # until the last holder of the pipe has ended
    assert process.returncode == status


LEAKS = """
    import ctypes, json, logging, os, pytest, unittest

    libc = ctypes.CDLL(None)
    kept = []
    pytestmark = pytest.mark.no_leaks

    def lose(size):
        for _ in range(10): libc.calloc(1, size)  # a stale pointer may hide one

    def test_block():
        lose(4242)

    def test_reference():
        for _ in range(10): ctypes.pythonapi.Py_IncRef(ctypes.py_object(os.urandom(5000)))

    class TestCase(unittest.TestCase):
        def test_method(self):
            lose(99)

    def test_own_failure():
        lose(7)
        assert 1 == 2

    @pytest.mark.no_leaks(allow=5)
    def test_misspelt():
        pass

    @pytest.mark.no_leaks(suppressions="absent.supp")
    def test_absent():
        pass

    def test_clean(tmp_path, capsys, monkeypatch):
        import decimal, sqlite3
        kept.append(json.loads(json.dumps([str(decimal.Decimal(n)) for n in range(100)])))
        sqlite3.connect(tmp_path / "db").close()
        logging.warning("logged")
        print("printed")

    def test_descriptor():
        os.open(".", os.O_RDONLY)

    @pytest.mark.no_leaks(allow_bytes=1000)
    def test_allowed():
        lose(100)

    @pytest.mark.no_leaks(suppressions="known.supp")
    def test_suppressed():
        lose(100)
"""


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "1"]], ids=["alone", "xdist"])
def test_marker_fails_the_tests_that_leak(run_pytest, tmp_path, options):
    write(tmp_path / "known.supp", "leak:lose")
    output = run_pytest(LEAKS, "--crashscope", *options)[1]
    failed = re.findall(r"^FAILED \S*test_(\w+)", output, re.MULTILINE)
    assert failed == ["block", "reference", "method", "own_failure", "misspelt", "absent"], output
    assert "6 failed, 4 passed, 1 warning" in output
    assert re.search(r"leak: \S+ KiB in .*lose +test_it.py:8", output, re.DOTALL)
    assert "assert 1 == 2" in output
    assert "descriptor-leak" in output
    assert list(tmp_path.glob("core*")) == []


def test_standard_error_is_refused_as_the_place_for_dumps(run_pytest):
    status, output = run_pytest("def test_it(): pass", "--crashscope", "--crashscope-dump=-")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "needs a file" in output
