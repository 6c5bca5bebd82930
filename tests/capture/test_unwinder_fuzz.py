"""Every walk ends, and stays within its own memory, however damaged the tables and the stack."""

import os
from pathlib import Path

from tests.support import ROOT, build, run

NATIVE = ROOT / "crashscope/native"
ROUNDS = int(os.environ.get("CRASHSCOPE_FUZZ_ROUNDS", "5000"))
SOURCES = [
    *("unwind/*.c", "unwind/x86/*.c", "unwind/linux/*.c", "unwind/linux/x86_64/*.c"),
    *("arch/x86_64/*.c", "base/text.c", "base/crc32.c", "target/memory.c"),
    *(
        "target/inside/fixups.c",
        "target/linux/inside/loader.c",
        "target/linux/libc.c",
        "target/versions.c",
    ),
    *("target/linux/glibc/libc.c", "target/linux/modules.c", "target/linux/elf_tables.c"),
    *("heap/stacks/short_stacks.c", "capture/format/folding.c"),
    "entry/linux/signals/x86_64/context.c",
]


def test_damaged_tables_and_stacks_under_sanitizers(tmp_path):
    sources = [path for each in SOURCES for path in NATIVE.glob(each)]
    program = build(
        Path(__file__).with_name("fuzz_unwinder.c"),
        *sources,
        *(f"-I{NATIVE / folder}" for folder in (".", "include", "arch/x86_64")),
        *("-O1", "-D_GNU_SOURCE", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
        output=tmp_path / "fuzz",
    )
    options = {"ASAN_OPTIONS": "detect_leaks=0:handle_segv=0:handle_sigbus=0:use_sigaltstack=0"}
    result = run([program, 1, ROUNDS], env=options, timeout=None)
    assert result.returncode == 0, result.stderr
    whole, cut, _ = map(int, result.stdout.split())
    assert whole + cut == ROUNDS
    assert min(whole, cut) > ROUNDS / 100  # the damage matters, but not always
