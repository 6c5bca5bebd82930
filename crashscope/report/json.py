"""The report for scripts.

Users depend on these field names, so each is spelt out here and none comes from the model: a
field of the model can be renamed or added without a change to the output. report.schema.json,
beside this file, describes the result and must change with it.
"""

import functools
import json
from collections.abc import Iterator
from typing import Any

from crashscope.analysis.heap_model import Account, Holder, Peak
from crashscope.analysis.model import (
    Allocation,
    Blame,
    Diagnosis,
    Finding,
    Frame,
    Heap,
    HeapSite,
    Report,
    Task,
    Thread,
)
from crashscope.dump.model import Dump, Module, Process, Python, Signal, Word

# A JSON object. Frames stay `Frame` values in it until they are written, because stacks share
# most of their frames and each is then encoded only once.
Object = dict[str, Any]


def render(report: Report) -> str:
    return "".join(pieces(report))


def pieces(report: Report, *, one_line: bool = False) -> Iterator[str]:
    """Yields the text piece by piece, since with many threads it may be too large to hold."""
    yield from _encode(_report(report), "" if one_line else "\n")
    yield "\n"


def _encode(value: Any, margin: str) -> Iterator[str]:
    """Indents as `json.dumps` does, except that each frame stands on one line."""
    if isinstance(value, Frame):
        yield _encode_frame(value)
    elif not value or type(value) not in (tuple, list, dict):
        yield json.dumps(value)
    else:
        is_object = isinstance(value, dict)
        inner, before = margin and margin + "  ", "{" if is_object else "["
        for item in value:
            yield f"{before}{inner}{json.dumps(item)}: " if is_object else before + inner
            yield from _encode(value[item] if is_object else item, inner)
            before = ","
        yield margin + ("}" if is_object else "]")


def _hexadecimal(word: Word | None) -> str | None:
    """Addresses are written as text, because many readers of JSON round numbers above 2**53."""
    return hex(word) if isinstance(word, int) else word


def _report(report: Report) -> Object:
    return {
        "complete": report.complete,
        "signature": report.signature,
        "diagnosis": report.diagnosis and _diagnosis(report.diagnosis),
        "threads": [_thread(thread) for thread in report.threads],
        "tasks": [_task(task) for task in report.tasks],
        "allocations": [_allocation(allocation) for allocation in report.allocations],
        "findings": [_finding(finding) for finding in report.findings],
        "one_time_losses": [_finding(loss) for loss in report.one_time_losses],
        "suppressed": [_finding(finding) for finding in report.suppressed],
        "heap": report.heap and _heap(report.heap),
        "unchecked": report.unchecked,
        "notes": report.notes,
        "blame": report.blame and _blame(report.blame),
        **_dump(report.dump),
    }


def _diagnosis(diagnosis: Diagnosis) -> Object:
    return {
        "cause": diagnosis.cause,
        "summary": diagnosis.summary,
        "evidence": diagnosis.evidence,
        "certainty": diagnosis.certainty,
        "advice": diagnosis.advice,
    }


def _blame(blame: Blame) -> Object:
    return {
        "frame": blame.frame,
        "distribution": blame.distribution,
        "version": blame.version,
    }


def _thread(thread: Thread) -> Object:
    return {
        "id": thread.id,
        "name": thread.name,
        "crashed": thread.crashed,
        "frames": thread.frames,
        "end": thread.end,
        "gil": thread.gil,
        "state": thread.state,
        "syscall": thread.syscall,
        "waits_for": thread.waits_for,
        "wait": thread.wait and thread.wait.kind,
    }


def _task(task: Task) -> Object:
    return {
        "id": task.id,
        "name": task.name,
        "kind": task.kind,
        "frames": task.frames,
        "count": task.total,
        "awaits": task.awaits,
        "waits_for": task.waits_for,
        "overdue": task.is_overdue,
    }


def _allocation(allocation: Allocation) -> Object:
    return {
        "operation": allocation.operation,
        "address": _hexadecimal(allocation.address),
        "size": allocation.size,
        "thread": allocation.thread,
        "frames": allocation.frames,
    }


def _finding(finding: Finding) -> Object:
    return {
        "kind": finding.kind,
        "bytes": finding.bytes,
        "blocks": finding.blocks,
        "summary": finding.summary,
        "allocated": finding.allocated,
        "freed": finding.freed,
        "misused": finding.misused,
        "pattern": finding.pattern,
        "fatal": finding.fatal,
        "indirect_bytes": finding.indirect_bytes,
        "is_consequence": finding.is_consequence,
        "advice": finding.advice,
        **_holder(finding.holder),
    }


def _holder(holder: Holder | None) -> Object:
    return {
        "held_by": holder and holder.path,
        "held_extent": holder and holder.extent,
        "object_types": holder.types if holder else (),
    }


def _heap(heap: Heap) -> Object:
    return {
        "live_bytes": heap.live_bytes,
        "live_blocks": heap.live_blocks,
        "resident_bytes": heap.resident_bytes,
        "estimated": heap.estimated,
        "account": heap.account and _account(heap.account),
        "likely_allocators": heap.likely_allocators,
        "peak": heap.peak and _peak(heap.peak),
        "sample_times_ms": heap.sample_times_ms,
        "resident_history": heap.resident_history,
        "limit_bytes": heap.limit_bytes,
        "sites": [_site(site) for site in heap.sites],
        "stacks": [
            {"frames": stack.frames, "bytes": stack.bytes, "blocks": stack.blocks}
            for stack in heap.stacks
        ],
    }


def _account(account: Account) -> Object:
    return {
        "heap": account.heap,
        "other_allocators": account.other_allocators,
        "mappings": account.mappings,
        "inherited": account.inherited,
        "free": account.free,
        "files": account.files,
        "globals": account.globals,
        "stacks": account.stacks,
        "crashscope": account.crashscope,
        "unexplained": account.unexplained,
    }


def _peak(peak: Peak) -> Object:
    sites = [{"frame": site.frame, "bytes": site.bytes} for site in peak.sites]
    return {"bytes": peak.bytes, "time_ms": peak.time_ms, "sites": sites}


def _site(site: HeapSite) -> Object:
    return {
        "frame": site.frame,
        "bytes": site.bytes,
        "blocks": site.blocks,
        "share": site.share,
        "growing": site.growing,
        "history": site.history,
        "bytes_per_second": site.bytes_per_second,
        "allocations": site.allocations,
        "mapped_bytes": site.mapped_bytes,
        "mapped_by": site.mapped_by,
        **_holder(site.holder),
    }


@functools.lru_cache(maxsize=4096)
def _encode_frame(frame: Frame) -> str:
    return json.dumps(
        {
            "language": frame.language,
            "function": frame.function,
            "file": frame.file,
            "line": frame.line,
            "module": frame.module,
            "inlined": frame.inlined,
            "column": frame.column,
            "address": _hexadecimal(frame.address),
            "offset": _hexadecimal(frame.offset),
            "found_by": frame.found_by,
            "name_origin": frame.name_origin,
            "owner": frame.owner,
            "source": [{"number": line.number, "text": line.text} for line in frame.source],
            "cycle": frame.cycle and {"length": frame.cycle.length, "times": frame.cycle.times},
            "omitted_after": frame.omitted_after,
        }
    )


def _dump(dump: Dump) -> Object:
    exception = dump.exception
    return {
        "kind": dump.kind,
        "process": _process(dump.process),
        "signal": dump.signal and _signal(dump.signal),
        "exception": exception and {"type": exception.type, "what": exception.what},
        "abort_message": dump.abort_message,
        "python": dump.python and _python(dump.python),
        "system": dict(dump.system),
        "annotations": dict(dump.annotations),
        "distributions": [
            {"name": each.name, "version": each.version, "folder": each.folder}
            for each in dump.distributions
        ],
        "modules": [_module(module) for module in dump.modules],
        "other_modules": dump.other_modules,
        "registers": {name: _hexadecimal(word) for name, word in dump.registers.items()},
    }


def _process(process: Process) -> Object:
    return {
        "pid": process.pid,
        "time": process.time,
        "uptime_ms": process.uptime_ms,
        "os": process.os,
        "arch": process.arch,
        "program": process.program,
        "folder": process.folder,
        "heap": process.heap,
        "interposed": process.interposed,
    }


def _signal(signal: Signal) -> Object:
    return {
        "name": signal.name,
        "number": signal.number,
        "code": signal.code,
        "address": _hexadecimal(signal.address),
        "access": signal.access,
        "sender": signal.sender,
        "sender_name": signal.sender_name,
        "exception": signal.exception,
    }


def _python(python: Python) -> Object:
    return {
        "version": python.version,
        "free_threaded": python.free_threaded,
        "frames_known": python.frames_known,
        "finalizing": python.finalizing,
    }


def _module(module: Module) -> Object:
    return {
        "path": module.path,
        "start": _hexadecimal(module.start),
        "end": _hexadecimal(module.end),
        "bias": _hexadecimal(module.bias),
        "build_id": module.build_id,
        "code_hash": module.code_hash,
        "unloaded": module.unloaded,
        "pdb": module.pdb,
    }
