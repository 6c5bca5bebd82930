"""Hangs that involve another process: full pipes, and what a fork leaves behind."""

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Thread
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import first_python_frame, is_program_code
from crashscope.analysis.rules.hang import activity, tasks
from crashscope.analysis.rules.hang.activity import passes_through, title
from crashscope.analysis.rules.hang.explanation import Explanation, culprit
from crashscope.dump.model import FullPipe
from crashscope.tables.libraries import library_of


def _process(name: str, pid: int | None) -> str:
    return f"{name} (process {pid})" if name else f"process {pid}"


def _pipe_written_by(thread: Thread, crash: Crash) -> FullPipe | None:
    own = (pipe for pipe in crash.dump.full_pipes if pipe.writer == crash.dump.process.pid)
    return next(own, None) if thread.syscall in ("write", "writev") else None


def _unread_pipe(crash: Crash, pipe: FullPipe) -> Explanation | None:
    """Recognises a parent that waits for a child, while the child waits for it to read a pipe."""
    thread = culprit(crash)
    stuck = tasks.stuck_task(crash.threads, tasks.in_order(crash.dump, crash.frames_of))
    frames = stuck.frames if stuck else thread.frames
    writes = _pipe_written_by(thread, crash)
    waits_for_child = (thread.syscall or "").startswith("wait") or passes_through(
        frames, r"(?:subprocess\.py:wait|multiprocessing/process\.py:join)"
    )
    if not (writes or waits_for_child or thread.syscall == "read"):
        return None
    if passes_through(frames, r"subprocess\.py:communicate") or any(
        each.syscall == "read" and each is not thread for each in crash.threads
    ):
        return None  # something may well be reading it
    advice = "Read the pipe while the child runs, or send its output to a file."
    if passes_through(frames, r"multiprocessing/process\.py:join"):
        advice = "Take everything from the child's queue or pipe before `join()`."
    elif crash.dump.python:
        advice = "Call `communicate()`, which reads and writes every pipe while it waits."
    writer = _process(pipe.writer_name, pipe.writer)
    # A reader that is slower than the child keeps the pipe full too, and is seldom seen reading.
    may_be_read = any(
        each is not thread and not (crash.dump.python and activity.is_idle(each))
        for each in crash.threads
    ) or bool(stuck and crash.thread.waker != "outside")
    summary = "a child waits to write to a full pipe"
    return Explanation(
        summary if may_be_read else f"{summary}, which this process does not read",
        [advice],
        [
            stuck and tasks.doing(stuck, ()),
            f"The child, {writer}, is blocked in `write`. This process has the pipe's other end.",
            "If another thread or task reads it, that is only slow." if may_be_read else None,
        ],
        () if stuck else None,
        certainty="likely",
        is_lasting=not may_be_read,
    )


def full_pipe(crash: Crash) -> Explanation | None:
    pid, thread = crash.dump.process.pid, culprit(crash)
    for pipe in crash.dump.full_pipes:
        if pipe.writer != pid and (found := _unread_pipe(crash, pipe)):
            return found
    own = _pipe_written_by(thread, crash)
    if own is None:
        return None
    reader = "this process" if own.reader == pid else _process(own.reader_name, own.reader)
    return Explanation(
        f"{title(thread)} waits to write to a full pipe",
        [
            "Whoever has the other end must keep reading. A Python parent must do so before "
            "`wait()` or `join()`, as `communicate()` does."
        ],
        [(own.reader and f"The other end is open in {reader}.") or None],
        is_lasting=False,
    )


def left_in_parent(crash: Crash) -> Explanation | None:
    """Recognises a forked child that waits for a thread which the fork did not copy."""
    thread = culprit(crash)
    if not (crash.dump.is_forked or passes_through(thread.frames, r"popen_fork\.py:_launch")):
        return None
    # Where no Python thread is gone, the child has got stuck on Python's locks all by itself.
    if crash.dump.gone_threads == 0 and (thread.wait or activity.blocking_call(thread)):
        return None
    # That is also how a healthy worker waits for a signal to stop.
    if crash.dump.is_from_outside and activity.blocking_call(thread) is activity.EVENT:
        return None
    libraries = {frame.module: library_of(frame.module) for frame in thread.frames}
    unsafe = {module: each for module, each in libraries.items() if each and not each.survives_fork}
    modules = [*unsafe, *(f.module for f in thread.frames if f.module and is_program_code(f))]
    # Only a thread that runs Python, or the same library, could be what it is waiting for.
    has_possible_waker = any(
        frame.language == "python" or frame.module in modules[:1]
        for other in crash.threads
        if other is not thread
        for frame in other.frames
    )
    is_orphaned = thread.wait and thread.wait.is_orphaned
    if not (is_orphaned or (thread.waker == "thread" and not has_possible_waker)):
        return None
    own = first_python_frame(thread.frames)
    library = next(iter(unsafe.values()), None)
    what = f"a thread of {library.name}" if library else "a thread"
    return Explanation(
        f"a forked child waits for {what}, most likely left behind in its parent",
        [say.avoid_fork(crash), library and library.how_to_avoid_threads],
        [
            "A fork copies only the thread that calls it, with all locks and pools as they were. "
            "No thread of this process can end the wait.",
            f"The child's Python code is in {describe(own)}." if own and modules else None,
        ],
        certainty="likely",
    )
