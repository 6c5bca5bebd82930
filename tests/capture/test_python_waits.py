"""What a dump says of Python's locks, joins, names and tasks, from inside and from outside."""

import time

import pytest

from crashscope.dump.model import PythonFrame
from crashscope.dump.reader import Dumps, read_dump
from crashscope.outside.live import dump_process
from tests.capture.watching import run_python
from tests.running import running
from tests.support import PYTHON_VERSIONS, marked_line, package, python, write

SECRET = "zorblat"
EVERY_WAIT = """
    import asyncio, os, sys, threading, crashscope
    plain, reentrant, forgotten = threading.Lock(), threading.RLock(), threading.RLock()
    guarded, by_hand = threading.Condition(threading.Lock()), threading.Lock()
    never = threading.Event()

    def start(target, name=None):
        thread = threading.Thread(target=target, name=name or f"job-{target.__name__}")
        thread.start()
        return thread
    def holder():
        with plain:  # takes
            try:
                reentrant.acquire()
                start(wants_plain), start(wants_reentrant), start(impatient)
                never.wait()
            finally:
                pass
    def wants_plain():
        with plain: pass
    def wants_reentrant():
        reentrant.acquire()
    def impatient():
        plain.acquire(timeout=9999)
    def joiner():
        first.join()
    def importer():
        import plugin
    def late_importer():
        import plugin
    def heir():
        forgotten.acquire()
    def consumer():
        with guarded:
            start(producer)
            guarded.wait()
    def producer():
        with guarded:
            start(second_producer)
            never.wait()
    def second_producer():
        with guarded: pass
    def past_its_block():
        with by_hand: pass
        by_hand.acquire()
        by_hand.acquire()

    async def transfer(one, other):
        async with one:
            await asyncio.sleep(0)
            async with other: pass  # transfers
    async def lines():
        yield await asyncio.Queue().get()  # generates
    async def reader():
        async for line in lines(): pass  # reads
    async def serve():
        a, b = asyncio.Lock(), asyncio.Lock()
        kept = [asyncio.create_task(reader(), name=f"reader-{n}") for n in range(50)]
        kept.append(asyncio.create_task(transfer(a, b), name="for " + os.environ["WHO"]))
        await asyncio.create_task(transfer(b, a), name="credit")
    def loop():
        asyncio.run(serve())

    crashscope.install()
    first = start(holder)
    for each in joiner, importer, consumer, past_its_block, loop:
        start(each)
    start(never.wait, "mail to %s, try %d" % (os.environ["WHO"], 3))
    start(never.wait, f"card {os.environ['CARD']}")
    # The heir is started first, or it would be given the ID of the thread that has ended.
    abandoned = threading.Event()
    start(lambda: (abandoned.wait(), heir()), "job-heir")
    while "plugin" not in sys.modules or threading.active_count() < 16:
        never.wait(0.01)
    start(forgotten.acquire).join()
    abandoned.set()
    print("!", end="", flush=True)
    sys.stdin.readline()
    print(crashscope.write_dump(), flush=True)
    never.wait()
"""
PLUGIN = """
    import __main__
    __main__.start(__main__.late_importer)
    __main__.never.wait()
"""


def settled_dump(pid):
    """Waits until every thread but the main one sleeps for good."""
    give_up = time.monotonic() + 60
    while True:
        dump = Dumps.of_text(dump_process(pid))[0]
        restless = [t for t in dump.threads if t.waker not in ("thread", "outside")]
        if len(restless) == 2 and len(dump.threads) == 16 and len(dump.tasks) > 3:
            return dump
        assert time.monotonic() < give_up, dump.text
        time.sleep(0.1)


def lines_of(stack):
    entries = (entry for entry in stack.entries if isinstance(entry, PythonFrame))
    return [entry.line for entry in entries if entry.file.path.endswith("app.py")]


def check_threads(dump, script):
    names = {thread.id: thread.name.removeprefix("job-") for thread in dump.threads}
    waits = {names[t.id]: (t.wait.kind, names.get(t.waits_for)) for t in dump.threads if t.wait}
    assert waits == {
        "wants_plain": ("lock", "holder"),
        "impatient": ("lock", "holder"),
        "wants_reentrant": ("rlock", "holder"),
        "joiner": ("join", "holder"),
        "late_importer": ("import", "importer"),
        "second_producer": ("lock", "producer"),
        "past_its_block": ("lock", None),
        "heir": ("rlock", None),
    }
    threads = {names[thread.id]: thread for thread in dump.threads}
    assert lines_of(threads["wants_plain"].wait.taken) == [marked_line(script, "takes")]
    assert (threads["wants_plain"].waker, threads["impatient"].waker) == ("thread", "timeout")
    assert [name for name in waits if threads[name].wait.is_orphaned] == ["heir"]
    assert {"MainThread", "mail to [...] try 3", "card [...]"} < set(threads)


def check_tasks(dump, script):
    tasks = {task.name: task for task in dump.tasks}
    debit, credit = tasks["for [...]"], tasks["credit"]
    assert (debit.waits_for, credit.waits_for) == (credit.id, debit.id)
    assert (debit.awaits, lines_of(debit.stack)) == ("Lock", [marked_line(script, "transfers")])
    assert tasks["Task-1"].waits_for == credit.id
    readers = [task for task in dump.tasks if task.name.startswith("reader-")]
    assert len(readers) < 5
    assert sum(task.total for task in readers) == 50
    assert lines_of(readers[0].stack) == [marked_line(script, m) for m in ("generates", "reads")]


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_who_waits_for_whom(version, tmp_path):
    script = write(tmp_path / "app.py", EVERY_WAIT)
    write(tmp_path / "plugin.py", PLUGIN)
    data = {"WHO": SECRET, "CARD": "4111 1111"}
    with running([python(version), script], tmp_path, data) as process:
        from_outside = settled_dump(process.pid)
        process.stdin.write(b"\n")
        process.stdin.flush()
        from_inside = read_dump(tmp_path / process.stdout.readline().decode().strip())
    for dump in from_outside, from_inside:
        check_threads(dump, script)
        check_tasks(dump, script)
        assert SECRET not in dump.text
        assert "4111%20" not in dump.text


def test_a_crash_names_its_thread_and_lists_no_tasks(tmp_path):
    script = """
        import asyncio, os, threading, crashscope
        def launch():
            threading.Thread(target=os.abort, name="flush to disk").start()
        async def main():
            launch()
            await asyncio.Event().wait()
        crashscope.install()
        asyncio.run(main())
    """
    dump = run_python(tmp_path, script).dump
    assert [thread.name for thread in dump.threads] == ["flush to disk", "MainThread"]
    assert not dump.tasks


def test_parked_greenlets(tmp_path):
    package("greenlet")
    script = """
        import crashscope, greenlet
        def inner(_):
            main.switch()
        def outer():
            list(map(inner, [1]))
        main = greenlet.getcurrent()
        parked, unstarted, ended = (greenlet.greenlet(each) for each in (outer, outer, int))
        parked.name = "poller"
        parked.switch(), ended.switch()
        crashscope.install()
        crashscope.write_dump()
    """
    (task,) = run_python(tmp_path, script).dump.tasks
    assert (task.kind, task.name) == ("greenlet", "poller")
    assert [(frame.function, frame.line) for frame in task.stack.entries] == [
        ("inner", 3),
        ("outer", 5),
    ]
