"""The native library and the locator must agree, from a real crash to the report."""

import json
import random
import shutil

import pytest

from tests.support import build, crashscope, write
from tests.symbols.builds import NO_BUILD_ID, age, isolate, moved

PROGRAM = """
int main(void) {
    *(volatile int *)0 = 1;
}
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    isolate(monkeypatch, tmp_path_factory.mktemp("user"))


def crash(program):
    dump = program.parent.parent / "core.txt"
    crashscope("run", "--dump", dump, "--", program)
    return dump


def report(dump, *options):
    done = crashscope("symbolize", dump, *options)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("padding", "flags"),
    [(0, ()), (0, (NO_BUILD_ID, "-Wl,-z,noseparate-code")), (1_300_003, (NO_BUILD_ID,))],
    ids=["build-id", "code-hash", "sampled-code-hash"],
)
def test_rebuilt_program_is_read_from_the_store(tmp_path, padding, flags):
    (tmp_path / "noise").write_bytes(random.Random(4).randbytes(padding))
    noise = f'asm(".text; .incbin \\"{tmp_path}/noise\\"");\n'
    source = write(tmp_path / "app/app.c", PROGRAM + noise)
    program = build(source, *flags)
    dump, original = crash(program), shutil.copy2(program, tmp_path / "original")
    age(original, 60)
    build(write(source, "// A new first line.\n" + PROGRAM.replace("= 1", "= 2")), *flags)
    text = report(dump)
    assert "was rebuilt" in text
    assert "app.c" not in text
    crashscope("symbols", "add", original)
    text = report(dump)
    assert "app.c:2" in text
    assert "changed after it was compiled" in text
    assert "volatile" not in text


def test_moved_tree_is_quoted(tmp_path):
    dump = crash(build(write(tmp_path / "app/app.c", PROGRAM)))
    tree = moved(tmp_path / "app", tmp_path / "elsewhere")
    assert "is not on this machine" in report(dump)
    assert "*(volatile int *)0 = 1;" in report(dump, "--symbols", tree, "--source", tree)


def test_crash_in_the_vdso(tmp_path):
    source = "#include <time.h>\nint main(void) { return time((time_t *)8); }"
    dump = crash(build(write(tmp_path / "app/app.c", source)))
    frame = json.loads(report(dump, "--format", "json"))["threads"][0]["frames"][0]
    assert frame["module"] == "linux-vdso.so.1"
    assert "time" in frame["function"]
