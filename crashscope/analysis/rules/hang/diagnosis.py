"""Chooses the explanation of a hang, and words it as a diagnosis."""

from collections.abc import Sequence

from crashscope.analysis import evidence as say
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Diagnosis, Report, Thread
from crashscope.analysis.rules.hang import activity, graph, locks, loops, processes, single, tasks
from crashscope.analysis.rules.hang.explanation import Explanation
from crashscope.analysis.wording import count
from crashscope.dump.model import Dump

# More would push the stacks off the report's first screen.
_THREADS_NAMED = 4
# Each answers only if its evidence is there, and the first to answer wins.
_EXPLANATIONS = (
    locks.thread_cycle,
    processes.full_pipe,
    processes.left_in_parent,
    locks.orphaned_lock,
    loops.task_cycle,
    loops.overdue_task,
    loops.blocked_loop,
    locks.starved_pool,
    single.regular_expression,
    single.kept_gil,
)


def _reason_for_dump(dump: Dump) -> str:
    if not dump.hang_timeout_ms:
        return "no progress"
    seconds = f"{dump.hang_timeout_ms / 1000:g} s"
    return f"deadline of {seconds} missed" if dump.deadline_thread else f"no progress for {seconds}"


def _busy(threads: Sequence[Thread], dump: Dump) -> list[Thread]:
    """In a program without Python, nothing tells an idle thread from a stuck one."""
    if not (dump.python and threads):
        return list(threads)
    rest = (t for t in threads[1:] if not (activity.is_idle(t) or activity.is_background(t)))
    return list({t.id: t for t in (*graph.chain(threads, threads[0]), *rest)}.values())


def overview(report: Report) -> list[str]:
    """What a running process is doing, for when nothing shows that it is stuck."""
    task = tasks.stuck_task(report.threads, report.tasks)
    busy = _busy(report.threads, report.dump)[bool(task) : _THREADS_NAMED]
    return [*([tasks.doing(task, report.tasks)] if task else []), *map(activity.doing, busy)]


def _named(crash: Crash, explanation: Explanation) -> list[Thread]:
    named = explanation.threads
    if named is None:
        named = _busy(crash.threads, crash.dump)
    return list({thread.id: thread for thread in named}.values())[:_THREADS_NAMED]


def waits_in(crash: Crash, explanation: Explanation) -> tuple[str, ...]:
    return say.sentences(*map(activity.doing, _named(crash, explanation)), *explanation.evidence)


def _evidence(crash: Crash, explanation: Explanation) -> tuple[str, ...]:
    named = _named(crash, explanation)
    rest = len(crash.threads) - len(named)
    more = f"The report shows {count(rest, 'more thread')} below." if named and rest else None
    return say.sentences(*waits_in(crash, explanation), more)


def specific_explanation(crash: Crash) -> Explanation | None:
    return next(filter(None, (explain(crash) for explain in _EXPLANATIONS)), None)


def _explain(crash: Crash) -> Explanation | None:
    return specific_explanation(crash) or locks.all_waiting(crash)


def _diagnosis(crash: Crash, found: Explanation, reason: str) -> Diagnosis:
    return Diagnosis(
        "hang",
        f"{'deadlock' if found.is_deadlock else reason}: {found.summary}",
        _evidence(crash, found),
        found.certainty,
        say.sentences(*found.advice),
    )


def hang_after_timeout(crash: Crash) -> Diagnosis:
    if not crash.threads:
        return Diagnosis("hang", _reason_for_dump(crash.dump), certainty="certain")
    found = _explain(crash) or loops.waiting_tasks(crash) or single.unexplained(crash)
    return _diagnosis(crash, found, _reason_for_dump(crash.dump))


def hang_seen_from_outside(crash: Crash) -> Diagnosis | None:
    """No timeout says that the process is stuck, so only what is wrong in itself is reported."""
    if not crash.threads:
        return None
    specific = _explain(crash)
    found = specific or single.unexplained(crash)
    if found.is_lasting:
        return _diagnosis(crash, found, "stuck")
    if specific is None or not crash.dump.lasted_ms:
        return None
    advice = "This may only be slow. Take another dump later, and compare."
    doubtful = found._replace(certainty="unknown", advice=[advice, *found.advice])
    return _diagnosis(crash, doubtful, f"at one place for {crash.dump.lasted_ms / 1000:g} s")
