"""One bug has one signature, and different bugs have different ones."""

import re
import shutil

from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from tests import support

WALKER = """
%s
int *volatile target;
volatile int salt;
KEEP int leaf(void) { return strlen((char *)target) + 1; }
KEEP int other(void) { return strlen((char *)target) + 2; }
KEEP int walk(int depth, int (*end)(void)) { return (depth ? walk(depth - 1, end) : end()) ^ salt; }
int main(int argc, char **argv) { return walk(atoi(argv[1]), argc > 2 ? other : leaf) + 1; }
"""


def test_survives_runs_depth_rebuilds_and_folders(crash):
    program = crash.build(WALKER % "")
    signatures = {crash.run(program, depth).signature for depth in (0, 1, 3, 5000)}
    moved = crash.folder / "elsewhere/program-2.1"
    moved.parent.mkdir()
    padded = WALKER % "KEEP int unrelated(int n) { return n * n; }\n\n"
    for flags, compiler in [(["-O0"], "gcc"), (["-O2"], "clang"), (["-g0"], "gcc")]:
        crash.build(padded, *flags, compiler=compiler, output=moved)
        signatures.add(crash.run(moved, 7).signature)
    assert len(signatures) == 1
    assert crash.run(program, 3, "other").signature not in signatures


def test_survives_another_c_library(crash):
    dump = crash.dump(crash.build(WALKER % ""), 2)
    foreign = re.sub(r"(/libc[-.][\w.]+ .*build-id=)", r"\g<1>00", dump.text)
    assert foreign != dump.text
    elsewhere = read_dump(support.write(crash.folder / "foreign.txt", foreign))
    assert Pipeline().signature(elsewhere)[:3] == Pipeline().signature(dump)[:3]
    assert Pipeline().signature(dump).title == "null-dereference in leaf < walk < main"


def test_without_names_it_holds_for_one_build(crash):
    program = crash.build(WALKER % "", "-s")
    copy = crash.folder / "copy/program"
    copy.parent.mkdir()
    shutil.copy(program, copy)
    assert crash.run(program, 2).signature == crash.run(copy, 900).signature
    assert crash.run(program, 2).signature != crash.run(program, 2, "other").signature


def test_overflow_may_end_in_any_function_of_its_cycle(crash):
    program = crash.build("""
        volatile int salt, size;
        int second(void);
        KEEP int helper(void) { volatile char pad[24]; return pad[0] = 0; }
        KEEP int first(void) { volatile char p[40]; return (p[0] = helper()) ^ second() ^ salt; }
        KEEP int second(void) { volatile char pad[200]; return (pad[0] = 1) ^ first() ^ salt; }
        int main(int argc, char **argv) {
            volatile char pad[atoi(argv[1]) + 1];
            return (pad[0] = 1) + first();
        }
    """)
    fixed = [support.tool("setarch"), "-R", program]
    reports = [crash.run(*fixed, padding) for padding in range(0, 320, 32)]
    assert len({report.threads[0].frames[0].function for report in reports}) > 1
    assert len({report.signature for report in reports}) == 1


def test_assertions_of_one_function_differ(crash):
    program = crash.build("int main(int argc) { assert(argc != 1); assert(argc != 2); }")
    assert crash.run(program).signature != crash.run(program, "x").signature


def test_an_extension_has_one_signature_whoever_calls_it(crash):
    crash.extension("PyObject *run(PyObject *o) { return *(PyObject *volatile *)0; }")
    direct = crash.python("import ext\next.run(0)")
    nested = crash.python("import ext\ndef job(): return list(map(ext.run, [1]))\njob()")
    assert direct.signature == nested.signature


def test_ctypes_calls_differ_by_their_python_function(crash):
    code = "import ctypes\ndef a(): ctypes.string_at(0)\ndef b(): ctypes.string_at(0)\n"
    signatures = [
        crash.python(text).signature for text in (code + "a()", f"\n{code}a()", code + "b()")
    ]
    assert signatures[0] == signatures[1] != signatures[2]
