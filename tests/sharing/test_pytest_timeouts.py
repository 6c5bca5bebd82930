"""`--crashscope-timeout`, and a hang timeout around the plugin."""

from tests.running import running
from tests.sharing.test_pytest_plugin import ALONE, PYTEST
from tests.support import CRASHSCOPE, marked_line, package, run, write

SUITE = """
    import ctypes, pytest, threading

    @pytest.mark.crashscope_timeout(0.5)
    def test_waits():
        with (lock := threading.Lock()):
            try:
                lock.acquire()  # waits
            except BaseException:
                pass

    @pytest.mark.crashscope_timeout(0.5)
    def test_keeps_the_gil():
        mutex, libc = ctypes.create_string_buffer(64), ctypes.PyDLL(None)
        libc.pthread_mutex_lock(mutex), libc.pthread_mutex_lock(mutex)  # keeps

    def test_after():
        pass
"""


def run_suite(folder, *options):
    suite = write(folder / "test_it.py", SUITE)
    ended = run([*PYTEST, "--crashscope-timeout=600", *options], cwd=folder, env=ALONE)
    output = ended.stdout + ended.stderr
    for test, mark in ("test_waits", "waits"), ("test_keeps_the_gil", "keeps"):
        _, _, report = output.partition(f"ran out of time in test_it.py::{test} (call)\n")
        assert f"{test} (test_it.py:{marked_line(suite, mark)})" in report, output
    return ended.returncode, output.partition("short test summary")[0], output


def test_a_late_test_fails_and_one_that_cannot_be_interrupted_ends_the_run(tmp_path):
    suite = write(tmp_path / "test_it.py", SUITE)
    ended = run([*PYTEST, "--crashscope-timeout=600"], cwd=tmp_path, env=ALONE)
    assert ended.returncode == 124
    assert "test_it.py F" in ended.stdout
    assert "ran out of time in test_it.py::test_keeps_the_gil (call)" in ended.stdout
    assert f"test_keeps_the_gil (test_it.py:{marked_line(suite, 'keeps')})" in ended.stdout


def test_under_xdist_each_report_is_its_tests_failure(tmp_path):
    package("xdist")
    status, failures, output = run_suite(tmp_path, "-p", "xdist", "-n", "1")
    assert status == 1
    assert "2 failed, 1 passed" in output
    assert failures.count("ran out of time in") == 2


def test_a_hang_timeout_around_the_plugin_does_not_blame_its_helpers(tmp_path):
    suite = write(tmp_path / "test_it.py", "import os\ndef test_reads(): os.read(os.pipe()[0], 1)")
    command = [*CRASHSCOPE, "run", "--hang-timeout", 2, "--", *PYTEST, "--crashscope", suite]
    merged = ["sh", "-c", 'printf !; exec "$@" 2>&1', "-", *command]
    with running(merged, tmp_path, ALONE) as process:
        lines = []
        while b"Cause: hang" not in (line := process.stdout.readline()):
            assert line, lines
            assert b"no process is stuck" not in line
            lines.append(line.decode())
    # Where the test itself is cannot be asserted, as pytest may still be starting when time is up.
    assert not any(
        word in line for line in lines for word in ("witness", "supervisor", "Not checked")
    )
