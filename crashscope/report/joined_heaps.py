"""Joins the heap reports of many processes into one, in which each bug stands once."""

import re

from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap_model import WARNINGS
from crashscope.analysis.model import Finding, Report
from crashscope.analysis.wording import size
from crashscope.dump.heap import MISUSE_KINDS
from crashscope.dump.model import Dump, Process
from crashscope.report.processes import title_of


class _Shared:
    """One finding, as the process that has most at stake shows it."""

    def __init__(self, finding: Finding) -> None:
        self.largest, self.bytes = finding, 0
        self.processes: list[Process] = []

    def add(self, finding: Finding, process: Process) -> None:
        self.largest = max(self.largest, finding, key=lambda each: each.bytes_at_stake)
        self.bytes += finding.bytes_at_stake
        if process not in self.processes[-1:]:
            self.processes.append(process)

    def finding(self) -> Finding:
        where = f"in {title_of(*self.processes)}"
        if len(self.processes) > 1:
            total = f", {size(self.bytes)} in all" if self.bytes else ""
            where = f"in {len(self.processes):,} processes{total}: {title_of(*self.processes)}"
        return self.largest._replace(summary=f"{self.largest.summary}; {where}")


def _join(known: dict[object, _Shared], finding: Finding, dump: Dump) -> int:
    """Returns how many processes have shown the finding now."""
    shared = known.setdefault(Sites(dump).finding_key(finding), _Shared(finding))
    shared.add(finding, dump.process)
    return len(shared.processes)


class HeapReports:
    """It keeps only what is distinct, since a build may have thousands of processes."""

    def __init__(self) -> None:
        self._shared: dict[object, _Shared] = {}
        self._one_time_losses: dict[object, _Shared] = {}
        self._suppressed: dict[object, _Shared] = {}
        self._notes: dict[str, None] = {}
        self._unchecked: dict[str, tuple[str, list[Process]]] = {}
        self._lead: Report | None = None  # its live heap is the one to show
        self._lead_weight: tuple[int, ...] = ()

    def add(self, report: Report, *, is_killed: bool = False, is_launched: bool = False) -> int:
        """Returns how many processes have shown the rarest of its findings, or 0 if it has none.

        Where findings do not decide whose live heap is shown, that of a killed process is,
        since memory is a common reason; then a large one; and then the launched process's.
        """
        counts = [_join(self._shared, finding, report.dump) for finding in report.findings]
        for loss in report.one_time_losses:
            _join(self._one_time_losses, loss, report.dump)
        for finding in report.suppressed:
            _join(self._suppressed, finding, report.dump)
        for sentence in report.unchecked:
            without_amounts = re.sub(r"[\d.,]+ \w*B\b", "", sentence)
            _, processes = self._unchecked.setdefault(without_amounts, (sentence, []))
            processes.append(report.dump.process)
        if report.findings:
            self._notes |= dict.fromkeys(report.notes)
        at_stake = sum(finding.bytes_at_stake for finding in report.findings)
        heap = report.heap
        most = max(heap.resident_bytes, heap.peak.bytes if heap.peak else 0) if heap else 0
        large = most if heap and heap.is_large else 0
        weight = report.has_faults, at_stake, is_killed, large, is_launched, most
        if weight > self._lead_weight:
            self._lead, self._lead_weight = report, weight
        return min(counts, default=0)

    def joined(self, is_tree: bool) -> Report | None:
        if not self._lead or not is_tree:
            return self._lead
        ranked = sorted(
            self._shared.values(),
            key=lambda each: (
                each.largest.kind in WARNINGS,
                each.largest.kind not in MISUSE_KINDS,
                each.largest.is_consequence,
                -each.bytes,
            ),
        )
        return self._lead._replace(
            findings=tuple(shared.finding() for shared in ranked),
            one_time_losses=tuple(each.finding() for each in self._one_time_losses.values()),
            suppressed=tuple(each.finding() for each in self._suppressed.values()),
            notes=tuple(self._notes) or self._lead.notes,
            unchecked=tuple(f"{title_of(*who)}: {what}" for what, who in self._unchecked.values()),
        )
