"""The report as a Sentry event, for `sentry-cli send-event`. Nothing here sends anything."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from crashscope.analysis.model import Frame, Frames, Report, Thread
from crashscope.analysis.names import basename
from crashscope.analysis.platforms import platform_of
from crashscope.dump.model import Dump, Module
from crashscope.report.captions import headline
from crashscope.report.facts import utc
from crashscope.report.folding import group_threads
from crashscope.report.redaction import without_home

Object = dict[str, Any]

# Sentry drops an event of more than 1 MiB, and all but 250 frames of a stack. It limits tags too.
# The limits on threads and text keep most events small enough at the first try.
_MAX_BYTES = 900_000
_MAX_FRAMES = 250
_MAX_THREADS = 100
_MAX_TEXT = 512
_MAX_TAG_KEY = 32
_MAX_TAG_VALUE = 200


def render(report: Report) -> str:
    """Halves the threads, and then the frames, until the event is small enough."""
    threads, frames = _MAX_THREADS, _MAX_FRAMES
    while len(text := _text(report, threads, frames)) > _MAX_BYTES and frames > 2:
        threads, frames = (threads // 2, frames) if threads > 1 else (1, frames // 2)
    return text


def _text(report: Report, threads: int, frames: int) -> str:
    return json.dumps(_within_limits(_event(report, threads, frames)), separators=(",", ":")) + "\n"


def _within_limits(value: Any) -> Any:
    """Drops unknown values and cuts long ones.

    It also replaces the lone surrogates of undecodable paths, which Sentry's parser refuses.
    """
    if isinstance(value, str):
        return without_home(value)[:_MAX_TEXT].encode(errors="replace").decode()
    if isinstance(value, list):
        return [_within_limits(item) for item in value[:1000]]
    if isinstance(value, dict):
        items = (
            (_within_limits(key), _within_limits(item)) for key, item in list(value.items())[:1000]
        )
        return {key: item for key, item in items if item not in (None, "", [], {})}
    return value


def _event(report: Report, max_threads: int, max_frames: int) -> Object:
    dump, notes = report.dump, report.dump.annotations
    threads = [group[0] for group in group_threads(report.threads)][:max_threads]
    exception = _exception(report, max_frames)
    return {
        # Made from the dump, so that Sentry counts a dump once however often it is sent.
        "event_id": hashlib.sha256(dump.text.encode()).hexdigest()[:32],
        "timestamp": dump.process.time and utc(dump.process.time),
        "platform": "native",
        "level": "fatal" if dump.kind == "crash" else "error" if exception else "info",
        "message": None if exception else headline(report),
        "release": notes.get("release") or notes.get("version"),
        "environment": notes.get("environment"),
        "fingerprint": [report.signature],
        "sdk": {"name": "crashscope", "version": dump.system.get("crashscope", "unknown")},
        "exception": {"values": [exception] if exception else []},
        "threads": {"values": [_thread(thread, exception, max_frames) for thread in threads]},
        "debug_meta": {"images": [_image(m, dump) for m in dump.modules if m.build_id]},
        "contexts": _contexts(report),
        "tags": _tags(report),
        "modules": {each.name: each.version for each in dump.distributions},
        "extra": {"complete": report.complete, "notes": list(report.notes), **notes},
    }


def _exception(report: Report, max_frames: int) -> Object | None:
    dump, signal = report.dump, report.dump.signal
    mechanism: Object = {"type": "signalhandler" if signal else "crashscope", "handled": not signal}
    if signal and not signal.exception:
        numbers = {"number": signal.number, "code": signal.code}
        mechanism["meta"] = {"signal": {"name": signal.name, **numbers}}
    if diagnosis := report.diagnosis:
        thread = report.threads[0] if report.threads else None
        stacktrace = _stacktrace(thread.frames if thread else (), max_frames)
        if stacktrace and thread and thread.crashed:
            known = {name: word for name, word in dump.registers.items() if isinstance(word, int)}
            stacktrace["registers"] = {name: hex(word) for name, word in known.items()}
        return {
            "type": signal.title if signal else diagnosis.cause,
            "value": diagnosis.summary,
            "mechanism": mechanism,
            "thread_id": thread and thread.id,
            "stacktrace": stacktrace,
        }
    if report.findings:
        worst = report.findings[0]
        return {
            "type": worst.kind,
            "value": worst.summary,
            "mechanism": mechanism,
            "stacktrace": _stacktrace(worst.misused or worst.allocated, max_frames),
        }
    return None


def _thread(thread: Thread, exception: Object | None, max_frames: int) -> Object:
    in_exception = exception is not None and exception.get("thread_id") == thread.id
    return {
        "id": thread.id,
        "name": thread.name,
        "crashed": thread.crashed,
        "current": in_exception,
        "stacktrace": None if in_exception else _stacktrace(thread.frames, max_frames),
    }


def _stacktrace(frames: Frames, limit: int) -> Object | None:
    entries = list(_frames(frames))
    if len(entries) > limit:
        entries = entries[: limit // 2] + entries[-(limit // 2) :]
    return {"frames": entries[::-1]} if entries else None


def _frames(frames: Frames) -> Iterator[Object]:
    has_inlined = False
    for frame in frames:
        # Sentry expands each address to the frames inlined there, which would show ours twice.
        address = None if frame.inlined or has_inlined else frame.address
        has_inlined = frame.inlined
        yield {
            "platform": frame.language,
            "function": frame.function,
            "filename": frame.file and basename(frame.file),
            "abs_path": frame.file,
            "lineno": frame.line,
            "colno": frame.column,
            "package": frame.module,
            "instruction_addr": None if address is None else hex(address),
            "in_app": frame.owner == "program",
            **_source(frame),
        }


def _source(frame: Frame) -> Object:
    at = frame.line or 0
    return {
        "pre_context": [line.text for line in frame.source if line.number < at],
        "context_line": next((line.text for line in frame.source if line.number == at), None),
        "post_context": [line.text for line in frame.source if line.number > at],
    }


def _image(module: Module, dump: Dump) -> Object:
    identity = bytes.fromhex(module.build_id or "")
    # Sentry reads the first 16 bytes as a GUID, whose first three fields are little-endian.
    debug_id = str(uuid.UUID(bytes_le=identity[:16].ljust(16, b"\0")))
    is_pe = platform_of(dump.process).binary_format == "pe"
    if is_pe:  # this build ID is the PDB's GUID as printed, followed by its age unless that is 1
        age = int.from_bytes(identity[16:20], "big") or 1
        debug_id = f"{uuid.UUID(identity[:16].ljust(16, bytes(1)).hex())}-{age:x}"
    return {
        # sentry-cli refuses the newer spelling ("elf", "code_file", "debug_id"); Sentry reads both.
        "type": "symbolic",
        "name": module.path,
        "code_id": None if is_pe else module.build_id,
        "id": debug_id,
        "debug_file": (module.pdb or basename(module.path)) if is_pe else None,
        "image_addr": hex(module.start),
        "image_size": module.end - module.start,
        "image_vmaddr": hex((module.start - module.bias) % 2**64),
        "arch": {"aarch64": "arm64", "i386": "x86"}.get(dump.process.arch, dump.process.arch),
    }


def _contexts(report: Report) -> Object:
    dump, diagnosis = report.dump, report.diagnosis
    return {
        "os": {"name": dump.process.os.capitalize(), "kernel_version": dump.system.get("kernel")},
        "device": {"arch": dump.process.arch, "cpu_description": dump.system.get("cpu")},
        "runtime": dump.python and {"name": "CPython", "version": dump.python.version},
        "app": {"app_name": basename(dump.process.program)},
        "diagnosis": diagnosis
        and {
            "certainty": diagnosis.certainty,
            "evidence": list(diagnosis.evidence),
            "advice": list(diagnosis.advice),
        },
    }


def _tags(report: Report) -> Mapping[str, str | None]:
    """Annotations that fit Sentry's rules for tags. All of them are also in `extra`."""
    fitting = {
        key: value
        for key, value in report.dump.annotations.items()
        if 0 < len(key) <= _MAX_TAG_KEY
        and all(letter.isascii() and (letter.isalnum() or letter in "_.:-") for letter in key)
        and len(value) <= _MAX_TAG_VALUE
        and value.isprintable()
        and key not in ("release", "environment")
    }
    return {
        **fitting,
        "cause": report.diagnosis and report.diagnosis.cause,
        "distribution": report.dump.system.get("distribution"),
        "libc": report.dump.system.get("libc"),
    }
