"""Tells the leaks that the user should fix from what other people's code loses once."""

from collections.abc import Callable, Sequence

from crashscope.analysis.frame import Frames
from crashscope.analysis.heap.authorship import is_loading
from crashscope.analysis.heap.free_lists import may_be_recycled
from crashscope.analysis.heap.leaks import Loss
from crashscope.analysis.heap.repetition import repeats
from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.heap.trend import Rise
from crashscope.analysis.ownership import first_program_frame, is_libffi

# Fewer leaked containers may be a library's one-time tables. A loop of the program leaks more.
_MANY_OBJECTS = 8


def _has_origin(loss: Loss) -> bool:
    """A dump with too many losses leaves out the stacks, or the holders, of the smallest."""
    return bool(loss.finding.allocated) and loss.finding.kind != "indirect-leak"


def _keeps_programs_objects(loss: Loss, sites: Sites) -> bool:
    """Many leaked containers of the program's objects are a bug, whoever made them."""
    kept = (leak for leak in loss.held_leaks if leak.blocks >= _MANY_OBJECTS and not leak.in_import)
    return (
        loss.finding.is_of_objects
        and loss.finding.blocks >= _MANY_OBJECTS
        and any(sites.authorship.is_applications(sites.frames_of(leak.stack)) for leak in kept)
    )


def _is_to_fix(loss: Loss, sites: Sites, rise: Rise | None) -> bool:
    frames, authorship = loss.finding.allocated, sites.authorship
    maker = first_program_frame(frames)
    is_pythons = (not maker or maker.language == "python") and not any(map(is_libffi, frames))
    if _keeps_programs_objects(loss, sites):
        return True
    # If the interpreter made the objects, their stack does not show who leaked them. It was not a
    # line that only filled a free list, nor one with an `import`.
    if is_pythons and (may_be_recycled(loss.finding) or all(x.in_import for x in loss.leaks)):
        return False
    if any(authorship.is_applications(sites.frames_of(leak.stack)) for leak in loss.leaks):
        return True
    # A library's constructors and embedded code run once, however late it is loaded. The dump does
    # not know that, and may have counted their losses as coming after the warm-up.
    is_start = is_loading(frames) or any(map(authorship.is_embedded, frames))
    leaks = [leak._replace(warm=0) for leak in loss.leaks] if is_start else loss.leaks
    return repeats(leaks, rise, authorship.is_system_tool)


def split_by_verdict(
    losses: Sequence[Loss], sites: Sites, rise_from: Callable[[Frames], Rise | None]
) -> tuple[list[Loss], list[Loss]]:
    """The bugs for the user to fix, and the losses that happened once in other people's code.

    `rise_from` gives the rise of a stack's site, if lost memory explains that.
    """
    to_fix: list[Loss] = []
    excused: list[Loss] = []
    for loss in filter(_has_origin, losses):
        is_to_fix = _is_to_fix(loss, sites, rise_from(loss.finding.allocated))
        (to_fix if is_to_fix else excused).append(loss)
    # The losses of unknown origin most likely go with the greater part of the others.
    larger = max(to_fix, excused, key=lambda part: sum(x.finding.bytes_at_stake for x in part))
    larger.extend(loss for loss in losses if not _has_origin(loss))
    return to_fix, excused
