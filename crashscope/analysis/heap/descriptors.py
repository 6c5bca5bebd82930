"""Descriptors that were left open, grouped by where they come from."""

import re
from collections import defaultdict
from collections.abc import Sequence

from crashscope.analysis.heap.sites import LineKey, Sites
from crashscope.analysis.heap.suppressions import Suppressions
from crashscope.analysis.model import Finding, Frames
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, first_few
from crashscope.dump.heap import Descriptor

# Modules that keep descriptors open to the end on purpose, however many.
_KEPT_BY_PYTHON = re.compile(
    r"\bmultiprocessing[/\\](?:resource_tracker|forkserver|spawn|heap|popen_\w+)\.py$"
)
_MAKES_EVENT_LOOP = re.compile(r"\bnew_event_loop$")
# A library keeps a poller and a few descriptors to wake it, or a small pool of connections. More
# than this from one place is more likely one for each piece of work.
_MOST_A_LIBRARY_KEEPS = 16
# A system tool such as the linker keeps its inputs open to the end. This is half the usual limit.
_MOST_A_TOOL_KEEPS = 512
_NUMBERS_SHOWN = 5


def _is_kept_on_purpose(descriptor: Descriptor, frames: Frames) -> bool:
    """Whether a library keeps this descriptor to the end, and may have any number of them.

    multiprocessing does so with its helpers' pipes and its shared memory. On Windows, threading
    libraries do so with their locks, which are handles there.
    """
    if any(_KEPT_BY_PYTHON.search(frame.file or "") for frame in frames):
        return True
    is_lock = descriptor.type in ("event", "mutex", "semaphore", "handle")
    return is_lock and bool(frames) and frames[0].owner != "program"


def _is_a_runtimes_own(frames: Frames, sites: Sites) -> bool:
    is_event_loops = any(_MAKES_EVENT_LOOP.search(frame.function or "") for frame in frames)
    return is_event_loops or not sites.authorship.is_users(frames)


def descriptor_findings(
    descriptors: Sequence[Descriptor], sites: Sites, suppressions: Suppressions, is_whole_run: bool
) -> list[Finding]:
    """In a leak check of a part of the run, even a library's few descriptors count."""
    groups: defaultdict[tuple[str, LineKey], list[Descriptor]] = defaultdict(list)
    for descriptor in descriptors:
        frames = sites.frames_of(descriptor.stack)
        if not suppressions.match_stack(frames) and not _is_kept_on_purpose(descriptor, frames):
            groups[descriptor.type, sites.leak_key(frames)].append(descriptor)
    findings = []
    most_kept = _MOST_A_TOOL_KEEPS if sites.authorship.is_system_tool else _MOST_A_LIBRARY_KEEPS
    for group in sorted(groups.values(), key=len, reverse=True):
        frames = sites.frames_of(group[0].stack)
        if is_whole_run and len(group) <= most_kept and _is_a_runtimes_own(frames, sites):
            continue
        noun = "descriptor" if group[0].type in ("other", "") else group[0].type
        numbers = first_few((each.number for each in group), _NUMBERS_SHOWN)
        site = describe(sites.site(frames))
        summary = f"{count(len(group), noun)} ({numbers}) left open, from {site}"
        advice = "Close each one once it has been used, also after an error."
        findings.append(Finding("descriptor-leak", 0, len(group), summary, frames, advice=advice))
    return findings
