"""Says why a process crashed or hung, and whose mistake that is.

The first rule that answers names the cause, and the circumstances then add their clues. Only where
none of them points elsewhere is the package that crashed taken to be at fault.
"""

from collections.abc import Callable, Sequence

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances import OF_A_CRASH, OF_ANY_STOP
from crashscope.analysis.circumstances.clue import Clue
from crashscope.analysis.circumstances.pools import python_call
from crashscope.analysis.circumstances.victims import suspects
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Blame, Cause, Diagnosis, Frames
from crashscope.analysis.names import describe
from crashscope.analysis.ownership import first_python_frame, is_program_code, python_author
from crashscope.analysis.rules import RULES
from crashscope.analysis.stacks import from_recursion
from crashscope.tables.libraries import BAD_POINTER

# With these causes the innermost code only happened to be running, or stopped on purpose because of
# what it was given. Its maintainers should not be sent the report.
_BLAMELESS: tuple[Cause, ...] = (
    "sent-signal",
    "truncated-mapping",
    "hang",
    "abort",
    "python-fatal-error",
    "unknown",
)
# The rules' advice for these is about source code, which the user of a package does not have.
_OF_THE_SOURCE = (*BAD_POINTER, "divide-by-zero", "assertion", "stack-smash")


def _unknown(crash: Crash) -> Diagnosis:
    decoded = crash.instruction
    seen = say.the_access(crash) or (decoded and f"The instruction is `{decoded.text}`.")
    advice = say.check_the_heap(crash, "look for an earlier misuse") if crash.fault else None
    summary = "the dump does not show the cause"
    return Diagnosis("unknown", summary, say.sentences(seen), "unknown", say.sentences(advice))


def _find_cause(crash: Crash) -> Diagnosis:
    return next(filter(None, (rule(crash) for rule in RULES)), None) or _unknown(crash)


def _with_clues(diagnosis: Diagnosis, explanation: Clue | None, hints: Sequence[Clue]) -> Diagnosis:
    """Adds what the clues say. An explanation's advice replaces the rule's, and a hint's joins it.

    A hint that casts doubt on the crashed code has its advice put first.
    """
    evidence = say.sentences(*diagnosis.evidence, *(hint.evidence for hint in hints))
    advice = [*diagnosis.advice, *(each for hint in hints for each in hint.advice)]
    if explanation is None:
        first = (each for hint in hints if hint.casts_doubt for each in hint.advice)
        return diagnosis._replace(
            evidence=evidence, advice=say.sentences(*dict.fromkeys([*first, *advice]))
        )
    is_victim = explanation.culprit == "earlier"
    # What damaged the victim is still open, so the hints about that stay.
    more = advice[len(diagnosis.advice) :] if is_victim else ()
    return Diagnosis(
        diagnosis.cause,
        # The summary of an assertion is its condition, and a part of its signature.
        (diagnosis.cause != "assertion" and explanation.summary) or diagnosis.summary,
        say.sentences(explanation.evidence, *evidence),
        "likely" if is_victim and diagnosis.certainty == "certain" else diagnosis.certainty,
        say.sentences(*dict.fromkeys([*explanation.advice, *more])),
    )


def _users_callee(crash: Crash) -> Frames:
    """The frame through which the user's code, or else Python, led to the crash."""
    call = first_python_frame(crash.frames)
    is_users = call and python_author(call) != "other"
    inner = crash.frames[: crash.frames.index(call)] if call and is_users else crash.native
    return tuple(filter(is_program_code, inner))[-1:]


def _for_package_user(crash: Crash, diagnosis: Diagnosis, package: str) -> Diagnosis:
    """Replaces advice that only the package's authors could follow."""
    call = python_call(crash)
    if diagnosis.cause not in _OF_THE_SOURCE or not call or python_author(call) == "other":
        return diagnosis
    check = (
        f"Check what {describe(call)} gives to {package}, such as None, an empty or "
        "ill-formed value or an object that is closed; and try its newest version."
    )
    if diagnosis.cause == "use-after-free":
        check = (
            f"An object that {describe(call)} uses may belong to another that has been closed, "
            "resized or dropped. Keep that owner as it is, and in a variable."
        )
    is_stray = diagnosis.cause in BAD_POINTER and diagnosis.cause != "null-dereference"
    search = say.check_the_heap(crash, "look for an earlier misuse") if is_stray else None
    return diagnosis._replace(advice=say.sentences(check, search))


def _explanation_and_hints(crash: Crash, clues: Sequence[Clue]) -> tuple[Clue | None, list[Clue]]:
    """The first clue that names a culprit explains the crash, and the others are hints."""
    explanation = next((clue for clue in clues if clue.culprit), None)
    # Of two explanations the weaker is left out, unless it is a fault of the installation.
    hints = [c for c in clues if c is not explanation and c.culprit in (None, "installed")]
    if explanation is None:
        return None, hints
    if explanation.culprit == "earlier":
        hints.append(Clue(suspects(crash)))
    # A weaker clue that points the same way may still have the better first line.
    alike = (clue.summary for clue in clues if clue.culprit == explanation.culprit)
    return explanation._replace(summary=next(filter(None, alike), None)), hints


def _is_own_bug(crash: Crash, diagnosis: Diagnosis, clues: Sequence[Clue], blame: Blame) -> bool:
    """Whether nothing suggests that the fault lies elsewhere than in the blamed code."""
    if diagnosis.cause in _BLAMELESS or any(clue.culprit or clue.casts_doubt for clue in clues):
        return False
    # Python code can be at fault for a crash only through ctypes or cffi.
    return blame.frame.language == "native" or bool(crash.binding)


def diagnose(
    crash: Crash, frames: Frames, blame_of: Callable[[Frames], Blame | None]
) -> tuple[Diagnosis, Blame | None]:
    """`frames` is the stack that the report is about."""
    diagnosis = _find_cause(crash)
    # The calls that a recursion makes on its way only happen to need the last of the stack.
    blame = blame_of(from_recursion(frames) if diagnosis.cause == "stack-overflow" else frames)
    # Where a thread was when it hung, got a signal or ran out of stack, is chance.
    is_crash = diagnosis.cause not in ("hang", "sent-signal", "stack-overflow")
    circumstances = OF_A_CRASH if is_crash else OF_ANY_STOP
    clues = [clue for each in circumstances if (clue := each(crash, diagnosis))]
    explanation, hints = _explanation_and_hints(crash, clues)
    culprit = explanation.culprit if explanation else None

    # Neither a victim's package is named, nor the one that called nameless generated code, which
    # was most likely compiled from the user's source.
    is_nameless = crash.in_generated_code and not crash.frames[0].function
    if blame and blame.distribution and (culprit == "earlier" or is_nameless):
        blame = Blame(first_python_frame(frames) or blame.frame)
    # Python code that waits does so for its caller, whichever package it comes from.
    only_waits = blame and blame.frame.language == "python" and crash.thread.is_waiting
    if blame is None or blame.distribution is None or only_waits:
        return _with_clues(diagnosis, explanation, hints), blame

    # Where one package has called another, either may be wrong.
    entry = blame_of(_users_callee(crash)) or blame
    called = entry.distribution or blame.distribution
    is_at_fault = culprit == "code" or (
        entry.distribution == blame.distribution and _is_own_bug(crash, diagnosis, clues, blame)
    )
    diagnosis = _with_clues(_for_package_user(crash, diagnosis, called), explanation, hints)
    tell = (
        f"If the call is valid, tell the maintainers of {blame.distribution}: post this with "
        "`--format markdown`."
    )
    owner = f"The code belongs to {blame.distribution} {blame.version}"
    if called != blame.distribution:
        owner += f", and was called by {called} {entry.version}"
    return diagnosis._replace(
        evidence=(*diagnosis.evidence, f"{owner}."),
        advice=diagnosis.advice + ((tell,) if is_at_fault else ()),
    ), blame
