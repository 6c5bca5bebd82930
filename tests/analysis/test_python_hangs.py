"""The diagnoses of Python's own hangs. Each program is looked at until it has got stuck."""

import json
import sys
import textwrap
import time

import pytest

from crashscope.dump.reader import Dumps
from crashscope.outside.live import dump_process
from crashscope.pipeline import Pipeline
from crashscope.report import html, markdown, text
from crashscope.report import json as json_report
from tests.reports import said
from tests.running import running
from tests.support import write

PRELUDE = """\
import asyncio, os, queue, re, subprocess, threading, time
from concurrent.futures import ThreadPoolExecutor
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def start(target, *arguments):
    thread = threading.Thread(target=target, args=arguments)
    thread.start()
    return thread
print("!", end="", flush=True)
"""
TRANSFERS = """
    async def transfer(one, other):
        async with one:
            await asyncio.sleep(0)
            async with other: pass
    async def main():
        one, other = asyncio.Lock(), asyncio.Lock()
        await asyncio.wait_for(asyncio.gather(transfer(one, other), transfer(other, one)), %s)
    asyncio.run(main())
"""
# The program, the start of the summary, the blamed function, and a part of the advice.
HANGS = {
    "two locks": (
        """
        def move(one, other):
            with one:
                both.wait()
                with other: pass
        start(move, a, b), start(move, b, a).join()
        """,
        "deadlock: 2 threads wait for each other",
        "move",
        "one order",
    ),
    "two locks and a timeout": (
        """
        def move(one, other, timeout):
            with one:
                both.wait()
                other.acquire(timeout=timeout)
        start(move, a, b, -1), start(move, b, a, 9999).join()
        """,
        "2 threads wait for each other, until a timeout",
        "move",
        "one order",
    ),
    "two locks taken by hand": (
        """
        def move(one, other):
            one.acquire(), both.wait(), other.acquire()
        start(move, a, b), start(move, b, a).join()
        """,
        "deadlock: 2 threads wait for Python locks",
        "move",
        "with `with`",
    ),
    "a finalizer that takes a held lock": (
        """
        class Connection:
            def __del__(self):
                with a: pass
        with a:
            Connection()
        """,
        "deadlock: a thread waits for itself",
        "__del__",
        "RLock",
    ),
    "a join under a lock": (
        """
        def flush():
            with a: pass
        with a:
            start(flush).join()
        """,
        "deadlock: 2 threads wait for each other",
        "<module>",
        "before `join()`",
    ),
    "a busy worker among idle ones": (
        """
        def fetch(number):
            both.wait()
            if number: os.read(os.pipe()[0], 1)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fetch, range(2)))
        """,
        "is blocked in the system call `read`",
        "fetch",
        "only slow",
    ),
    "a job among timers": (
        """
        def tick():
            while True: time.sleep(9999)
        def fetch():
            time.sleep(9999)
        start(tick), ThreadPoolExecutor().submit(fetch).result()
        """,
        '"ThreadPoolExecutor-0_0" sleeps',
        "fetch",
        "only slow",
    ),
    "a pool that waits for itself": (
        """
        def job():
            pool.submit(int).result()
        pool = ThreadPoolExecutor(1)
        pool.submit(job).result()
        """,
        "every thread of the pool waits for a future",
        "job",
        "their own pool",
    ),
    "a consumer that is never told to stop": (
        """
        def consume():
            queue.Queue().get()
        start(consume)
        """,
        "waits for an item from a queue",
        "consume",
        "daemon",
    ),
    "a blocked loop": (
        """
        async def publish():
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_running_loop()).result()
        asyncio.run(publish())
        """,
        "blocks its event loop",
        "publish",
        "wrap_future",
    ),
    "two tasks": (TRANSFERS % None, "deadlock: 2 tasks wait", "transfer", "one order"),
    "two tasks and a timer": (TRANSFERS % 9999, "2 tasks wait", "transfer", "one order"),
    "a simple queue, beside an idle pool": (
        """
        def consume():
            queue.SimpleQueue().get()
        pool = ThreadPoolExecutor()
        pool.submit(int).result(), consume()
        """,
        "waits for an item from a queue",
        "consume",
        "producer",
    ),
    "a task that sleeps": (
        """
        async def retry():
            while True: await asyncio.sleep(999)
        asyncio.run(retry())
        """,
        '"Task-1" sleeps',
        "retry",
        "retries without end",
    ),
    "an unread pipe": (
        """
        def count():
            subprocess.Popen("seq 500000; true", shell=True, stdout=subprocess.PIPE).wait()
        count()
        """,
        "full pipe, which this process does not read",
        "count",
        "communicate()",
    ),
    "a queue that two children have filled": (
        """
        import multiprocessing
        def gather(context):
            results = context.Queue()
            jobs = [context.Process(target=results.put, args=["x" * 10**6]) for _ in "ab"]
            for job in jobs: job.start()
            for job in jobs: job.join()
        gather(multiprocessing.get_context("fork"))
        """,
        "full pipe, which this process does not read",
        "gather",
        "before `join()`",
    ),
    "a regular expression": (
        """
        def tick():
            while True: time.sleep(0.01)
        def check(name):
            re.fullmatch(r"(\\w+ ?)+", name)
        start(tick), check("a" * 60 + "!")
        """,
        "is matching a regular expression",
        "check",
        "exponential",
    ),
}


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


def as_hang(pipeline, pid):
    """The report that a hang timeout would give now."""
    dump = Dumps.of_text(dump_process(pid))[0]
    return pipeline.report(dump._replace(kind="hang", is_from_outside=False))


def once_it_says(look, words):
    give_up = time.monotonic() + 60
    while not all(each in said(report := look()) for each in words):
        assert time.monotonic() < give_up, said(report)
        time.sleep(0.1)
    return report


def program(code, folder):
    script = write(folder / "app.py", PRELUDE + textwrap.dedent(code))
    return running([sys.executable, "-S", script], folder)


@pytest.mark.parametrize("name", HANGS)
def test_the_diagnosis_fits_the_hang(name, pipeline, tmp_path):
    code, summary, function, advice = HANGS[name]
    with program(code, tmp_path) as process:
        report = once_it_says(lambda: as_hang(pipeline, process.pid), [summary, advice])
    assert summary in report.diagnosis.summary
    assert ("deadlock" in report.diagnosis.summary) == ("deadlock" in summary)
    assert report.blame.frame.function.endswith(function)
    assert "release the GIL" not in said(report)
    assert pipeline.signature(report.dump).signature == report.signature


def test_a_forked_child_waits_for_a_thread_of_its_parent(pipeline, tmp_path):
    code = """
        def hold():
            with a: both.wait(), both.wait()
        start(hold), both.wait()
        if not os.fork():
            print(os.getpid(), flush=True)
            with a: pass
        os.wait()
    """
    with program(code, tmp_path) as process:
        child = int(process.stdout.readline())
        report = once_it_says(lambda: as_hang(pipeline, child), ["a forked child"])
    assert "spawn" in report.diagnosis.advice[0]


def test_a_forked_worker_may_wait_for_its_signal(pipeline, tmp_path):
    code = """
        start(time.sleep, 999)
        if not os.fork():
            print(os.getpid(), flush=True)
            threading.Event().wait()
        os.wait()
    """
    with program(code, tmp_path) as process:
        child = int(process.stdout.readline())
        once_it_says(lambda: as_hang(pipeline, child), ["waits for an event"])
        dump = Dumps.of_text(dump_process(child))[0]
    assert pipeline.report(dump._replace(lasted_ms=1000)).diagnosis is None


def test_a_fork_is_not_blamed_if_it_left_no_thread_behind(pipeline, tmp_path):
    code = """
        if not os.fork():
            print(os.getpid(), flush=True)
            a.acquire(), a.acquire()
        os.wait()
    """
    with program(code, tmp_path) as process:
        child = int(process.stdout.readline())
        report = once_it_says(lambda: as_hang(pipeline, child), ["deadlock"])
    assert "fork" not in said(report)


@pytest.mark.parametrize(
    ("consumer", "reader"),
    [
        ('subprocess.Popen(["sleep", "999"], stdin=producer.stdout)', "sleep"),
        ("os.fork() or time.sleep(999)", "python"),
        ("start(lambda: (producer.stdout.read(1), time.sleep(999)))", "python"),
    ],
    ids=["program", "fork", "thread"],
)
def test_a_pipe_with_a_slow_reader_is_not_called_unread(consumer, reader, pipeline, tmp_path):
    code = f"""
        producer = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
        {consumer}
        print(producer.pid, flush=True)
        producer.wait()
    """
    with program(code, tmp_path) as process:
        writer = int(process.stdout.readline())
        once_it_says(lambda: as_hang(pipeline, writer), [f"The other end is open in {reader}"])
        once_it_says(lambda: as_hang(pipeline, process.pid), ["waits for a child process"])
        assert pipeline.report(Dumps.of_text(dump_process(process.pid))[0]).diagnosis is None
        assert "does not read" not in said(as_hang(pipeline, process.pid))


def test_threads_that_take_turns_are_no_deadlock(pipeline, tmp_path):
    code = """
        def work(locks):
            while True:
                for lock in locks:
                    with lock: time.sleep(0.0005)
        shared = [a, threading.RLock(), b, threading.RLock()]
        for locks in shared, shared[::-1], shared, shared[::-1]: start(work, locks)
    """
    with program(code, tmp_path) as process:
        reports = [as_hang(pipeline, process.pid) for _ in range(10)]
    assert not any("deadlock" in said(report) for report in reports)


def test_from_outside_only_what_is_wrong_in_itself_is_a_hang(pipeline, tmp_path):
    code = """
        async def serve():
            await asyncio.Event().wait()
        asyncio.run(serve())
    """
    with program(code, tmp_path) as process:
        once_it_says(lambda: as_hang(pipeline, process.pid), ['"Task-1" waits for an event'])
        report = pipeline.report(Dumps.of_text(dump_process(process.pid))[0])
    assert report.diagnosis is None
    assert "in serve (app.py:11)" in text.render(report).partition("\n\n")[0]
    (task,) = json.loads(json_report.render(report))["tasks"]
    assert (task["name"], task["awaits"], task["frames"][-1]["line"]) == (
        "Task-1",
        "_asyncio.Future",
        11,
    )
    assert all(
        "Task-1" in each.render(report).partition("cs" + str(process.pid))[0]
        for each in (html, markdown)
    )
    assert "await asyncio" not in markdown.render(report)
