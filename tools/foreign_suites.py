"""Runs other projects' tests bare, after install() and under `crashscope run`, and compares.

Usage: `python tools/foreign_suites.py [SUITE]...`, with an interpreter that has CPython's `test`
package, NumPy, pytest and hypothesis. Prints each test whose result differs.
"""

import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

CPYTHON_SUITES = [
    "test_signal",
    "test_threading",
    "test_subprocess",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
    "test_ctypes",
    "test_mmap",
    "test_faulthandler",
]
NUMPY = ["pytest", "-q", "-p", "no:cacheprovider", "-m", "not slow", "--pyargs", "numpy._core"]
SUITES = {name: ["test", name] for name in CPYTHON_SUITES} | {"numpy": NUMPY}

INSTALL_THEN_RUN = (
    "import crashscope, runpy, sys; crashscope.install(); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)
WAYS = {
    "bare": [sys.executable, "-m"],
    "install()": [sys.executable, "-c", INSTALL_THEN_RUN],
    "run": [sys.executable, "-m", "crashscope", "run", "--", sys.executable, "-m"],
}


def results(command: list[str]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "results.xml")
        command = [*command, "--junit-xml", str(report)]
        ran = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        if not report.exists():
            sys.exit(f"{command} left no results:\n{(ran.stdout + ran.stderr).decode()[-3000:]}")
        return {
            f"{case.get('classname', '')}.{case.get('name')}".lstrip("."): next(
                (part.tag for part in case if part.tag in ("failure", "error", "skipped")), "passed"
            )
            for case in ET.parse(report).iter("testcase")
        }


def compare(suite: str) -> int:
    outcomes = {way: results([*start, *SUITES[suite]]) for way, start in WAYS.items()}
    bare = outcomes.pop("bare")
    differences = [
        f"  {test}: {bare.get(test)} bare, {watched.get(test)} with {way}"
        for way, watched in outcomes.items()
        for test in sorted(bare.keys() | watched.keys())
        if bare.get(test) != watched.get(test)
    ]
    print(f"{suite}: {len(bare)} tests, {len(differences)} differences", *differences, sep="\n")
    return len(differences)


if __name__ == "__main__":
    sys.exit(1 if sum(map(compare, sys.argv[1:] or SUITES)) else 0)
