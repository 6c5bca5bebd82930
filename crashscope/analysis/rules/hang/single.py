"""Hangs in which one thread is slow or blocked by itself."""

import re

from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.frame import native_top
from crashscope.analysis.model import Thread
from crashscope.analysis.ownership import is_interpreter_core, is_managed, is_program_code
from crashscope.analysis.rules.hang import activity, tasks
from crashscope.analysis.rules.hang.activity import passes_through, title
from crashscope.analysis.rules.hang.explanation import Explanation, culprit
from crashscope.analysis.wording import count

_REGEX_ENGINE = r"_?sre_(?:ucs\d_|SRE_Pattern_|match|search)|pattern_subx"
_REGEX_CALL = r"\.(?:(?:full)?match|search|findall|finditer|subn?)\("


def regular_expression(crash: Crash) -> Explanation | None:
    thread = culprit(crash)
    native = native_top(thread.frames)
    caller = activity.python_frames(thread.frames)[:1]
    if thread.state != "R" or not native or any(map(is_program_code, native)):
        return None
    is_named = find_frame(native, _REGEX_ENGINE)
    # A stripped interpreter has no names for its engine, which leaves the line that called it.
    lines = [line.text for frame in caller for line in frame.source if line.number == frame.line]
    is_called = passes_through(caller, r"re(?:/__init__)?\.py:(?!_?compile)\w+") or (
        not native[0].function and any(re.search(_REGEX_CALL, line) for line in lines)
    )
    if not (is_named or is_called):
        return None
    return Explanation(
        f"{title(thread)} is matching a regular expression",
        [
            "Nested or overlapping repeats, as in `(a+)+` or `(a|ab)*`, can take exponential time "
            "on text that nearly matches. Rewrite the pattern so that it matches in one way only."
        ],
        certainty="certain" if is_named else "likely",
        is_lasting=False,
    )


def kept_gil(crash: Crash) -> Explanation | None:
    holder = culprit(crash)
    waiting = [thread for thread in crash.threads if activity.wants_gil(thread)]
    if not (holder.gil and waiting):
        return None
    native = native_top(holder.frames)
    is_interpreters = all(f.owner == "runtime" or is_interpreter_core(f.module) for f in native)
    if is_interpreters and holder.state == "R":
        return None  # Python code takes turns, and a built-in operation cannot be made to
    return Explanation(
        f"{title(holder)} holds the GIL, and {count(len(waiting), 'other')} must wait",
        ["Native code that blocks or runs long must release the GIL."],
        is_lasting=False,
    )


def _if_only_slow(crash: Crash, thread: Thread) -> str:
    """Heartbeats are of use only to somebody who can change the program."""
    advice = "If this is only slow, raise the timeout"
    if activity.python_frames(thread.frames):
        return f"{advice} or call `crashscope.heartbeat()` here."
    if is_managed(crash.dump.process.program):
        return f"{advice}."
    return f"{advice} or call `crashscope_heartbeat()` here."


def unexplained(crash: Crash) -> Explanation:
    """What can be said of any hang: what its thread is doing, and the advice for that."""
    thread = culprit(crash)
    call = activity.blocking_call(thread)
    advice: list[str | None] = [call and call.advice]
    if thread.state == "R" and activity.runs_programs_python(thread.frames):
        advice = ["Look for a loop that cannot end, or an input that is larger than expected."]
    elif thread.syscall in ("recvfrom", "recvmsg", "connect"):
        advice = ["Give the connection a timeout. By default it waits for ever."]
    elif thread.syscall == "flock":
        advice = ["Find who has the file locked, with `lslocks`."]
    all_wait = all(each.waker == "thread" for each in crash.threads)
    if all_wait and not any(advice):
        advice = [
            "Look for a wake-up that came before the wait, or a thread that ended too early. Wait "
            "on a condition variable only in a loop that checks the condition."
        ]
    at_exit = any(passes_through(t.frames, activity.JOINS_AT_EXIT) for t in crash.threads)
    if at_exit and thread.id != crash.dump.process.pid:
        advice = ["Tell this thread to stop before the program ends, or make it a daemon."]
    if not crash.dump.deadline_thread and (thread.waker != "thread" or not any(advice)):
        advice.append(_if_only_slow(crash, thread))
    # A server may well wait for an event that only a signal handler sets.
    is_final = bool(call and all_wait) and not any(
        activity.blocking_call(each) is activity.EVENT for each in crash.threads
    )
    return Explanation(
        f"{title(thread)} {activity.activity(thread)}",
        advice,
        [
            "The program has ended, and Python waits for its threads." if at_exit else None,
            "No thread is left that could wake it, and no wait has a timeout."
            if all_wait
            else None,
            "It runs an event loop, whose other tasks must wait."
            if tasks.runs_on_loop(thread)
            else None,
        ],
        is_lasting=is_final,
    )
