"""Lost blocks and mappings, and descriptors left open, grouped by where they come from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from crashscope.analysis.frame import Frames
from crashscope.analysis.heap.sites import Place, Sites
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.model import Finding, FindingKind
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, size
from crashscope.dump.heap import Descriptor, Leak

_KINDS: dict[str, FindingKind] = {
    "direct": "leak",
    "indirect": "indirect-leak",
    "mapping": "mapping-leak",
}
_KEPT_BY_PYTHON = re.compile(
    r"\bmultiprocessing[/\\](?:resource_tracker|forkserver|heap|popen_\w+)\.py$"
)
_MAKES_RECYCLED = re.compile(r"Py(Float|List|Dict|Tuple)_(?:New|FromDouble)|(tuple)_alloc")
_FREE_LIST_LENGTH = 100
_LOSSES = {
    "direct": "lost",
    "indirect": "held only by other lost blocks",
    "mapping": "never unmapped, with no pointer left",
}


def pattern_of(lost: int, live: int, calls: int) -> str:
    """Stale pointers always hide a few, so blocks that were never freed count if most are lost."""
    unfreed = max(lost, live) if 2 * lost >= live else lost
    return "constant" if calls - unfreed <= max(1, calls // 20) else "occasional"


def _unsuppressed(leaks: Sequence[Leak], sites: Sites, suppressions: Suppressions) -> list[Leak]:
    """What hangs from a suppressed block goes with it."""
    known = [leak for leak in leaks if leak.stack.entries]
    covered = {id(leak.stack) for leak in known if suppressions.cover(sites.frames_of(leak.stack))}
    # A holder may turn out to hang from another, unless its stack also has a leak of its own.
    direct = {id(leak.stack) for leak in known if leak.kind == "direct"}
    while (
        more := {id(leak.stack) for leak in known if id(leak.holder) in covered} - covered - direct
    ):
        covered |= more
    kept = [leak for leak in leaks if not {id(leak.stack), id(leak.holder)} & covered]
    # Those that the dump only sums are the smallest, and most likely more of the same.
    return kept if not known or any(leak.stack.entries for leak in kept) else []


def _finding(kind: str, group: list[Leak], at_site: list[Leak], held: int, sites: Sites) -> Finding:
    total, blocks = sum(leak.bytes for leak in group), sum(leak.blocks for leak in group)
    frames = sites.frames_of(max(group, key=lambda leak: leak.bytes).stack)
    amount = f"{size(total)} in {count(blocks, 'mapping' if kind == 'mapping' else 'block')}"
    if not frames:
        summary = f"{amount} {_LOSSES[kind]}, from more stacks than the dump has room for"
        return Finding(_KINDS[kind], total, blocks, summary)
    stacks = {id(leak.stack): leak for leak in group}
    calls = sum(leak.calls for leak in stacks.values())
    lost = sum(leak.blocks for leak in at_site if id(leak.stack) in stacks)
    live = sum(leak.live for leak in stacks.values())
    pattern = "one-time" if blocks == 1 else pattern_of(lost, live, calls)
    how_often = {
        "one-time": "once",
        "constant": "on every call",
        "occasional": f"on {lost:,} of {count(calls, 'call')}",
    }[pattern]
    summary = f"{amount} {_LOSSES[kind]}, from {describe(sites.site(frames))}, {how_often}"
    if held:
        summary += f"; {size(held)} more is lost through {'it' if blocks == 1 else 'them'}"
    return Finding(_KINDS[kind], total, blocks, summary, frames, pattern=pattern)


def _recycled_type(finding: Finding) -> str | None:
    made_by = (frame.function or "" for frame in finding.allocated[:5])
    found = next(filter(None, map(_MAKES_RECYCLED.fullmatch, made_by)), None)
    return found and (found[1] or found[2]).lower()


def _with_recycling_noted(findings: list[Finding]) -> Iterator[Finding]:
    """A block from one of CPython's free lists keeps the stack of its first use."""
    leaking: set[str | None] = set()
    for finding in findings:
        kind = _recycled_type(finding) if finding.kind == "leak" else None
        if kind and kind in leaking and finding.blocks <= _FREE_LIST_LENGTH:
            note = f"; CPython reuses {kind}s, so this may be part of the larger leak of them"
            finding = finding._replace(summary=finding.summary + note)
        leaking.add(kind)
        yield finding


def leak_findings(leaks: Sequence[Leak], sites: Sites, suppressions: Suppressions) -> list[Finding]:
    """Direct leaks come first, by all that they keep from being freed."""
    by_bug: defaultdict[tuple[bool, Place], list[Leak]] = defaultdict(list)
    held: Counter[Place] = Counter()
    for leak in _unsuppressed(leaks, sites, suppressions):
        by_bug[leak.kind == "mapping", sites.bug(sites.frames_of(leak.stack))].append(leak)
        if leak.holder.entries:
            held[sites.bug(sites.frames_of(leak.holder))] += leak.bytes
    ranked = []
    for (_, bug), at_site in by_bug.items():
        for order, kind in enumerate(_KINDS):
            if group := [leak for leak in at_site if leak.kind == kind]:
                also = held[bug] if kind == "direct" else 0
                finding = _finding(kind, group, at_site, also, sites)
                ranked.append(((order, not finding.allocated, -finding.bytes - also), finding))
    ranked.sort(key=lambda pair: pair[0])
    return list(_with_recycling_noted([finding for _, finding in ranked]))


def _is_a_runtimes_own(descriptor: Descriptor, frames: Frames) -> bool:
    """Multiprocessing keeps its helpers' pipes and its shared memory to the end. On Windows,
    threading libraries do so with their locks, which are handles."""
    if any(_KEPT_BY_PYTHON.search(frame.file or "") for frame in frames):
        return True
    is_lock = descriptor.type in ("event", "mutex", "semaphore", "handle")
    return is_lock and bool(frames) and frames[0].owner != "program"


def descriptor_findings(
    descriptors: Sequence[Descriptor], sites: Sites, suppressions: Suppressions
) -> list[Finding]:
    groups: defaultdict[tuple[str, Place], list[Descriptor]] = defaultdict(list)
    for descriptor in descriptors:
        frames = sites.frames_of(descriptor.stack)
        if not suppressions.cover(frames) and not _is_a_runtimes_own(descriptor, frames):
            groups[descriptor.type, sites.bug(frames)].append(descriptor)
    findings = []
    for group in sorted(groups.values(), key=len, reverse=True):
        frames = sites.frames_of(group[0].stack)
        noun = "descriptor" if group[0].type in ("other", "") else group[0].type
        numbers = ", ".join(str(each.number) for each in group[:5]) + ", ..." * (len(group) > 5)
        site = describe(sites.site(frames))
        summary = f"{count(len(group), noun)} ({numbers}) left open, from {site}"
        findings.append(Finding("descriptor-leak", 0, len(group), summary, frames))
    return findings
