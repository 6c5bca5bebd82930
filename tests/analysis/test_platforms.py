"""Evidence follows the allocator and the platform that the dump comes from."""

import os

import pytest

from crashscope import library
from crashscope.analysis.allocators import Allocator, allocator_of
from crashscope.pipeline import Pipeline
from tests import support
from tests.dump.samples import dump_of, read
from tests.released.files import DUMPS, STORE
from tests.reports import said

# The program reads a pointer from a freed block, and gets the link that glibc's `free` put there.
STALE = (DUMPS / "stale.txt").read_text()
LINK = "the link that `free` wrote"


def report_of(text):
    return Pipeline([STORE]).report(read(text)[0])


@pytest.mark.parametrize(
    ("old", "new", "has_link"),
    [
        ("libc=", "allocator=glibc libc=", True),
        ("libc=glibc-2.36", "", True),
        ("libc=glibc-2.36", "libc=glibc-2.31", False),
        ("libc=glibc-2.36", "libc=musl", False),
        ("libc=", "allocator=jemalloc libc=", False),
        ("libc=", "allocator=other libc=", False),
        ("libc=", "allocator=yet-to-be-written libc=", False),
        ("other-modules list=", "other-modules list=libtcmalloc_minimal.so.4,", False),
        ("other-modules list=", "other-modules list=libmimalloc.so.2,", False),
        ("other-modules list=", "other-modules list=libjemalloc-0a1b2c3d.so.2,", True),
    ],
)
def test_the_tcache_is_evidence_only_under_a_glibc_that_has_its_layout(old, new, has_link):
    assert old in STALE
    assert (LINK in said(report_of(STALE.replace(old, new)))) == has_link


def test_a_stated_allocator_counts_before_the_names_of_modules():
    text = STALE.replace("other-modules list=", "other-modules list=libjemalloc.so.2,")
    assert LINK in said(report_of(text.replace("libc=", "allocator=glibc libc=")))


def test_a_preloaded_allocator_is_recognised(crash):
    if support.run(["true"], env={"LD_PRELOAD": "libjemalloc.so.2"}).stderr:
        support.missing("libjemalloc.so.2")
    program = crash.build("int main(void) { abort(); }")
    preload = {"LD_PRELOAD": os.pathsep.join([library.PATH, "libjemalloc.so.2"])}
    assert allocator_of(crash.dump(program, env=preload, preload=False)) == Allocator()
    assert allocator_of(crash.dump(program)).largest_tcache_block


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("", "wild-pointer"),
        ("page-size=4096", "wild-pointer"),
        ("page-size=65536", "use-after-free"),
        ("page-size=0", "wild-pointer"),
        ("page-size=65537", "wild-pointer"),
    ],
)
def test_munmap_removes_whole_pages_of_the_stated_size(field, cause):
    report = report_of(
        dump_of(
            f"process pid=4121 os=linux arch=aarch64 {field}",
            "signal name=SIGSEGV number=11 code=1 address=0x7f0000008000 access=read",
            "thread id=4121 crashed=1",
            "allocation operation=munmap address=0x7f0000000000 size=100 thread=4121",
        )
    )
    assert (report.diagnosis.cause, report.dump.process.arch) == (cause, "aarch64")
