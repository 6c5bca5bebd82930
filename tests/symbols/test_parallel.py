"""Sharing the lookups of a first report among processes."""

import sys

import pytest

from tests.support import run

PRELUDE = """
import os, signal, threading, time
from crashscope.pipeline.parallel import share
os.sched_getaffinity, os.cpu_count = lambda _: {0, 1, 2}, lambda: 100_000
parent = os.getpid()
def say(word):
    os.write(1, f"{word}\\n".encode())
"""
NO_CHILD_IS_LEFT = """
try:
    os.wait()
except ChildProcessError:
    say("alone")
"""


def words_of(script):
    done = run([sys.executable, "-c", PRELUDE + script + NO_CHILD_IS_LEFT])
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize("children", ["SIG_DFL", "SIG_IGN"])
def test_each_job_runs_once_and_nothing_else_is_repeated(children):
    script = f"""
signal.signal(signal.SIGCHLD, signal.{children})
print("unwritten")
share([lambda: say(os.getpid() == parent), *(lambda n=n: say(n) for n in range(20))])
"""
    assert sorted(words_of(script)) == sorted(["True", "unwritten", "alone", *map(str, range(20))])


@pytest.mark.parametrize("end", ["1 / 0", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_worker_may_fail(end):
    script = f"""
taken, tell = os.pipe()
share([lambda: os.read(taken, 1), lambda: (os.write(tell, b"x"), {end})])
"""
    assert words_of(script) == ["alone"]


def test_workers_do_not_outlive_an_error():
    script = """
try:
    share([lambda: 1 / 0, lambda: time.sleep(3600)])
except ZeroDivisionError:
    say("raised")
"""
    assert words_of(script) == ["raised", "alone"]


@pytest.mark.parametrize(
    "obstacle",
    [
        "threading.Thread(target=time.sleep, args=[3600], daemon=True).start()",
        "os.sched_getaffinity = lambda _: {0}",
        "os.cpu_count = lambda: 1",
    ],
)
def test_no_fork_with_threads_or_without_a_free_cpu(obstacle):
    script = f"""
{obstacle}
share([lambda: say("ran")] * 2)
"""
    assert words_of(script) == ["alone"]
