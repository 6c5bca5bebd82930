"""What the report makes of each CPU's instructions, on a host that has another."""

import json
import re
import shutil

import pytest

from tests.analysis.test_variables import NAMES, PROGRAM
from tests.platforms.targets import AARCH64, I386, MUSL, MUSL_TARGETS, SIGNED, name_of
from tests.reports import said
from tests.support import crashscope

PRELUDE = "#include <stdlib.h>\n#include <string.h>\n#define KEEP __attribute__((noipa))\n"


@pytest.mark.parametrize(
    ("target", "level", "unnamed"),
    [
        (I386, "-O0", {"list->items"}),  # strlen() takes it on the stack
        (I386, "-O2", {"list->items", "list->visit"}),
        (
            AARCH64,
            "-O0",
            {"list->visit", "list->items"},
        ),  # the dump lacks the caller's frame address
        (AARCH64, "-O2", set()),
    ],
    ids=name_of,
)
def test_names_what_was_accessed(target, level, unnamed, tmp_path):
    program = target.build_c(tmp_path, PRELUDE + PROGRAM, level)
    expected, named = NAMES[: -1 if target.cpu == "aarch64" else None], []  # it divides by 0
    for case in range(len(expected)):
        summary = target.watch(tmp_path, [program, str(case)]).newest_report.diagnosis.summary
        named.append(summary.partition("`")[2].partition("`")[0])
    assert named == ["" if name in unnamed else name for name in expected]


ARM_INSTRUCTIONS = {
    "ldrh w0, [x1, 6]": ("null-dereference", "reads 2 bytes at 0x6; x1 is NULL"),
    "stp q0, q1, [x1, 32]": ("null-dereference", "writes 32 bytes at 0x20"),
    "mov w2, -3; add x1, x1, 64; ldr w0, [x1, w2, sxtw 2]": ("null-dereference", "4 bytes at 0x34"),
    "ld1 {v0.16b, v1.16b}, [x1], 32": ("null-dereference", "reads 32 bytes at 0x0"),
    "adr x1, .; strb w0, [x1]": ("write-to-readonly", "writes 1 byte"),
    "add x1, sp, 1; ldxr x0, [x1]": ("wild-pointer", "needs a multiple of 8"),
    "blr x1": ("bad-call", "NULL function pointer"),
    "brk 1000": ("illegal-instruction", "deliberate trap"),
    "mrs x0, sctlr_el1": ("illegal-instruction", "only the kernel"),
    "ldadd w0, w0, [sp]": ("illegal-instruction", "`atomics`"),
    "sdot v0.4s, v1.16b, v2.16b": ("illegal-instruction", "`asimddp`"),
    "ptrue p0.b": ("illegal-instruction", "needs SVE, which this CPU lacks"),
    "fadd h0, h1, h2": ("illegal-instruction", "`fphp`"),
}


@pytest.mark.parametrize("code", ARM_INSTRUCTIONS)
def test_arm_instructions(code, tmp_path):
    source = f'int main(void) {{ __asm__("mov x1, 0; {code}" ::: "x30"); }}'
    report = AARCH64.watch_c(tmp_path, source, "-march=armv8.4-a+sve+fp16").report
    cause, words = ARM_INSTRUCTIONS[code]
    assert report.diagnosis.cause == cause
    assert words in said(report)


def test_a_signed_return_address_that_was_changed(tmp_path):
    source = """
        void other(void) {}
        /* A signature has few bits, so one that is left as it was is now and then right. */
        void *wrongly_signed(void *address, void *stack) {
            __asm__("pacia %0, %1" : "+r"(address) : "r"(stack));
            return (void *)((long)address ^ 1L << 50);
        }
        void damage(void **record, void *stack) { record[1] = wrongly_signed(other, stack); }
        void victim(void) { damage(__builtin_frame_address(0), __builtin_dwarf_cfa()); }
        int main(void) { victim(); }
    """
    report = SIGNED.watch_c(tmp_path, source, "-march=armv8.3-a").report
    assert report.diagnosis.cause == "stack-smash"


@pytest.mark.parametrize("target", MUSL_TARGETS, ids=name_of)
def test_an_overrun_that_musls_allocator_notices(target, tmp_path):
    source = PRELUDE + "int main(void) { char *b = malloc(24); memset(b, 1, 30); free(b); }"
    report = target.watch_c(tmp_path, source, "-fno-builtin").report
    assert report.diagnosis.cause == "heap-corruption"
    assert "one of its checks failed" in said(report)


@pytest.mark.parametrize("target", [I386, SIGNED, MUSL], ids=name_of)
def test_a_dump_is_read_elsewhere_with_symbols(target, tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    source = PRELUDE + "KEEP void set(long *total) { *total = 1; }\nint main(void) { set(0); }"
    target.watch_c(there, source, "-O1")
    shutil.move(there, here)

    def functions(*options):
        result = crashscope("symbolize", here / "core.txt", "--format", "json", *options)
        report = json.loads(result.stdout)
        assert re.match("write through a NULL pointer", report["diagnosis"]["summary"])
        return [(frame["function"], frame["line"]) for frame in report["threads"][0]["frames"][:2]]

    assert functions() == [(None, None)] * 2
    assert functions("--symbols", here) == [("set", 4), ("main", 5)]
