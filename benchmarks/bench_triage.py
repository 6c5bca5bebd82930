"""`crashscope triage` on 1,000 real dumps, beside pystack on one core of such a crash."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench_symbolize import CRASH, CRASHSCOPE, PYSTACK, crash_twice
from benchmarks.harness import Row, milliseconds, side_by_side

DUMPS = 1000
BUGS = 10


def crash_many_times(folder: Path) -> None:
    """Each is a process of its own, with its own addresses."""
    for number in range(DUMPS):
        code = CRASH.replace("hook(", f"hook{number % BUGS}(")
        code = code.replace("=hook", f"=hook{number % BUGS}")
        program = f"import crashscope; crashscope.install('{number}.txt'){code}"
        subprocess.run([sys.executable, "-c", program], cwd=folder, stderr=subprocess.DEVNULL)
    listing = [CRASHSCOPE, "triage", "--format", "json", folder]
    groups = json.loads(subprocess.run(listing, capture_output=True, check=True).stdout)["groups"]
    if [group["count"] for group in groups] != [DUMPS // BUGS] * BUGS:
        raise SystemExit(f"triage did not find {BUGS} equal groups")


def triage(dumps: Path) -> float:
    with tempfile.TemporaryDirectory(dir=dumps.parent) as cache:
        return milliseconds([CRASHSCOPE, "triage", dumps], {"XDG_CACHE_HOME": cache}) / DUMPS


def measure(scratch: Path) -> Iterator[Row]:
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    (scratch / "crash.py").write_text(CRASH)
    _, core = crash_twice([sys.executable, scratch / "crash.py"], scratch)
    (dumps := scratch / "dumps").mkdir()
    crash_many_times(dumps)
    ours, pystack = side_by_side(
        partial(triage, dumps),
        partial(milliseconds, [PYSTACK, "core", "--native", core, sys.executable]),
        rounds=5,
    )
    job = f"`triage`, {DUMPS:,} Python crashes, empty cache, a dump"
    yield Row(job, ours, "pystack, a core", pystack, "ms", 0.02)
