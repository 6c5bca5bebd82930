"""Groups the lost blocks and mappings into bugs, and describes each.

Records that share a stack of the dump share one `Stack` object, so stacks are compared by `id`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crashscope.analysis.frame import Frame
from crashscope.analysis.heap.free_lists import FREE_LIST_LENGTHS, may_be_recycled, recycled_type
from crashscope.analysis.heap.sites import LineKey, Sites, line_key
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.model import Finding, FindingKind
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, size
from crashscope.dump.heap import Leak
from crashscope.dump.model import Stack

_KINDS: dict[str, FindingKind] = {
    "direct": "leak",
    "indirect": "indirect-leak",
    "mapping": "mapping-leak",
}
_LOSSES = {
    "direct": "lost",
    "indirect": "held only by other lost blocks",
    "mapping": "never unmapped, with no pointer left",
}


def _pattern(lost: int, live: int, calls: int) -> str:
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


class Loss(NamedTuple):
    """One bug: the leaks from one place, and those that hang from them."""

    finding: Finding
    leaks: list[Leak]
    held: Finding | None
    held_leaks: Sequence[Leak] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.finding, self.held) if self.held else (self.finding,)


def _advice(kind: str, pattern: str, are_objects: bool) -> str | None:
    if kind == "indirect":
        return None
    if are_objects:
        return "Look for a missing `Py_DECREF` in the native code that makes or is given them."
    if pattern == "occasional":
        return "Look for an early return, or a path for errors, that skips the release."
    verb = "Unmap" if kind == "mapping" else "Free"
    return f"{verb} it before its last pointer is overwritten or goes out of scope."


def _finding(group: list[Leak], everything: Sequence[Leak], sites: Sites) -> Finding:
    """Describes a `group` of one kind. Its stacks may have lost more in other ways."""
    kind = group[0].kind
    total, blocks = sum(leak.bytes for leak in group), sum(leak.blocks for leak in group)
    frames = sites.frames_of(max(group, key=lambda leak: leak.bytes).stack)
    amount = f"{size(total)} in {count(blocks, 'mapping' if kind == 'mapping' else 'block')}"
    if not frames:
        summary = f"{amount} {_LOSSES[kind]}, from more stacks than the dump has room for"
        return Finding(_KINDS[kind], total, blocks, summary)
    stacks = {id(leak.stack): leak for leak in group}
    calls = sum(leak.calls for leak in stacks.values())
    lost = sum(leak.blocks for leak in everything if id(leak.stack) in stacks)
    live = sum(leak.live for leak in stacks.values())
    pattern = "one-time" if blocks == 1 else _pattern(lost, live, calls)
    how_often = {
        "one-time": "once",
        "constant": "on every call",
        "occasional": f"on {lost:,} of {count(calls, 'call')}",
    }[pattern]
    summary = f"{amount} {_LOSSES[kind]}, from {describe(sites.site(frames))}, {how_often}"
    are_objects = any(leak.are_objects for leak in group)
    return Finding(
        *(_KINDS[kind], total, blocks, summary, frames),
        pattern=pattern,
        is_of_objects=are_objects,
        advice=_advice(kind, pattern, are_objects),
    )


def _loss(leaks: list[Leak], held: list[Leak], sites: Sites) -> Loss:
    finding = _finding(leaks, leaks + held, sites)
    if not held:
        return Loss(finding._replace(is_consequence=finding.kind == "indirect-leak"), leaks, None)
    indirect = _finding(held, leaks + held, sites)._replace(is_consequence=True)
    more = (
        f"; {size(indirect.bytes)} more is lost through {'it' if finding.blocks == 1 else 'them'}"
    )
    finding = finding._replace(indirect_bytes=indirect.bytes)
    loss = Loss(finding, leaks, indirect, held)
    if (contents := _contents(loss, sites)) and contents != sites.site(finding.allocated):
        more += f", most of it from {describe(contents)}"
    return loss._replace(finding=finding._replace(summary=finding.summary + more))


def _contents(loss: Loss, sites: Sites) -> Frame | None:
    """The line that made most of what leaked Python containers keep, if that outweighs them.

    CPython reuses lists, dicts and tuples, which keep the stack of their first use. So this line
    may tell more than their own.
    """
    held = loss.held
    if not (loss.finding.is_of_objects and held and held.allocated):
        return None
    largest = max(leak.bytes for leak in loss.held_leaks)
    return sites.site(held.allocated) if largest > max(loss.finding.bytes, held.bytes / 2) else None


def _with_recycled_joined(losses: list[Loss], sites: Sites) -> list[Loss]:
    """Joins a small leak of containers to a larger one whose contents come from the same line.

    The few are most likely its first containers, which came from a free list with old stacks.
    """
    joined: dict[object, Loss] = {}
    for loss in losses:
        key: object = line_key(_contents(loss, sites)) or id(loss)
        if key not in joined:
            joined[key] = loss
        elif loss.finding.blocks > FREE_LIST_LENGTHS["list"]:
            joined[id(loss)] = loss
        else:
            first = joined[key]
            held = [*first.held_leaks, *loss.held_leaks]
            joined[key] = _loss(first.leaks + loss.leaks, held, sites)
    return list(joined.values())


def _origins(leaks: Sequence[Leak]) -> Iterator[Stack]:
    """For each leak, the stack of the direct one that it hangs from, or else its own.

    The scan may find only later that a holder is itself held, so holders form chains.
    """
    direct = {id(leak.stack) for leak in leaks if leak.kind == "direct"}
    holders = {
        id(leak.stack): leak.holder
        for leak in reversed(leaks)  # so that the largest wins
        if leak.holder.entries and leak.holder is not leak.stack
    }
    for leak in leaks:
        origin, seen = leak.holder if leak.holder.entries else leak.stack, set()
        while leak.kind == "indirect" and id(origin) in holders and id(origin) not in direct:
            if id(origin) in seen:
                break
            seen.add(id(origin))
            origin = holders[id(origin)]
        yield origin


def find_losses(leaks: Sequence[Leak], sites: Sites, suppressions: Suppressions) -> list[Loss]:
    """The bugs, with the most memory at stake first."""
    groups: defaultdict[tuple[str, LineKey], list[Leak]] = defaultdict(list)
    kept = _unsuppressed(leaks, sites, suppressions)
    for leak, origin in zip(kept, _origins(kept), strict=True):
        groups[leak.kind, sites.leak_key(sites.frames_of(origin))].append(leak)
    losses = [
        _loss(group, groups.get(("indirect", key), []) if kind == "direct" else [], sites)
        for (kind, key), group in groups.items()
        if kind != "indirect" or ("direct", key) not in groups
    ]
    losses.sort(key=lambda loss: -loss.finding.bytes_at_stake)
    return list(_with_recycling_noted(_with_recycled_joined(losses, sites)))


def _with_recycling_noted(losses: list[Loss]) -> Iterator[Loss]:
    """Warns that a small leak of Python objects may belong to a larger one of the same type."""
    leaking: set[str | None] = set()
    for loss in losses:
        kind = recycled_type(loss.finding)
        if kind in leaking and may_be_recycled(loss.finding):
            note = f"; CPython reuses {kind}s, so this may be part of the larger leak of them"
            loss = loss._replace(finding=loss.finding._replace(summary=loss.finding.summary + note))
        leaking.add(kind)
        yield loss
