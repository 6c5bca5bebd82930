"""The report as an issue: what happened, the stack, the environment, and the dump folded beneath.

It is meant to be posted in public, so unlike the other formats it quotes no source.
"""

from collections.abc import Iterator, Sequence

from crashscope.analysis.model import Frames, Report, Thread
from crashscope.analysis.names import describe
from crashscope.report import finding_text, heap_text, text
from crashscope.report.captions import (
    certainty_suffix,
    headline,
    heap_is_incidental,
    incompleteness,
    shown_heap,
)
from crashscope.report.facts import environment, packages
from crashscope.report.folding import group_threads
from crashscope.report.markdown_syntax import (
    Passage,
    code,
    cost,
    fenced,
    prose,
    share_out,
    verbatim,
)
from crashscope.report.task_text import task_sections
from crashscope.report.text_stack import Pen

# GitHub refuses a longer issue.
GITHUB_LIMIT = 65_536
_BUDGET = GITHUB_LIMIT - 500  # leaves the reporter room for a few words
# The dump is kept whole if it leaves this much room for the report. Otherwise it is cut, and the
# report may take up to the second figure.
_LEAST_FOR_REPORT = 4_000
_MOST_FOR_REPORT = 30_000
_MOST_STACKS = 100
# How many stacks stand unfolded, by kind of dump. Other kinds show all.
_THREADS_IN_FULL = {"crash": 1, "heap": 0}
_DUMP_TITLE = "Dump: <code>crashscope symbolize</code> reads this text as it is"
_CUT_DUMP_TITLE = "First part of the dump. The whole is too long for an issue: attach its file"


def render(report: Report, *, verbose: bool = False, all_threads: bool = False) -> str:
    pen = Pen(verbose)
    groups = group_threads(report.threads)[:_MOST_STACKS]
    in_full = len(groups) if all_threads else _THREADS_IN_FULL.get(report.dump.kind, len(groups))
    main = [
        Passage(list(_opening(report))),
        _threads(groups[:in_full], pen),
        _tasks(report, pen),
        _heap(report, pen),
        Passage(list(_environment(report)), "**Environment**\n\n"),
    ]
    extras = [
        Passage([f"- {prose(note)}" for note in report.notes]).folded("Limits of this report"),
        fenced(text.allocation_lines(report, pen)).folded("Last allocations"),
        _threads(groups[in_full:], pen).folded("Other threads"),
        fenced(packages(report.dump)).folded("Installed packages"),
    ]
    # A whole dump matters more than a whole report, since the report can be made again from it.
    raw = verbatim(report.dump.text.splitlines())
    dump = raw.folded(_DUMP_TITLE).whole()
    is_cut = cost(dump) > _BUDGET - _LEAST_FOR_REPORT
    budget = _MOST_FOR_REPORT if is_cut else _BUDGET - cost(dump)
    body = "".join(share_out(main, budget))
    body += "".join(share_out(extras, budget - cost(body)))
    if is_cut:
        dump = raw.folded(_CUT_DUMP_TITLE).within(_BUDGET - cost(body))
    return (body + dump).rstrip() + "\n"


def _opening(report: Report) -> Iterator[str]:
    yield f"### {prose(headline(report))}"
    if warning := incompleteness(report):
        yield f"\n**{warning}**"
    yield from (f"\n**Not checked:** {prose(sentence)}" for sentence in report.unchecked)
    if not (diagnosis := report.diagnosis):
        return
    place = f" in {code(describe(report.blame.frame))}" if report.blame else ""
    yield f"\nCause: {code(diagnosis.cause)}{certainty_suffix(diagnosis)}{place}.\n"
    yield from (f"- {prose(sentence)}" for sentence in diagnosis.evidence)
    yield from (f"- **Next:** {prose(sentence)}" for sentence in diagnosis.advice)


def _environment(report: Report) -> Iterator[str]:
    for label, value in environment(report):
        yield f"- {label}: {code(value)}"
    for key, value in report.dump.annotations.items():
        yield f"- {code(key)}: {code(value)}"


def _without_source(frames: Frames) -> Frames:
    return tuple(frame._replace(source=()) for frame in frames)


def _threads(groups: Sequence[Sequence[Thread]], pen: Pen) -> Passage:
    lines = []
    for first, *rest in groups:
        group = [first._replace(frames=_without_source(first.frames)), *rest]
        lines += [*text.thread_lines(group, pen), ""]
    return fenced(lines[:-1])


def _tasks(report: Report, pen: Pen) -> Passage:
    tasks = [task._replace(frames=_without_source(task.frames)) for task in report.tasks]
    return fenced([line for lines in task_sections(tasks, pen) for line in (*lines, "")][:-1])


def _heap(report: Report, pen: Pen) -> Passage:
    findings = [finding.with_stacks(_without_source) for finding in report.findings]
    lines = finding_text.finding_lines(findings, pen)
    if report.one_time_losses:
        lines += [""] * bool(lines) + finding_text.one_time_lines(report.one_time_losses, pen)
    if heap := shown_heap(report, pen.verbose):
        lines += [""] * bool(lines) + heap_text.heap_lines(heap, pen, heap_is_incidental(report))
    return fenced(lines)
