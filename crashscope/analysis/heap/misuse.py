"""Describes the bad frees, accesses and arguments that the heap monitor caught."""

from collections.abc import Sequence

from crashscope.analysis.heap.sites import LineKey, line_key
from crashscope.analysis.model import Cause, Diagnosis, Finding, FindingKind, Frames, FramesOf
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import first_program_frame, first_python_frame
from crashscope.analysis.wording import count, size
from crashscope.dump.heap import MISUSE_KINDS, Misuse
from crashscope.dump.model import Dump

_ALLOCATORS = {"malloc": "`malloc`", "new": "`new`", "new[]": "`new[]`"}
_RELEASERS = {"malloc": "`free`", "new": "`delete`", "new[]": "`delete[]`"}
_PYTHON = "Python's allocator"
_CAUSES: dict[FindingKind, Cause] = {
    "double-free": "double-free",
    "invalid-free": "invalid-free",
    "use-after-free": "use-after-free",
    "overflow": "heap-corruption",
    "underflow": "heap-corruption",
    "mismatched-free": "invalid-free",
    "uninitialised": "wild-pointer",
}
_ADVICE = {
    "double-free": "Decide which of the two releases owns the block, and remove the other.",
    "invalid-free": "Free only the very pointer that the allocator returned.",
    "mismatched-free": "Release the block with the counterpart of what allocated it.",
    "uninitialised": "Set every member after the allocation, or allocate with `calloc`.",
    "overlap": "Use `memmove`, or copy to another buffer.",
    "absurd-size": "Look for a subtraction that goes below zero, or a length of -1 from an error.",
    "overflow": "Compare the size that was allocated with the index or length that is used.",
    "underflow": "Look for an index below zero, or a pointer that is moved back too far.",
    "use-after-free": "Keep the block alive for as long as it is used, or drop the stale pointer.",
}
_STALE_OBJECT = (
    "Keep a Python reference for as long as native code uses the object, or look for an extension "
    "that releases or returns a reference which it has only borrowed."
)


def _bad_access(misuse: Misuse, block: str, access: str) -> str:
    if misuse.kind == "use-after-free":
        return f"{access} at offset {misuse.offset:,} of {block} that had been freed"
    if misuse.kind == "underflow":
        return f"{access} {count(-misuse.offset, 'byte')} before the start of {block}"
    beyond = misuse.offset - (misuse.size or 0)
    where = f"{count(beyond, 'byte')} past the end" if beyond else "just past the end"
    return f"{access} {where} of {block}"


def _wrong_delete(misuse: Misuse, block: str, releaser: str) -> str:
    if misuse.access == "alignment":
        return f"{block} was given to {releaser} with another alignment than it was allocated with"
    hint = ", as through a base class without a virtual destructor"
    is_base = misuse.family == "new" and misuse.given_size < (misuse.size or 0)
    return f"{block} was given to {releaser} as one of {size(misuse.given_size)}{hint * is_base}"


def _uninitialised(misuse: Misuse, function: str) -> str:
    block = "a block" if misuse.size is None else f"a block of {size(misuse.size)}"
    if misuse.access == "pointer":
        return f"an uninitialised pointer was read from {block}, and used"
    where = "" if misuse.size is None else f", at offset {misuse.offset:,}"
    return f"{function} was given uninitialised bytes from {block}{where}"


def _summary(misuse: Misuse, dump: Dump) -> str:
    block = f"a block of {size(misuse.size or 0)}"
    releaser = _RELEASERS.get(misuse.released_by, _PYTHON)
    function = f"`{misuse.function.removeprefix('__').removesuffix('_chk')}`"
    if misuse.kind == "uninitialised":
        return _uninitialised(misuse, function)
    if misuse.kind == "overlap":
        return f"the source and the destination of {function} overlap, which only `memmove` allows"
    if misuse.kind == "absurd-size":
        return "an allocation asked for over half the address space, as a negative size does"
    if misuse.access in ("size", "alignment"):
        return _wrong_delete(misuse, block, releaser)
    if misuse.kind == "double-free":
        return f"{block} was freed twice"
    if misuse.kind == "mismatched-free":
        return f"{block} from {_ALLOCATORS.get(misuse.family, _PYTHON)} was given to {releaser}"
    if misuse.kind == "invalid-free":
        if misuse.size is None:
            return f"{releaser} was given an address that is no live block"
        where = "before" if misuse.offset < 0 else "into"
        distance = f"{count(abs(misuse.offset), 'byte')} {where}"
        at = "at the end of" if misuse.offset == misuse.size else distance
        return f"{releaser} was given an address {at} {block}"
    if misuse.size is None:
        return f"{releaser} was given a pointer that had been read from a freed block"
    if misuse.access == "pointer":
        return f"a pointer was read from {block} that had been freed"
    if misuse.function:
        return f"{_bad_access(misuse, block, misuse.access or 'access')}, by {function}"
    if not misuse.by_fault:
        return _bad_access(misuse, block, misuse.access or "write")
    return _bad_access(misuse, block, (dump.signal and dump.signal.access) or "access")


def _advice(kind: FindingKind, freed: Frames) -> str | None:
    by_python = kind == "use-after-free" and freed and freed[0].owner == "interpreter"
    return _STALE_OBJECT if by_python else _ADVICE.get(kind)


def misuse_findings(records: Sequence[Misuse], dump: Dump, frames_of: FramesOf) -> list[Finding]:
    """Records of one kind with the same places make one finding. A fatal one comes first."""
    crashed = next((thread.stack for thread in dump.threads if thread.crashed), None)
    found: dict[LineKey, Finding] = {}
    for misuse in sorted(
        records, key=lambda m: (not m.fatal, MISUSE_KINDS.index(m.kind), -m.times)
    ):
        misused = frames_of(crashed if misuse.by_fault and crashed else misuse.misused)
        allocated, freed = frames_of(misuse.allocated), frames_of(misuse.freed)
        key = misuse.kind, *(line_key(first_program_frame(each)) for each in (misused, allocated))
        finding = found.get(key) or Finding(
            *(misuse.kind, 0, 0, _summary(misuse, dump)),
            *(allocated, freed, misused),
            fatal=misuse.fatal,
            advice=_advice(misuse.kind, freed),
        )
        found[key] = finding._replace(
            bytes=finding.bytes + misuse.bytes, blocks=finding.blocks + misuse.times
        )
    return [
        f._replace(summary=f"{f.summary} ({f.blocks:,} times)") if f.blocks > 1 else f
        for f in found.values()
    ]


def _where(frames: Frames) -> str | None:
    first = first_program_frame(frames) or next(iter(frames), None)
    python = first_python_frame(frames)
    if first and python and line_key(python) != line_key(first):
        return f"{describe(first)}, called from {describe(python)}"
    return first and describe(first)


def diagnosis(finding: Finding) -> Diagnosis:
    events = {"allocated": finding.allocated, "freed": finding.freed}
    evidence = [f"The block was {event} in {_where(at)}." for event, at in events.items() if at]
    if not finding.misused:
        evidence.append(
            "The write came earlier, and was found by the mark that it left: "
            "the crashed thread only happened to look."
        )
    cause = _CAUSES.get(finding.kind, "abort")
    advice = (finding.advice,) if finding.advice else ()
    return Diagnosis(cause, finding.summary, tuple(evidence), "certain", advice)
