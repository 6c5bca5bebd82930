"""The report for a terminal. Its first screen says what happened, where, and what to do next."""

import itertools
from collections.abc import Iterator, Sequence

from crashscope.analysis.evidence import site
from crashscope.analysis.model import Frame, Report, Thread
from crashscope.analysis.names import basename, describe
from crashscope.analysis.ownership import first_python_frame, is_program_code
from crashscope.analysis.rules.hang.tasks import stuck_task
from crashscope.analysis.wording import count
from crashscope.report.captions import (
    allocation_row,
    certainty_suffix,
    headline,
    heap_is_incidental,
    incompleteness,
    shown_heap,
    stack_ending,
    thread_status,
    threads_title,
)
from crashscope.report.folding import group_threads
from crashscope.report.last_allocations import worth_showing
from crashscope.report.task_text import task_sections
from crashscope.report.text_stack import Pen, stack_lines

_ALLOCATIONS_SHOWN = 6
_THREAD_GROUPS_NAMED = 4


def render(
    report: Report, *, verbose: bool = False, all_threads: bool = False, colour: bool = False
) -> str:
    pen = Pen(verbose, colour)
    kind = report.dump.kind
    every_thread = all_threads or kind in ("hang", "request")
    shown = report.threads if every_thread else report.threads[: kind != "heap"]
    threads = [thread_lines(group, pen) for group in group_threads(shown, verbose)]
    tasks = task_sections(report.tasks, pen, all_threads)
    sections = [
        list(_opening(report, pen)),
        *(tasks + threads if _is_about_a_task(report) else threads + tasks),
        *_heap_sections(report, pen),
        allocation_lines(report, pen) if kind == "crash" or verbose else [],
        _other_threads(report.threads[len(shown) :], pen) if shown else [],
        list(_registers(report, pen)) if verbose else [],
        [pen("Note: ", fg="yellow") + pen(note) for note in report.notes],
        list(_environment(report, pen)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _is_about_a_task(report: Report) -> bool:
    return bool(report.diagnosis and stuck_task(report.threads, report.tasks))


def _caller(report: Report, blamed: Frame) -> str | None:
    """The Python code behind the blamed frame or, if that is only an address, the nearest name."""
    stack = report.threads[0].frames if report.threads and report.dump.kind != "heap" else ()
    caller = first_python_frame(report.tasks[0].frames if _is_about_a_task(report) else stack)
    if not (caller or blamed.function):
        callers = itertools.dropwhile(lambda frame: frame.address != blamed.address, stack)
        caller = next((f for f in callers if f.function and is_program_code(f)), None)
    return describe(caller) if caller else None


def _opening(report: Report, pen: Pen) -> Iterator[str]:
    diagnosis = report.diagnosis
    yield pen(headline(report), bold=True, fg="red" if diagnosis else None)
    if warning := incompleteness(report):
        yield pen(f"  {warning}", fg="yellow")
    for sentence in report.unchecked:
        yield "  " + pen("Not checked: ", fg="yellow", bold=True) + pen(sentence)
    if diagnosis is None:
        if report.dump.is_from_outside:
            from crashscope.analysis.rules.hang.diagnosis import overview

            yield from (pen(f"  - {sentence}") for sentence in overview(report))
        return
    if report.blame:
        blamed, caller = describe(report.blame.frame), _caller(report, report.blame.frame)
        origin = f", called from {caller}" if caller and caller != blamed else ""
        yield pen(f"  in {blamed}", bold=True) + pen(origin)
    for sentence in diagnosis.evidence:
        yield pen(f"  - {sentence}")
    for index, sentence in enumerate(diagnosis.advice):
        yield "  " + pen("      " if index else "Next: ", fg="green", bold=True) + pen(sentence)


def thread_lines(group: Sequence[Thread], pen: Pen) -> list[str]:
    thread = group[0]
    status = ", ".join(thread_status(thread))
    lines = [pen(threads_title(group), bold=True) + pen(f" ({status})" if status else "")]
    lines += stack_lines(thread.frames, pen, is_waiting=thread.is_waiting)
    if ending := stack_ending(thread):
        lines.append(pen(f"      ... {ending}", dim=True))
    return lines


def _heap_sections(report: Report, pen: Pen) -> Iterator[list[str]]:
    heap = shown_heap(report, pen.verbose)
    if report.findings or heap:  # most crashes have neither, and are spared the import
        from crashscope.report import finding_text, heap_text

        yield finding_text.finding_lines(report.findings, pen)
        yield finding_text.one_time_lines(report.one_time_losses, pen)
        yield heap_text.heap_lines(heap, pen, heap_is_incidental(report)) if heap else []


def _other_threads(threads: Sequence[Thread], pen: Pen) -> list[str]:
    if not threads:
        return []
    title = pen(count(len(threads), "other thread"), bold=True)
    lines = [f"{title} (`symbolize --all-threads` shows them)"]
    for group in group_threads(threads)[:_THREAD_GROUPS_NAMED]:
        facts = [*thread_status(group[0]), site(group[0].frames)]
        lines.append(pen(f"  {threads_title(group)}: {', '.join(facts)}"))
    return lines


def allocation_lines(report: Report, pen: Pen) -> list[str]:
    if pen.verbose and report.allocations:
        lines = [pen("Last allocations, newest first", bold=True)]
        for allocation in report.allocations:
            what = " ".join(filter(None, allocation_row(allocation)[:2]))
            lines.append(pen(f"  {what} at {allocation.address:#x} by thread {allocation.thread}"))
            lines += ["  " + line for line in stack_lines(allocation.frames, pen, quote=False)]
        return lines
    chosen = worth_showing(report)
    runs = itertools.groupby(map(allocation_row, chosen))
    rows = [(row, len(list(run))) for row, run in itertools.islice(runs, _ALLOCATIONS_SHOWN)]
    if not rows:
        return []
    widths = [max(len(row[column]) for row, _ in rows) for column in range(3)]
    lines = [pen("Last allocations", bold=True) + ", newest first"]
    for (operation, amount, caller, python), times in rows:
        cells = [
            operation.ljust(widths[0]),
            amount.rjust(widths[1]),
            caller.ljust(widths[2]),
            python,
        ]
        repeats = f"  ({times} times)" if times > 1 else ""
        lines.append(pen(f"  {'  '.join(cells)}".rstrip() + repeats))
    if folded := len(report.allocations) - sum(times for _, times in rows):
        lines.append(pen(f"  ... {folded:,} more (`symbolize --verbose` shows them)", dim=True))
    return lines


def _registers(report: Report, pen: Pen) -> Iterator[str]:
    cells = [
        f"{name:>6} {hex(value) if isinstance(value, int) else f'({value})':<18}"
        for name, value in report.dump.registers.items()
    ]
    if cells:
        yield pen("Registers", bold=True)
    for start in range(0, len(cells), 4):
        yield pen("".join(cells[start : start + 4]).rstrip())


def _environment(report: Report, pen: Pen) -> Iterator[str]:
    dump = report.dump
    if dump.annotations:
        yield pen("Annotations: " + ", ".join(f"{k}={v}" for k, v in dump.annotations.items()))
    facts = [
        f"{basename(dump.process.program)} (process {dump.process.pid})".lstrip(),
        dump.python and f"Python {dump.python.version}",
        dump.system.get("distribution"),
        dump.system.get("libc"),
        dump.process.arch,
    ]
    yield pen(", ".join(filter(None, facts)), dim=True)
    if pen.verbose and dump.distributions:
        yield pen("Installed: " + ", ".join(f"{d.name} {d.version}" for d in dump.distributions))
    verdict = ""
    if diagnosis := report.diagnosis:
        verdict = f"Cause: {diagnosis.cause}{certainty_suffix(diagnosis)}. "
    more = "" if pen.verbose else " `crashscope symbolize --verbose` shows more."
    yield pen(f"{verdict}Signature: {report.signature}.{more}", dim=True)
