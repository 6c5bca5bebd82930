"""One install() in the parent serves its worker processes."""

import pytest

from tests.capture.watching import run_python
from tests.reports import crashed_frames, python_functions
from tests.support import python

WORKERS = """
    import ctypes, os, sys, crashscope
    method, kind, imported = sys.argv[1:4]
    if imported == "before":
        import multiprocessing

    def fall():
        ctypes.string_at(0)

    def start(target):
        import concurrent.futures, multiprocessing
        context = multiprocessing.get_context(method)
        if kind == "executor":
            with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                pool.submit(target).exception()
        else:
            child = context.Process(target=target)
            child.start()
            child.join()

    def delegate():
        start(fall)

    if __name__ == "__main__":
        crashscope.install()
        crashscope.annotate(job="nightly")
        os.chdir("/")
        if kind == "uninstalled":
            import multiprocessing
            crashscope.uninstall()
        start(delegate if kind == "grandchild" else fall)
        print(os.getpid())
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize(
    ("kind", "imported", "version"),
    [("process", "before", "3.10"), ("executor", "after", "3.15"), ("grandchild", "after", "3.12")],
)
def test_a_worker_leaves_its_own_dump(method, kind, imported, version, tmp_path):
    outcome = run_python(tmp_path, WORKERS, method, kind, imported, python=python(version))
    assert outcome.status == 0, outcome.process.stderr
    report = outcome.report
    assert report.dump.process.pid != int(outcome.process.stdout)
    assert report.dump.annotations == {"job": "nightly"}
    assert python_functions(crashed_frames(report))[:2] == ["string_at", "fall"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_not_after_uninstall(method, tmp_path):
    outcome = run_python(tmp_path, WORKERS, method, "uninstalled", "after")
    assert (outcome.status, outcome.paths) == (0, [])
