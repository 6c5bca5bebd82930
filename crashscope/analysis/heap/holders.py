"""What keeps each line's memory alive, and the advice that follows from it."""

import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from crashscope.analysis.heap.holder_paths import Path, Spelling, spell, trimmed
from crashscope.analysis.heap.sites import LineKey, Sites, line_key
from crashscope.analysis.heap_model import Finding, HeapSite, Holder
from crashscope.analysis.model import Frame, Frames, Report
from crashscope.analysis.names import basename, label
from crashscope.analysis.wording import count, size
from crashscope.dump.holders import Holding

# Names the native root of a holding, given the stack that allocated the memory.
NativeNamer = Callable[[Holding, Frames], Spelling | None]

# A root with less of a line's memory is no explanation of it. A search that was cut short has
# seen only a part, and is asked for less.
_LEAST_SHARE, _LEAST_SHARE_IF_PARTIAL = 0.2, 0.02
# From this share on a root "holds" the memory, and below it "partly holds" it.
_LEAST_SHARE_FOR_MOST = 0.6
# The part of a line's memory that the search must have sampled to speak for the rest. A growing
# line is asked for less, since it has gone on growing after the search.
_LEAST_SEARCHED, _LEAST_SEARCHED_OF_GROWTH = 0.2, 0.02
# The search runs beside the program, so a few of its paths are wrong. A step counts if this share
# of the bytes pass through it.
_SHARED_BY = 0.75
# A type with less of the bytes is not named.
_LEAST_SHARE_OF_TYPE = 0.15
# Smaller lines are not worth the symbols that their names would take.
_LINES_NAMED = 40


class _Part(NamedTuple):
    bytes: int
    path: Path  # empty for a native root
    spelling: Spelling | None


def _shared_path(parts: Sequence[_Part]) -> Path:
    """The longest path that most of the bytes pass through."""
    passing: Counter[Path] = Counter()
    for part in parts:
        passing.update({part.path[:length]: part.bytes for length in range(len(part.path) + 1)})
    shared = (path for path, amount in passing.items() if amount >= passing[()] * _SHARED_BY)
    return max(shared, key=len)


def _types(holdings: Sequence[Holding]) -> tuple[str, ...]:
    amounts: Counter[str] = Counter()
    for holding in holdings:
        amounts[holding.type] += holding.bytes
    least = amounts.total() * _LEAST_SHARE_OF_TYPE
    return tuple(name for name, amount in amounts.most_common() if name and amount >= least)


def _advice(spelling: Spelling, site: Frame, extent: str) -> str:
    place = f"{basename(site.file)}:{site.line}" if site.file and site.line else label(site)
    keeps = {"most": "keeps", "part": "keeps a part of", "likely": "likely keeps"}[extent]
    return f"{spelling.subject} {keeps} what {place} allocates. {spelling.remedy}"


def _searched_bytes(holdings: Sequence[Holding]) -> int:
    """The dump repeats a site's total in each of its holdings."""
    return sum(total for _, total in {(id(h.stack), h.site_bytes) for h in holdings})


def _one_for_each_holder(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Lines that grow because one root keeps their memory are one bug. The worst comes first."""
    holders = [each.holder.path if each.holder else None for each in findings]
    for index, (finding, holder) in enumerate(zip(findings, holders, strict=True)):
        others = [f for f, h in zip(findings, holders, strict=True) if h == holder][1:]
        if not holder or not others:
            yield finding
        elif holders.index(holder) < index:
            yield finding._replace(is_consequence=True)
        else:
            more = sum(each.bytes for each in others)
            note = f"; {size(more)} from {count(len(others), 'other line')} grew with it"
            yield finding._replace(summary=finding.summary + note, indirect_bytes=more)


class Holders:
    def __init__(self, holdings: Sequence[Holding], sites: Sites, name_native: NativeNamer) -> None:
        self._sites, self._name_native = sites, name_native
        self._by_line: defaultdict[LineKey, list[Holding]] = defaultdict(list)
        for holding in holdings:
            self._by_line[sites.profile_key(sites.frames_of(holding.stack))].append(holding)

    def _largest_root(self, holdings: Sequence[Holding]) -> tuple[Spelling | None, int]:
        """The path that has the most bytes, and those bytes."""
        by_root: defaultdict[object, list[_Part]] = defaultdict(list)
        for holding in holdings:
            frames = self._sites.frames_of(holding.stack)
            native = None if holding.path else self._name_native(holding, frames)
            if root := holding.path[:2] or native:
                by_root[root].append(_Part(holding.bytes, holding.path, native))
        if not by_root:
            return None, 0
        parts = max(by_root.values(), key=lambda group: sum(part.bytes for part in group))
        spelling = parts[0].spelling or spell(trimmed(_shared_path(parts)))
        return spelling, sum(part.bytes for part in parts)

    def _is_users_wrapper(self, holding: Holding) -> bool:
        """Whether these may be a library's objects, kept by the very code that made them."""
        if not holding.path or not holding.type or hasattr(builtins, holding.type):
            return False
        own = filter(self._sites.authorship.wrote, self._sites.frames_of(holding.stack))
        module = holding.path[0].name.rpartition(".")[2]
        return holding.path[0].kind == "frame" or any(
            module in re.split(r"[/\\.]", frame.file or "") for frame in own
        )

    def _of_mappings(self, site: Frame, holdings: Sequence[Holding]) -> Holder | None:
        """A linked allocator's blocks cannot be seen, but the objects that own them can."""
        wrappers = list(filter(self._is_users_wrapper, holdings))
        spelling, amount = self._largest_root(wrappers)
        if not spelling or amount < sum(each.bytes for each in wrappers) * _LEAST_SHARE_FOR_MOST:
            return None
        return Holder(spelling.text, "likely", _types(wrappers), _advice(spelling, site, "likely"))

    def _of_site(self, site: HeapSite) -> Holder | None:
        holdings = self._by_line.get(line_key(site.frame), [])
        if site.mapped_bytes > site.bytes / 2:
            return self._of_mappings(site.frame, holdings)
        # What held memory that has been freed explains growth, but not what is there now.
        holdings = [each for each in holdings if site.growing or not each.is_freed]
        searched = _searched_bytes(holdings)
        grown = max((site.bytes, *site.history)) * _LEAST_SEARCHED_OF_GROWTH
        if searched < (grown if site.growing else site.bytes * _LEAST_SEARCHED):
            return None
        spelling, amount = self._largest_root(holdings)
        is_partial = any(holding.is_partial for holding in holdings)
        least = _LEAST_SHARE_IF_PARTIAL if is_partial else _LEAST_SHARE
        if not spelling or amount < searched * least:
            return None
        extent: Literal["most", "part"] = (
            "most" if amount >= searched * _LEAST_SHARE_FOR_MOST else "part"
        )
        advice = _advice(spelling, site.frame, extent)
        return Holder(spelling.text, extent, _types(holdings), advice)

    def add_to(self, report: Report) -> Report:
        heap, diagnosis = report.heap, report.diagnosis
        if not heap:
            return report
        sites = tuple(
            site._replace(holder=self._of_site(site))
            if site.growing or rank < _LINES_NAMED
            else site
            for rank, site in enumerate(heap.sites)
        )
        holders = {line_key(site.frame): site.holder for site in sites}

        def with_holder(finding: Finding) -> Finding:
            holder = holders.get(self._sites.profile_key(finding.allocated))
            return finding._replace(holder=holder, advice=holder.advice) if holder else finding

        findings = [with_holder(f) if f.kind == "growth" else f for f in report.findings]
        blamed = report.blame and holders.get(line_key(report.blame.frame))
        if diagnosis and diagnosis.cause == "out-of-memory" and blamed:
            diagnosis = diagnosis._replace(advice=(blamed.advice, *diagnosis.advice))
        return report._replace(
            diagnosis=diagnosis,
            findings=tuple(_one_for_each_holder(findings)),
            heap=heap._replace(sites=sites),
        )
