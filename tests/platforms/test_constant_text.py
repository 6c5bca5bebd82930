"""On each port, a dump keeps only the constant text of an abort's message."""

import pytest

from tests.platforms.targets import TARGETS, name_of
from tests.support import write

PROGRAM = """
    #include <assert.h>
    #include <crashscope.h>
    #include <stdio.h>
    #ifdef _WIN32
    #define __assert_fail(condition, file, line, function) _assert(condition, file, line)
    #endif
    int main(int count, char **arguments) {
        char condition[100];
        crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
        sprintf(condition, "there is no account for %s in this ledger", arguments[1]);
        __assert_fail(condition, "ledger.c", 12, "main");
    }
"""


@pytest.mark.parametrize("port", [*TARGETS, "windows"], ids=name_of, indirect=True)
def test_data_in_a_failed_assertion_is_withheld(port, tmp_path):
    outcome = port.run_linked(tmp_path, write(tmp_path / "program.c", PROGRAM), "hunter2-Zq81")
    assert "there is no account for [...] in this ledger" in outcome.report.diagnosis.summary
    assert "hunter2" not in outcome.dump.text
