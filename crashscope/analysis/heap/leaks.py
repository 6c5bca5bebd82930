"""Lost blocks and mappings, and descriptors left open, grouped by where they come from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from crashscope.analysis.frame import Frames
from crashscope.analysis.heap.sites import LineKey, Sites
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
# Modules that keep descriptors open to the end on purpose.
_KEPT_BY_PYTHON = re.compile(
    r"\bmultiprocessing[/\\](?:resource_tracker|forkserver|heap|popen_\w+)\.py$"
)
# The constructors of the types whose freed objects CPython keeps on a free list for reuse.
_MAKES_RECYCLED = re.compile(r"Py(Float|List|Dict|Tuple)_(?:New|FromDouble)|(tuple)_alloc")
# The free lists of floats, lists and dicts hold at most this many objects.
_FREE_LIST_LENGTH = 100
_LOSSES = {
    "direct": "lost",
    "indirect": "held only by other lost blocks",
    "mapping": "never unmapped, with no pointer left",
}


def pattern_of(lost: int, live: int, calls: int) -> str:
    """Whether a stack leaks on every call, or only on some.

    The leak scan is conservative, and dead values that look like pointers always hide a few lost
    blocks. So if most of the live blocks are lost, all of them count; and one call in twenty may be
    missing from "every".
    """
    unfreed = max(lost, live) if 2 * lost >= live else lost
    return "constant" if calls - unfreed <= max(1, calls // 20) else "occasional"


def _unsuppressed(leaks: Sequence[Leak], sites: Sites, suppressions: Suppressions) -> list[Leak]:
    """Drops the suppressed leaks, and the indirect leaks that only they point to."""
    known = [leak for leak in leaks if leak.stack.entries]
    covered = {
        id(leak.stack) for leak in known if suppressions.match_stack(sites.frames_of(leak.stack))
    }
    # Suppression passes down chains of holders. It stops at a stack that also has a direct leak,
    # which is a bug of its own.
    direct = {id(leak.stack) for leak in known if leak.kind == "direct"}
    while (
        more := {id(leak.stack) for leak in known if id(leak.holder) in covered} - covered - direct
    ):
        covered |= more
    kept = [leak for leak in leaks if not {id(leak.stack), id(leak.holder)} & covered]
    # Records without a stack sum up the smallest leaks. If all the others are suppressed, these are
    # most likely more of the same.
    return kept if not known or any(leak.stack.entries for leak in kept) else []


def _finding(kind: str, group: list[Leak], at_site: list[Leak], held: int, sites: Sites) -> Finding:
    """`group` is one kind of leak from one place, `at_site` is every kind from there, and `held` is
    the bytes that are lost indirectly through the group.
    """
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
    """Warns that a small leak of Python objects may belong to a larger one of the same type.

    An object from a free list keeps the stack of its memory's first use, so the first objects of a
    leak may be charged to innocent lines.
    """
    leaking: set[str | None] = set()
    for finding in findings:
        kind = _recycled_type(finding) if finding.kind == "leak" else None
        if kind and kind in leaking and finding.blocks <= _FREE_LIST_LENGTH:
            note = f"; CPython reuses {kind}s, so this may be part of the larger leak of them"
            finding = finding._replace(summary=finding.summary + note)
        leaking.add(kind)
        yield finding


def leak_findings(leaks: Sequence[Leak], sites: Sites, suppressions: Suppressions) -> list[Finding]:
    """Direct leaks come first, ordered by their bytes together with those lost through them."""
    by_key: defaultdict[tuple[bool, LineKey], list[Leak]] = defaultdict(list)
    held: Counter[LineKey] = Counter()
    for leak in _unsuppressed(leaks, sites, suppressions):
        by_key[leak.kind == "mapping", sites.leak_key(sites.frames_of(leak.stack))].append(leak)
        if leak.holder.entries:
            held[sites.leak_key(sites.frames_of(leak.holder))] += leak.bytes
    ranked = []
    for (_, key), at_site in by_key.items():
        for order, kind in enumerate(_KINDS):
            if group := [leak for leak in at_site if leak.kind == kind]:
                also = held[key] if kind == "direct" else 0
                finding = _finding(kind, group, at_site, also, sites)
                ranked.append(((order, not finding.allocated, -finding.bytes - also), finding))
    ranked.sort(key=lambda pair: pair[0])
    return list(_with_recycling_noted([finding for _, finding in ranked]))


def _is_a_runtimes_own(descriptor: Descriptor, frames: Frames) -> bool:
    """Whether a library keeps this descriptor to the end on purpose.

    multiprocessing does so with its helpers' pipes and its shared memory. On Windows, threading
    libraries do so with their locks, which are handles there.
    """
    if any(_KEPT_BY_PYTHON.search(frame.file or "") for frame in frames):
        return True
    is_lock = descriptor.type in ("event", "mutex", "semaphore", "handle")
    return is_lock and bool(frames) and frames[0].owner != "program"


def descriptor_findings(
    descriptors: Sequence[Descriptor], sites: Sites, suppressions: Suppressions
) -> list[Finding]:
    groups: defaultdict[tuple[str, LineKey], list[Descriptor]] = defaultdict(list)
    for descriptor in descriptors:
        frames = sites.frames_of(descriptor.stack)
        if not suppressions.match_stack(frames) and not _is_a_runtimes_own(descriptor, frames):
            groups[descriptor.type, sites.leak_key(frames)].append(descriptor)
    findings = []
    for group in sorted(groups.values(), key=len, reverse=True):
        frames = sites.frames_of(group[0].stack)
        noun = "descriptor" if group[0].type in ("other", "") else group[0].type
        numbers = ", ".join(str(each.number) for each in group[:5]) + ", ..." * (len(group) > 5)
        site = describe(sites.site(frames))
        summary = f"{count(len(group), noun)} ({numbers}) left open, from {site}"
        findings.append(Finding("descriptor-leak", 0, len(group), summary, frames))
    return findings
