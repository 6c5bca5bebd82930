"""Explains the snapshot of a process that was about to run out of memory, or was killed."""

from collections.abc import Iterator
from datetime import datetime, timezone

from crashscope.analysis.model import Certainty, Diagnosis, Frame, Heap
from crashscope.analysis.names import describe
from crashscope.analysis.wording import duration, rate, size
from crashscope.dump.heap import Kill, Pressure
from crashscope.dump.model import Dump

_LIMITS = {
    "cgroup": "its cgroup's limit of {}",
    "machine": "the machine's {}",
    "setting": "a limit of {}",
}
_RAISE_IT = {"machine": "give the machine more memory"}

# A line with less of the process's memory than this would be a scapegoat.
_LEAST_SHARE_TO_BLAME = 0.2
# Below this share of the limit, the others in the cgroup or on the machine deserve no mention.
_LEAST_SHARE_OF_OTHERS = 0.1
# A slower rise, in bytes a second, is drift, and did not bring the process to its limit.
_LEAST_RATE = 64 << 10


def _ending(kill: Kill | None) -> str:
    if not kill:
        return (
            "The kill is not confirmed: this dump was written beforehand. If the process is gone, "
            "look for the exit status 137, `OOMKilled`, or a line in `dmesg`."
        )
    when = f"The process was gone {duration(kill.later_ms)} later"
    if kill.by_kernel:
        return f"{when}, and the kernel has counted a kill for memory."
    return (
        f"{when}, as after SIGKILL. The kernel counted no kill for memory meanwhile, so the sender "
        "may be a supervisor."
    )


def _summary(pressure: Pressure) -> str:
    limit = _LIMITS[pressure.source].format(size(pressure.limit))
    # A large block counts against the limit only as it is filled, so the use may still look low.
    if pressure.untouched > pressure.used / 10:
        trend = f", and {size(pressure.untouched)} more just allocated"
    elif pressure.bytes_per_second >= _LEAST_RATE:
        trend = f", rising {rate(pressure.bytes_per_second)}"
    else:
        trend = ""
    return f"Out of memory: {size(pressure.used)} in use of {limit}{trend}"


def _age(dump: Dump) -> Iterator[str]:
    process = dump.process
    try:
        clock = datetime.fromtimestamp(process.time or 0, timezone.utc)
    except (OverflowError, OSError, ValueError):
        return
    yield f"Last seen at {clock:%Y-%m-%d %H:%M:%S} UTC, after {duration(process.uptime_ms or 0)}."


def diagnose(
    dump: Dump, pressure: Pressure, kill: Kill | None, heap: Heap, running: Frame | None
) -> tuple[Diagnosis, Frame | None]:
    """Also gives the line to blame, if one stands out. `running` is the line that was running."""
    own = heap.resident_bytes + pressure.untouched
    others = pressure.used - heap.resident_bytes
    on_lines = heap.live_bytes + heap.mapped_bytes
    outside = own - on_lines
    top = heap.sites[0] if heap.sites else None
    raise_it = _RAISE_IT.get(pressure.source, "raise the limit")
    about = "about " * heap.estimated
    evidence, blamed = [], None
    advice = f"No single line stands out. Make the job smaller, or {raise_it}."

    # Nor is a line blamed if over twice as much is out of our sight, where the true cause may be.
    if top and top.bytes >= max(own * _LEAST_SHARE_TO_BLAME, outside / 2):
        blamed, place = top.frame, "line" if top.frame.line else "function"
        evidence.append(
            f"That {place} filled about {size(top.bytes)} of the memory of {top.mapped_by}."
            if top.mapping_library
            else f"That {place} allocated {about}{size(top.bytes)} that is still live."
        )
        advice = f"Keep less of what {describe(top.frame)} allocates, or {raise_it}."
    elif outside > on_lines and own > others:
        owners = " or ".join(heap.likely_allocators)
        where = (
            f"most likely in the allocator of {owners}"
            if owners
            else "in an allocator of a library's own, in files, or free and not given back"
        )
        evidence.append(f"Most of the memory is outside the heap: {where}.")
        if running:
            evidence.append(f"The line that was running is {describe(running)}.")
        advice = f"Work on less data at a time, or {raise_it}."
    if others >= pressure.limit * _LEAST_SHARE_OF_OTHERS:
        evidence.append(
            f"This process had {size(heap.resident_bytes)}. The other {size(others)} was in other "
            "processes or in shared memory."
        )
    if others > own:
        advice = f"Run fewer processes at once, and look at their dumps too; or {raise_it}."
    evidence += [*_age(dump), _ending(kill)]
    certainty: Certainty = "certain" if kill and kill.by_kernel else "likely"
    summary = _summary(pressure)
    return Diagnosis("out-of-memory", summary, tuple(evidence), certainty, (advice,)), blamed


def diagnose_kill(dump: Dump, kill: Kill) -> Diagnosis:
    """For a process that was not near a limit when it was last seen."""
    advice = (
        "Its memory may have risen faster than we could see, or others used up a shared limit."
        if kill.by_kernel
        else "Look for a supervisor whose timeout ran out, or a `kill -9`."
    )
    return Diagnosis(
        "killed", "Killed by SIGKILL", (*_age(dump), _ending(kill)), "certain", (advice,)
    )
