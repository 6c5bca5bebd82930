"""Names Cython's functions by the string that each adds to a traceback when it fails.

A function also holds the strings of those inlined into it. An exception travels outwards, so the
function's own name is the one reported last.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crashscope.symbols.inference.flow import Flow
from crashscope.symbols.inference.functions import CALL, Functions
from crashscope.symbols.inference.image import LOAD_ADDRESS, Image

TRACEBACK_NAME = re.compile(r"(init )?\w+(\.\w+)*")  # a generator's is not qualified
# The imports by which `__Pyx_AddTraceback` and `__Pyx_WriteUnraisable` are recognised. The latter
# serves functions that cannot raise.
RAISING, UNRAISABLE = b"PyTraceBack_Here", b"PyErr_WriteUnraisable"
# Names that do not identify a function. Every dispatcher of a fused function has the first. The
# others are mostly inlined into Cython's C helpers, which have no traceback name of their own.
MISLEADING = re.compile(r"\.__pyx_fused_cpdef$|\.array_cwrapper$|^FromPyStructUtility\.")
# The control flow is followed from each call, which would take too long with more.
MOST_REPORTS = 500


class TracebackCall(NamedTuple):
    """A call by which a function adds a name to the traceback when it fails."""

    name: str | None  # None where the compiler hid it
    is_raised: bool
    load: int
    call: int


class TracebackName(NamedTuple):
    name: str
    is_raised: bool  # if not, a caller that inlines it need not report anything itself


class Tracebacks:
    def __init__(self, image: Image, functions: Functions) -> None:
        self._image, self._functions = image, functions

    def name_of(self, parts: list[range]) -> TracebackName | None:
        calls = self._reporting_calls(parts)
        if not 0 < len(calls) <= MOST_REPORTS:
            return None
        flow = Flow(self._image, parts)
        reports = list(self._named_reports(flow, parts, calls))
        unnamed = calls.keys() - {report.call for report in reports}
        reports += [TracebackCall(None, calls[call], call, call) for call in unnamed]
        names = {report.name for report in reports}
        if len(names) > 1:
            names = _reported_last(flow, reports)
        name = names.pop() if len(names) == 1 else None
        if not name or MISLEADING.search(name):
            return None
        is_raised = any(report.is_raised for report in reports if report.name == name)
        return TracebackName(re.sub("^init (.*)", r"\1.<module>", name), is_raised)

    def _reporting_calls(self, parts: list[range]) -> dict[int, bool]:
        """The calls that take a traceback name, and whether each raises the error."""
        calls: dict[int, bool] = {}
        imported: dict[bytes | None, list[int]] = {}
        for call, target in (c for part in parts for c in self._image.references(CALL, part)):
            if target not in self._functions.starts:
                imported.setdefault(self._image.import_at(target), []).append(call)
            elif (called := self._functions.imports_of(target)) & {RAISING, UNRAISABLE}:
                calls[call] = RAISING in called
        if UNRAISABLE in imported:
            # The helper is inlined where only one function uses it, and makes the name an object.
            calls |= dict.fromkeys(
                imported.get(b"PyUnicode_FromString", imported[UNRAISABLE]), False
            )
        return calls

    def _named_reports(
        self, flow: Flow, parts: list[range], calls: dict[int, bool]
    ) -> Iterator[TracebackCall]:
        for part in parts:
            for load, target in self._image.references(LOAD_ADDRESS, part):
                if TRACEBACK_NAME.fullmatch(name := self._image.string(target)):
                    passed_to = calls.keys() & flow.places_with_first_argument(load)
                    yield from (TracebackCall(name, calls[call], load, call) for call in passed_to)


def _reported_last(flow: Flow, reports: list[TracebackCall]) -> set[str | None]:
    """The names that have a call from which no other name's call can be reached."""
    loads = {report.load: report.name for report in reports}
    last = set()
    for name, _, _, call in reports:
        if name not in last and all(loads.get(at, name) == name for at in flow.reachable(call)):
            last.add(name)
    return last
