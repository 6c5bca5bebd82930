"""The text of findings and of the live heap."""

from collections.abc import Sequence

from crashscope.analysis.model import Finding, Heap
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, size
from crashscope.report.text_stack import Pen, stack_lines


def finding_lines(findings: Sequence[Finding], pen: Pen) -> list[str]:
    lines = []
    for finding in findings:
        lines.append(pen(f"{finding.kind}: {finding.summary}", bold=True))
        for event in ("misused", "freed", "allocated"):
            if frames := getattr(finding, event):
                lines += [f"  {event} at", *stack_lines(frames, pen)]
    return lines


def heap_lines(heap: Heap, pen: Pen) -> list[str]:
    total = f"Live heap: {size(heap.live_bytes)} in {count(heap.live_blocks, 'block')}"
    sites = [pen(f"  {size(site.bytes):>10}  {describe(site.frame)}") for site in heap.sites[:10]]
    return [pen(total, bold=True), *sites]
