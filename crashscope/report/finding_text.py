"""The text of findings, and of the losses that are not counted as such."""

import re
from collections.abc import Sequence

from crashscope.analysis.heap_model import WARNINGS, Finding, Holder
from crashscope.analysis.names import short_module
from crashscope.analysis.ownership import is_program_code
from crashscope.analysis.wording import capitalized, count, first_few, size
from crashscope.report.captions import bugs
from crashscope.report.heap_text import held_by
from crashscope.report.text_stack import Pen, stack_lines

_FINDINGS_WITH_STACKS = 10
_FINDINGS_NAMED = 30
_PACKAGES_NAMED = 4
_BAD_FREES = ("double-free", "invalid-free", "mismatched-free")
_PACKAGE = re.compile(r"-packages[/\\](\w+)")


def events(finding: Finding) -> list[tuple[str, str]]:
    """A finding's stacks to show, as field names with titles.

    The stack of a fatal misuse is left out, because it is shown as the crashed thread.
    """
    made = {"descriptor-leak": "Opened", "mapping-leak": "Mapped"}.get(finding.kind, "Allocated")
    used = "Released" if finding.kind in _BAD_FREES else "Used"
    misused = [] if finding.fatal else [("misused", used)]
    return [*misused, ("freed", "Freed"), ("allocated", made)]


def holder_sentence(holder: Holder) -> str:
    objects = f"Objects of type {', '.join(holder.types)}, " if holder.types else ""
    return capitalized(objects + held_by(holder._replace(types=())))


def finding_lines(findings: Sequence[Finding], pen: Pen) -> list[str]:
    lines: list[str] = []
    advised: set[str] = set()
    findings = findings if pen.verbose else bugs(findings)
    shown = findings if pen.verbose else findings[:_FINDINGS_NAMED]
    for index, finding in enumerate(shown):
        colour = "yellow" if finding.kind in WARNINGS else "red"
        lines += [""] * (index > 0 and (pen.verbose or index <= _FINDINGS_WITH_STACKS))
        lines.append(
            pen(f"{finding.kind}: ", bold=True, fg=colour) + pen(finding.summary, bold=True)
        )
        if holder := finding.holder:
            lines.append(pen(f"  {holder_sentence(holder)}"))
        # The diagnosis has the advice for a fatal finding.
        if finding.advice and not finding.fatal and finding.advice not in advised:
            lines.append(pen(f"  Next: {finding.advice}"))
            advised.add(finding.advice)
        for event, title in events(finding) if pen.verbose or index < _FINDINGS_WITH_STACKS else ():
            if frames := getattr(finding, event):
                lines += [f"  {title} at", *stack_lines(frames, pen)]
    if not pen.verbose and len(findings) > _FINDINGS_WITH_STACKS:
        more = len(findings) - len(shown)
        rest = f"{count(more, 'more finding')}; " if more else ""
        lines.append(pen(f"... {rest}`symbolize --verbose` shows all, with their stacks", dim=True))
    return lines


def _package_that_lost(loss: Finding) -> str | None:
    """The package, or else the module, whose code lost the memory."""
    frames = [frame for frame in loss.allocated if is_program_code(frame)]
    packages = (_PACKAGE.search(frame.file or "") for frame in frames if frame.language == "python")
    if package := next(filter(None, packages), None):
        return package[1]
    return next((short_module(frame.module) for frame in frames if frame.module), None)


def one_time_summary(losses: Sequence[Finding]) -> str:
    names = first_few(dict.fromkeys(filter(None, map(_package_that_lost, losses))), _PACKAGES_NAMED)
    total = size(sum(loss.bytes_at_stake for loss in losses))
    return f"Not counted: {total} was lost once in other people's code{names and f' ({names})'}."


def one_time_lines(losses: Sequence[Finding], pen: Pen) -> list[str]:
    if not losses:
        return []
    if pen.verbose:
        return [pen(one_time_summary(losses)), "", *finding_lines(losses, pen)]
    return [pen(f"{one_time_summary(losses)} `symbolize --verbose` shows where.", dim=True)]
