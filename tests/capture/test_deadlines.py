"""`crashscope.deadline()`."""

import math

import pytest

import crashscope
from crashscope.dump.reader import read_dump
from tests.capture.watching import run_python
from tests.reports import python_functions

PRELUDE = """
        import asyncio, os, threading, time, crashscope
        from crashscope import deadline
        def is_dumped():
            return os.path.exists("core.txt") and " end records=" in open("core.txt").read()
"""


def test_the_late_thread_is_the_subject_and_the_program_goes_on(tmp_path):
    script = """
        def request():
            with deadline(0.05):
                while not is_dumped(): time.sleep(0.02)
        with deadline(0.001): time.sleep(0.05)  # nothing is installed
        crashscope.install()
        assert len(os.listdir("/proc/self/task")) == 1
        for _ in range(5000):
            with deadline(1000), deadline(float("inf")): pass
        with deadline(1000):
            worker = threading.Thread(target=request, name="slow")
            worker.start(), worker.join()
    """
    outcome = run_python(tmp_path, PRELUDE + script)
    assert outcome.status == 0
    assert len(crashscope.dumps(tmp_path)) == 1
    report = outcome.report
    assert report.diagnosis.summary.startswith("deadline of 0.05 s missed")
    assert report.threads[0].name == "slow"
    assert "request" in python_functions(report.threads[0].frames)


def test_the_late_task_is_the_subject(tmp_path):
    script = """
        async def request(seconds, done):
            async with deadline(seconds):
                await done
        async def main():
            done = asyncio.get_running_loop().create_future()
            tasks = [asyncio.create_task(request(1000, done)) for _ in range(2000)]
            await asyncio.sleep(0)
            threading.Thread(target=leave).start()
            await asyncio.create_task(request(0.5, done), name="slow")
        def leave():
            while not is_dumped(): time.sleep(0.05)
            os._exit(0)
        crashscope.install()
        asyncio.run(main())
    """
    report = run_python(tmp_path, PRELUDE + script).report
    assert [task.name for task in report.tasks if task.is_overdue] == ["slow"]
    assert report.tasks[0].is_overdue
    assert report.blame.frame.function == "request"


@pytest.mark.parametrize(("pause", "subject"), [("await asyncio.sleep(0)", "task"), ("", "thread")])
def test_a_busy_loop_is_told_from_one_that_a_task_keeps(pause, subject, tmp_path):
    script = f"""
        async def request():
            with deadline(2):
                await asyncio.Event().wait()
        async def other():
            while not is_dumped():
                time.sleep(0.005)
                {pause}
        async def main():
            late = asyncio.create_task(request())
            await asyncio.create_task(other())
        crashscope.install()
        asyncio.run(main())
    """
    report = run_python(tmp_path, PRELUDE + script).report
    assert report.diagnosis.summary.startswith(f"deadline of 2 s missed: {subject} ")


def test_an_older_deadlock_is_not_what_a_deadline_is_about(tmp_path):
    script = """
        def stuck():
            with (lock := threading.Lock()), lock: pass
        threading.Thread(target=stuck, daemon=True).start()
        crashscope.install()
        with deadline(0.2):
            while not is_dumped(): time.sleep(0.02)
    """
    assert "deadlock" not in run_python(tmp_path, PRELUDE + script).report.diagnosis.summary


def test_requests_that_are_late_together_share_a_dump_and_a_fork_has_none(tmp_path):
    script = """
        crashscope.install()
        with deadline(0.3):
            if not os.fork():
                with deadline(1000): time.sleep(1)
                os._exit(0)
            for late in [deadline(0.3) for _ in range(100)]: late.__enter__()
            os.wait()
            while not is_dumped(): time.sleep(0.02)
        print(os.getpid())
    """
    outcome = run_python(tmp_path, PRELUDE + script)
    dumps = list(map(read_dump, crashscope.dumps(tmp_path)))
    assert len(dumps) <= 8
    assert {dump.process.pid for dump in dumps} == {int(outcome.process.stdout)}


@pytest.mark.parametrize("seconds", [0, -1, math.nan])
def test_a_deadline_must_be_positive(seconds):
    with pytest.raises(ValueError, match="positive"):
        crashscope.deadline(seconds)


def test_one_deadline_serves_one_block_at_a_time(tmp_path):
    outcome = run_python(tmp_path, PRELUDE + "        with (limit := deadline(9)), limit: pass")
    assert "running already" in outcome.process.stderr
