"""The heap as a pprof profile: a compressed protocol buffer, by pprof's `profile.proto`.

No address goes into it, so that the profiles of two runs name the same places and can be compared.
"""

import gzip
import itertools
from collections.abc import Iterable, Iterator

from crashscope.analysis.heap.sites import is_wrapper
from crashscope.analysis.model import Frame, Heap, Report
from crashscope.analysis.names import basename, label, location
from crashscope.analysis.ownership import is_binding_code, is_program_code
from crashscope.errors import CrashscopeError
from crashscope.report import breakdown, heap_text
from crashscope.report.breakdown import Step
from crashscope.report.redaction import shareable

# Every profile has them all, since pprof compares only profiles that have the same.
_SAMPLE_TYPES = (
    ("alloc_objects", "count"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
    ("peak_space", "bytes"),
)
_DEFAULT_TYPE = "inuse_space"
_LARGEST_NUMBER = 2**63 - 1
_MAPPING_ID = 1


def _varint(number: int) -> bytes:
    number = min(number, _LARGEST_NUMBER)
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _field(number: int, value: int | bytes) -> bytes:
    """Bytes are a string, a message or packed numbers, which all go with their length."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _message(fields: dict[int, int | bytes]) -> bytes:
    return b"".join(itertools.starmap(_field, fields.items()))


def _packed(numbers: Iterable[int]) -> bytes:
    return b"".join(map(_varint, numbers))


def _function(step: Step) -> tuple[str, str]:
    """Its name and file. pprof joins functions by name, and Python's do not show their module."""
    if isinstance(step, str):
        return f"[{step}]", ""
    where = f" ({location(step._replace(line=None))})" if step.language == "python" else ""
    return label(step) + where, step.file or step.module or ""


def _only_serves_callers(step: Step) -> bool:
    if isinstance(step, str) or step.language == "python":
        return False
    return not is_program_code(step) or is_binding_code(step) or is_wrapper(step)


def _innermost_first(path: tuple[Step, ...]) -> list[Step]:
    """pprof ranks by the innermost frame, which should be the program's and not `malloc`."""
    return list(itertools.dropwhile(_only_serves_callers, reversed(path))) or [*reversed(path)]


class _Profile:
    """Numbers the strings, functions and locations as the samples come."""

    def __init__(self) -> None:
        self._strings = {"": 0}
        self._functions: dict[tuple[str, str], int] = {}
        self._locations: dict[tuple[int, int], int] = {}
        self._samples: list[bytes] = []

    def _string(self, text: str) -> int:
        return self._strings.setdefault(shareable(text), len(self._strings))

    def _location(self, step: Step) -> int:
        function = self._functions.setdefault(_function(step), len(self._functions) + 1)
        line = (step.line or 0) if isinstance(step, Frame) else 0
        return self._locations.setdefault((function, line), len(self._locations) + 1)

    def add(self, path: tuple[Step, ...], **values: int) -> None:
        locations = _packed(map(self._location, _innermost_first(path)))
        numbers = _packed(values.get(name, 0) for name, _ in _SAMPLE_TYPES)
        self._samples.append(_message({1: locations, 2: numbers}))

    def fields(self, program: str, time: int, comments: Iterable[str]) -> Iterator[bytes]:
        for name, unit in _SAMPLE_TYPES:
            yield _field(1, _message({1: self._string(name), 2: self._string(unit)}))
        yield from (_field(2, sample) for sample in self._samples)
        # The flags say that it has functions, files and lines, so pprof looks for no binary.
        yield _field(3, _message({1: _MAPPING_ID, 5: self._string(program), 7: 1, 8: 1, 9: 1}))
        for (function, line), number in self._locations.items():
            source_line = _message({1: function, 2: line})
            yield _field(4, _message({1: number, 2: _MAPPING_ID, 4: source_line}))
        for (name, file), number in self._functions.items():
            yield _field(5, _message({1: number, 2: self._string(name), 4: self._string(file)}))
        yield _field(9, time * 10**9)
        yield _field(13, _packed(map(self._string, comments)))
        yield _field(14, self._string(_DEFAULT_TYPE))
        yield from (_field(6, text.encode()) for text in self._strings)  # last, once all are known


def _comments(heap: Heap) -> Iterator[str]:
    yield heap_text.heap_total(heap)
    if kinds := heap_text.phrases_outside_lines(heap):
        yield f"Not in this profile: {'; '.join(kinds)}"


def render(report: Report) -> bytes:
    if not (heap := report.heap):
        raise CrashscopeError(
            "pprof shows the heap, and this dump has no record of it: the heap level was `off`, "
            "or the dump was cut short or taken from outside the process"
        )
    profile, process = _Profile(), report.dump.process
    for part in breakdown.live_parts(heap):
        profile.add(part.path, inuse_objects=part.blocks, inuse_space=part.bytes)
    for part in breakdown.peak_parts(heap.peak) if heap.peak else ():
        profile.add(part.path, peak_space=part.bytes)
    for site in heap.sites:
        if site.allocations:
            profile.add((site.frame,), alloc_objects=site.allocations)
    fields = profile.fields(basename(process.program), process.time or 0, _comments(heap))
    return gzip.compress(b"".join(fields), mtime=0)
