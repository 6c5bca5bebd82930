"""Starts programs that a test looks at while they run, and makes core files."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import environment, run


@contextlib.contextmanager
def running(command, folder, env=None, **options):
    """The program prints "!" when it is ready. It is killed afterwards, with its children."""
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=folder,
        env=environment(env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        **options,
    ) as process:
        try:
            assert process.stdout.read(1) == b"!"
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def states(pid):
    """Of each thread, as `ps` shows them."""
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return [path.read_text().rpartition(") ")[2][0] for path in stats]


@contextlib.contextmanager
def blocked(command, folder, env=None, **options):
    """The same, for a program whose threads then block for good."""
    with running(command, folder, env, **options) as process:
        while set(states(process.pid)) - {"S", "Z"}:
            time.sleep(0.01)
        yield process


def with_core_files():
    """The `preexec_fn` for a program that is to leave a core in its folder."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if pattern.startswith(("|", "@")) or "/" in pattern:
        pytest.skip(f"kernel.core_pattern sends core files elsewhere: {pattern}")
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if 0 <= most < 1 << 30:
        pytest.skip("`ulimit -Hc` forbids core files")
    return lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def leave_core(command, folder, env=None):
    run(command, cwd=folder, env=env, preexec_fn=with_core_files())
    return core_in(folder)


def core_in(folder):
    (core,) = filter(_is_core, filter(Path.is_file, folder.iterdir()))
    return core.rename(folder / "core")


def _is_core(path):
    with path.open("rb") as file:
        return file.read(18)[::16] == b"\x7f\4"
