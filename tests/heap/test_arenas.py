"""A thread's arena that was in use before tracking began."""

from tests.capture.watching import run_linked

PROGRAM = """
    #include <crashscope.h>
    #include <pthread.h>
    #include <stdlib.h>

    static void *volatile *volatile first, *volatile *volatile freed;

    static void *allocate_early(void *unused) {
        first = calloc(1, 4000);
        freed = calloc(1, 4000);
        first[1] = malloc(4000); // keeps the freed block apart from the unused rest
        return 0;
    }

    static __attribute__((noinline)) void allocate_late(void) {
        first[0] = malloc(111);
        freed[100] = malloc(222);
        free((void *)freed);
        freed = 0;
    }

    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, allocate_early, 0);
        pthread_join(thread, 0);
        crashscope_install(0, CRASHSCOPE_HEAP_TRACK, 0);
        allocate_late();
    }
"""


def test_its_first_block_holds_pointers_and_a_freed_one_does_not(tmp_path):
    findings = run_linked(tmp_path, PROGRAM, "-fno-builtin").report.findings
    assert [(finding.kind, finding.bytes) for finding in findings] == [("leak", 222)]
