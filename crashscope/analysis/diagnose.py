"""Says why a process crashed or hung: the first rule that answers, and then the circumstances."""

from crashscope.analysis import evidence as say
from crashscope.analysis.circumstances import CIRCUMSTANCES
from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Blame, Cause, Diagnosis
from crashscope.analysis.rules import RULES

# With these the innermost code is not to blame.
_BYSTANDER: tuple[Cause, ...] = ("sent-signal", "heap-corruption", "truncated-mapping", "hang")


def _unknown(crash: Crash) -> Diagnosis:
    decoded = crash.instruction
    seen = say.the_access(crash) or (decoded and f"The instruction is `{decoded.text}`.")
    advice = say.check_the_heap(crash, "look for an earlier misuse") if crash.fault else None
    summary = "the dump does not show the cause"
    return Diagnosis("unknown", summary, say.sentences(seen), "unknown", say.sentences(advice))


def find_cause(crash: Crash) -> Diagnosis:
    return next(filter(None, (rule(crash) for rule in RULES)), None) or _unknown(crash)


def diagnose(crash: Crash, blame: Blame | None) -> Diagnosis:
    diagnosis = find_cause(crash)
    for circumstance in CIRCUMSTANCES:
        diagnosis = circumstance(crash, diagnosis)
    if blame is None or blame.distribution is None:
        return diagnosis
    if crash.in_generated_code:  # most likely compiled from the user's source
        return diagnosis
    package = f"{blame.distribution} {blame.version}"
    tell = f"To tell the maintainers of {blame.distribution}, post this with `--format markdown`."
    return diagnosis._replace(
        evidence=(*diagnosis.evidence, f"The code belongs to {package}."),
        advice=diagnosis.advice + (() if diagnosis.cause in _BYSTANDER else (tell,)),
    )
