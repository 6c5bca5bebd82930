"""Applies what the table of libraries says of their crashes."""

import re

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.model import Diagnosis, Frame
from crashscope.analysis.names import label, short_module
from crashscope.analysis.ownership import module_owner
from crashscope.symbols.demangle import type_name
from crashscope.tables.libraries import BAD_POINTER, LIBRARIES, KnownCrash, Library, library_of


def _crashed_frame(crash: Crash) -> Frame | None:
    """The innermost frame in a module of the program's, even if it is a template of a runtime."""
    return next((f for f in crash.native if f.module and module_owner(f.module) == "program"), None)


def _message(crash: Crash) -> str:
    exception = crash.dump.exception
    thrown = f"{type_name(exception.type)}: {exception.what or ''}" if exception else ""
    return "\n".join(filter(None, [crash.reason, crash.message, thrown]))


def _file_agrees(known: KnownCrash, crash: Crash) -> bool:
    frame = _crashed_frame(crash)
    if frame is None or not crash.variables.holds(frame, known.binary_has):
        return False
    return not (known.binary_lacks and crash.variables.holds(frame, known.binary_lacks))


def _matches(known: KnownCrash, library: Library, crash: Crash) -> bool:
    """The tests that read a file come last."""
    installed = (f"{each.name}-{each.version}" for each in crash.dump.distributions)
    return bool(
        (not known.function or find_frame(crash.innermost, known.function))
        and (not known.caller or any(re.match(known.caller, label(f)) for f in crash.frames))
        and (not known.is_generated or any(frame.module is None for frame in crash.native))
        and (not known.is_loaded or any(re.match(library.modules, m) for m in crash.module_names))
        and (not known.installed or any(re.match(known.installed, each) for each in installed))
        and (not known.message or re.search(known.message, _message(crash)))
        and (not known.binary_has or _file_agrees(known, crash))
    )


def known_crash(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """Of the table's entries that match, one that names a culprit goes before a mere hint."""
    matching = [
        known
        for library in LIBRARIES
        for known in library.known_crashes
        if diagnosis.cause in known.causes and _matches(known, library, crash)
    ]
    known = min(matching, key=lambda known: known.culprit is None, default=None)
    if known is None:
        return None
    frame = _crashed_frame(crash)
    module = short_module(frame.module or "") if frame else "the module"
    summary, evidence = (
        text.replace("{module}", module) for text in (known.summary, known.evidence)
    )
    if summary and crash.dump.exception and diagnosis.cause == "uncaught-exception":
        evidence += f" Its type is {type_name(crash.dump.exception.type)}."
    advice = known.advice or (say.check_the_heap(crash) if known.culprit == "earlier" else None)
    return Clue(evidence, (advice,), known.culprit, summary)


def contract(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A library that trusts its callers crashes when they are wrong, with no bug of its own."""
    libraries = filter(None, (library_of(frame.module) for frame in crash.native))
    trusting = next((library for library in libraries if library.contract), None)
    if trusting is None or diagnosis.cause not in BAD_POINTER or not crash.dump.python:
        return None
    return Clue(
        None, (trusting.contract, say.check_the_heap(crash, "see what was freed")), "caller"
    )
