"""Tests whose outcome depends on the version of the C library, the compiler or Python."""

import shutil
import sys

import pytest

from tests.support import GLIBC, run

GCC = int(run(["gcc", "-dumpversion"]).stdout.partition(".")[0]) if shutil.which("gcc") else 0


def different_crash(condition, reason):
    """The test's program does not fail there in the way that the test is about."""
    return pytest.mark.skipif(condition, reason=reason)


def known_fault(condition, reason):
    """The report is worse there than it should be."""
    return pytest.mark.xfail(condition, reason=reason, raises=AssertionError)


# Each mark, with the starts of the names of the tests that get it.
MARKS = [
    (
        different_crash(GLIBC < (2, 32), "before glibc 2.32 a free list's last link is NULL"),
        "test_a_freed_blocks_link_is_shown_even_if_it_looks_like_text",
        "test_cause[link in a freed block]",
        "test_cause[next of a freed node]",
        "test_history_is_of_the_freed_block_that_was_used",
        "test_virtual_call_on_a_deleted_object[3-",
    ),
    (
        different_crash(GLIBC < (2, 34), "before glibc 2.34 a freed block's mark is a pointer"),
        "test_cause[next of a freed node, in its second word]",
        "test_follows_a_pointer_back_without_symbols",
    ),
    (
        different_crash(GLIBC < (2, 34), "libc and libpthread each have code to end a handler"),
        "test_a_handler_sees_what_it_sees_without_us[own_backtrace]",
    ),
    (
        different_crash(GLIBC >= (2, 43), "glibc 2.43 stops with another message"),
        "test_cause[old block, header overrun]",
    ),
    (
        different_crash(sys.version_info >= (3, 14), "Python 3.14 checks the room on the stack"),
        "test_recursion_through_python_and_c",
    ),
    (
        known_fault(GCC < 11, "in a stripped program, an inlined assertion is a plain abort"),
        "test_stripped_cpp_with_its_library_linked_in",
    ),
]


def marks_for(name):
    return [mark for mark, *starts in MARKS if name.startswith(tuple(starts))]
