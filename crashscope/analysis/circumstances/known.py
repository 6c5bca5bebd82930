"""Applies what the table of libraries says of their crashes."""

import re

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.crash import Crash, find_frame
from crashscope.analysis.libraries import library_of
from crashscope.analysis.model import Diagnosis, Frame
from crashscope.analysis.names import label, short_module
from crashscope.analysis.ownership import module_owner
from crashscope.symbols.demangle import type_name
from crashscope.tables.libraries import BAD_POINTER, LIBRARIES, Library, Sign


def _crashed_frame(crash: Crash) -> Frame | None:
    """The innermost frame in a module of the program's, even if it is a template of a runtime."""
    return next((f for f in crash.native if f.module and module_owner(f.module) == "program"), None)


def _message(crash: Crash) -> str:
    exception = crash.dump.exception
    thrown = f"{type_name(exception.type)}: {exception.what or ''}" if exception else ""
    return "\n".join(filter(None, [crash.reason, crash.message, thrown]))


def _file_agrees(sign: Sign, crash: Crash) -> bool:
    frame = _crashed_frame(crash)
    if frame is None or not crash.variables.holds(frame, sign.holds):
        return False
    return not (sign.lacks and crash.variables.holds(frame, sign.lacks))


def _matches(sign: Sign, library: Library, crash: Crash) -> bool:
    """The tests that read a file come last."""
    installed = (f"{each.name}-{each.version}" for each in crash.dump.distributions)
    return bool(
        (not sign.function or find_frame(crash.innermost, sign.function))
        and (not sign.caller or any(re.match(sign.caller, label(f)) for f in crash.frames))
        and (not sign.is_inside or any(library_of(f.module) is library for f in crash.native))
        and (not sign.is_generated or any(frame.module is None for frame in crash.native))
        and (not sign.is_loaded or any(re.match(library.modules, m) for m in crash.module_names))
        and (not sign.installed or any(re.match(sign.installed, each) for each in installed))
        and (not sign.message or re.search(sign.message, _message(crash)))
        and (not sign.holds or _file_agrees(sign, crash))
    )


def signs(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    matching = [
        sign
        for library in LIBRARIES
        for sign in library.signs
        if diagnosis.cause in sign.causes and _matches(sign, library, crash)
    ]
    sign = min(matching, key=lambda sign: sign.culprit is None, default=None)
    if sign is None:
        return None
    frame = _crashed_frame(crash)
    module = short_module(frame.module or "") if frame else "the module"
    summary, evidence = (text.replace("{module}", module) for text in (sign.summary, sign.evidence))
    if summary and crash.dump.exception and diagnosis.cause == "uncaught-exception":
        evidence += f" Its type is {type_name(crash.dump.exception.type)}."
    advice = sign.advice or (say.check_the_heap(crash) if sign.culprit == "earlier" else None)
    return Clue(evidence, (advice,), sign.culprit, summary)


def contract(crash: Crash, diagnosis: Diagnosis) -> Clue | None:
    """A library that trusts its callers crashes when they are wrong, with no bug of its own."""
    libraries = filter(None, (library_of(frame.module) for frame in crash.native))
    trusting = next((library for library in libraries if library.contract), None)
    if trusting is None or diagnosis.cause not in BAD_POINTER or not crash.dump.python:
        return None
    return Clue(
        None, (trusting.contract, say.check_the_heap(crash, "see what was freed")), "caller"
    )
