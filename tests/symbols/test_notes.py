"""Which modules get a note on their missing symbols."""

import crashscope
from tests.capture.watching import run_linked
from tests.support import build, write


def test_a_heap_report_has_none_for_a_stack_that_it_does_not_show(tmp_path):
    source = write(tmp_path / "call.c", "void call(void (*back)(void)) { back(); }")
    stripped = build(source, "-shared", "-fPIC", "-g0", output=tmp_path / "call.so")
    program = """
        #include <signal.h>
        #include <stdlib.h>
        #include "crashscope.h"
        void call(void (*back)(void));
        static void *volatile last;
        static void fill(void) { last = malloc(300 << 20); }
        int main(void) {
            crashscope_install(NULL, CRASHSCOPE_HEAP_RECENT, 0);
            crashscope_set_memory_limit(100 << 20);
            call(fill);
            raise(SIGKILL);
        }
    """
    run_linked(tmp_path, program, stripped)
    report = crashscope.symbolize(*crashscope.dumps(tmp_path))
    assert report.diagnosis.cause == "out-of-memory"
    assert "call.so" in {frame.module for frame in report.threads[0].frames}
    assert not [note for note in report.notes if "call.so" in note]
