"""Shares lookups among forked processes, since one interpreter can use only one CPU.

A job is run only to fill the cache on disk, and nothing else comes back from a worker. So a worker
that fails or is killed costs only time: its lookups are made again when the report needs them.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

Job = Callable[[], object]

# A few modules take most of the time, so more processes would have nothing to do.
_MOST_PROCESSES = 4
# Jobs are handed out as single bytes in a pipe, which every process reads from.
_MOST_JOBS = 256


def share(jobs: Sequence[Job]) -> None:
    """Runs the first job here, and each further one in whichever process is free first.

    Where forking would be unsafe or useless, it runs none.
    """
    if sys.platform != "linux" or threading.active_count() > 1:
        return
    processes = min(_free_cpus(), len(jobs), _MOST_PROCESSES)
    if processes < 2:
        return
    queue, feed = os.pipe()
    os.write(feed, bytes(range(1, min(len(jobs), _MOST_JOBS))))
    os.close(feed)
    workers = []
    try:
        with suppress(OSError):  # a limit on processes
            for _ in range(processes - 1):
                workers.append(os.fork() or _work_and_exit(jobs, queue))  # noqa: PERF401
        jobs[0]()
        _work(jobs, queue)
    except BaseException:
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        raise
    finally:
        os.close(queue)
        for worker in workers:
            with suppress(ChildProcessError):  # we were started with SIGCHLD ignored
                os.waitpid(worker, 0)


def _free_cpus() -> int:
    """This one and the idle ones. Workers that must wait for a CPU make a report slower."""
    allowed = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError, IndexError), open("/proc/loadavg", "rb") as load:
        runnable = int(load.read().split()[3].partition(b"/")[0])  # this thread is one of them
        return min(allowed, (os.cpu_count() or allowed) - runnable + 1)
    return allowed


def _work(jobs: Sequence[Job], queue: int) -> None:
    while number := os.read(queue, 1):
        jobs[number[0]]()


def _work_and_exit(jobs: Sequence[Job], queue: int) -> NoReturn:
    try:
        _work(jobs, queue)
    finally:
        os._exit(0)  # whatever else is pending, such as unwritten output, is the parent's
