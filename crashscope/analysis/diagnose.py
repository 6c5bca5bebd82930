"""Says why a process crashed or hung.

The first rule that answers names the cause, and the circumstances then add to its evidence and
advice.
"""

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances import CIRCUMSTANCES
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Blame, Cause, Diagnosis
from crashscope.analysis.rules import RULES

# With these causes the innermost code only happened to be running, so its maintainers should not be
# sent the report.
_BLAMELESS: tuple[Cause, ...] = ("sent-signal", "heap-corruption", "truncated-mapping", "hang")


def _unknown(crash: Crash) -> Diagnosis:
    decoded = crash.instruction
    seen = say.the_access(crash) or (decoded and f"The instruction is `{decoded.text}`.")
    advice = say.check_the_heap(crash, "look for an earlier misuse") if crash.fault else None
    summary = "the dump does not show the cause"
    return Diagnosis("unknown", summary, say.sentences(seen), "unknown", say.sentences(advice))


def find_cause(crash: Crash) -> Diagnosis:
    """The rules' answer alone, which is all that a signature needs."""
    return next(filter(None, (rule(crash) for rule in RULES)), None) or _unknown(crash)


def diagnose(crash: Crash, blame: Blame | None) -> Diagnosis:
    diagnosis = find_cause(crash)
    for circumstance in CIRCUMSTANCES:
        diagnosis = circumstance(crash, diagnosis)
    if blame is None or blame.distribution is None:
        return diagnosis
    # Generated code was most likely compiled from the user's source, and not the package's.
    if crash.in_generated_code:
        return diagnosis
    package = f"{blame.distribution} {blame.version}"
    tell = f"To tell the maintainers of {blame.distribution}, post this with `--format markdown`."
    return diagnosis._replace(
        evidence=(*diagnosis.evidence, f"The code belongs to {package}."),
        advice=diagnosis.advice + (() if diagnosis.cause in _BLAMELESS else (tell,)),
    )
