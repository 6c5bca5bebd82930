"""The rule for a hang: it finds who waits for whom, and gives the advice that fits.

Most reports are of crashes, and are spared the import of the explanations.
"""

from crashscope.analysis.crash import Crash
from crashscope.analysis.model import Diagnosis


def hang(crash: Crash) -> Diagnosis | None:
    if crash.dump.kind != "hang":
        return None
    from crashscope.analysis.rules.hang.diagnosis import hang_after_timeout

    return hang_after_timeout(crash)
