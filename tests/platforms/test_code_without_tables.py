"""Stacks through code that has no unwind tables and no frame pointers."""

from pathlib import Path

import pytest

from crashscope.dump.reader import read_dumps
from tests.platforms.targets import AARCH64, I386, MUSL_TARGETS, NATIVE, name_of
from tests.support import ROOT

SOURCES = ROOT / "crashscope/native"
DERIVING = (
    "unwind/derive.c unwind/linux/entries.c unwind/linux/rows.c base/text.c base/crc32.c "
    "target/memory.c target/linux/modules.c target/linux/elf_tables.c target/linux/glibc/*.c "
    "target/inside/fixups.c target/linux/inside/loader.c target/linux/libc.c target/versions.c"
)


@pytest.mark.parametrize(
    ("target", "most_wrong"), [(NATIVE, 0.002), (AARCH64, 0.002), (I386, 0.03)], ids=name_of
)
def test_derived_rows_agree_with_the_tables_of_glibc(target, most_wrong, tmp_path):
    """The wrong ones follow calls that never return, which on i386 leave arguments behind."""
    family = "aarch64" if target.cpu == "aarch64" else "x86"
    patterns = f"{DERIVING} unwind/{family}/*.c entry/linux/signals/{target.cpu}/context.c"
    program = target.build(
        Path(__file__).with_name("compare_rows.c"),
        *(path for pattern in patterns.split() for path in SOURCES.glob(pattern)),
        *(f"-I{SOURCES / folder}" for folder in (".", "include", f"arch/{target.cpu}")),
        *("-O1", "-D_GNU_SOURCE"),
        output=tmp_path / "compare",
    )
    at_calls, elsewhere = target.run(tmp_path, [program, "libc.so.6"]).process.stdout.splitlines()
    for counts in at_calls, elsewhere:
        same, different, not_found = map(int, counts.split())
        assert same > 2000
        assert different < most_wrong * same
        assert not_found < 0.1 * same


SAMPLED = """
    #include <crashscope.h>
    #include <regex.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/time.h>
    #include <time.h>

    static volatile int samples;
    static int compare(const void *a, const void *b) { return strcoll(a, b); }

    static void soon(void) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300 + samples * 7}}, NULL);
    }

    static void sample(int number) {
        crashscope_write_dump(NULL, 0);
        if (++samples < SAMPLES) soon();
    }

    int main(void) {
        crashscope_install("-", CRASHSCOPE_HEAP_OFF, 0);
        signal(SIGALRM, sample);
        soon();
        for (time_t round = 0; samples < SAMPLES; round++) {
            char rows[24][64];
            double number;
            regex_t pattern;
            for (int i = 0; i < 24; i++)
                snprintf(rows[i], 64, "%g %s", (i * 7 % 24) / 3.0, ctime(&round));
            qsort(rows, 24, 64, compare);
            for (int i = 0; i < 24; i++) sscanf(rows[i], "%lf", &number);
            regcomp(&pattern, "[0-9]+ (Thu|Fri)", REG_EXTENDED);
            regexec(&pattern, rows[0], 0, NULL, 0);
            regfree(&pattern);
        }
    }
"""


@pytest.mark.parametrize("target", MUSL_TARGETS, ids=name_of)
def test_a_thread_that_is_interrupted_anywhere_in_musl(target, tmp_path):
    samples = 200
    program = target.build_c(tmp_path, SAMPLED, "-O2", f"-DSAMPLES={samples}", *target.linked)
    (tmp_path / "dumps").write_text(target.run(tmp_path, [program]).process.stderr)

    stacks = [dump.threads[0].stack for dump in read_dumps(tmp_path / "dumps")]
    assert len(stacks) > 0.9 * samples  # equal ones count once
    ways = [{getattr(frame, "found_by", None) for frame in stack.entries} for stack in stacks]
    assert all("signal" in way for way in ways)
    assert sum(way <= {"tables", "signal", "code", None} for way in ways) > 0.95 * len(stacks)
    from_main = [s for s in stacks if s.end == "root" and s.entries[-2].module.path == str(program)]
    assert len(from_main) > 0.98 * len(stacks)
