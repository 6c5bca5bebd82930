"""Does with a port's own Python what needs one: looks at processes and cores, and runs a tree.

Each argument is a folder that is named for what to do with the `program` in it. That gets the dump,
as `outside.txt`.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from crashscope import library
from crashscope.outside.core import dump_core
from crashscope.outside.live import dump_process
from crashscope.outside.live.asking import ask


def running(command, busy_threads=0, look=dump_process, env=None):
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        try:
            process.stdout.read(1)
            # Until the thread that wrote it has gone on to its wait.
            while True:
                stats = Path(f"/proc/{process.pid}/task").glob("*/stat")
                if sum(") S " not in stat.read_text() for stat in stats) <= busy_threads:
                    return look(process.pid)
                time.sleep(0.05)
        finally:
            process.kill()


def crashed():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))
    subprocess.run("./program")
    (core,) = Path().glob("core*")
    return dump_core(core)


def tree():
    command = [sys.executable, "-m", "crashscope", "run", "--heap", "track", "--", "./program"]
    ran = subprocess.run(command, capture_output=True, text=True)
    Path("said.txt").write_text(f"{ran.stderr}status {ran.returncode}\n")
    (dump,) = (path for path in Path().glob("core*.txt") if " leak " in path.read_text())
    return dump.read_text()


PRELOADED = os.environ | {"LD_PRELOAD": library.PATH, "CRASHSCOPE_DUMP": "core.txt"}
JOBS = {
    "asked": lambda: running(["./program"], busy_threads=1, look=ask, env=PRELOADED),
    "busy": lambda: running(["./program"], busy_threads=1),
    "stuck": lambda: running([sys.executable, "program", "stays"]),
    "family": tree,
}
for folder in map(Path, sys.argv[1:]):
    os.chdir(folder)
    Path("outside.txt").write_text(JOBS.get(folder.name, crashed)())
