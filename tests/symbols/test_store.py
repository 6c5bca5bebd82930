import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from crashscope.cli.commands import group
from crashscope.symbols.identity import module_of
from crashscope.symbols.search.locate import Locator
from crashscope.symbols.search.store_layout import default_store
from tests.support import CRASHSCOPE, ROOT, build, run, tool, write
from tests.symbols.builds import (
    NO_BUILD_ID,
    age,
    elsewhere,
    has_dwarf,
    isolate,
    library,
    objcopy,
    split,
    wheel,
)


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    isolate(monkeypatch, tmp_path_factory.mktemp("user"))


def symbols(*arguments, status=0):
    done = CliRunner().invoke(group, ["symbols", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def stored():
    files = (path for path in default_store().rglob("*") if path.is_file())
    return sorted(str(path.relative_to(default_store())) for path in files)


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["id", "hash"])
@pytest.mark.parametrize("is_split", [False, True], ids=["whole", "split"])
def test_adding_a_store_copies_it(tmp_path, flags, is_split):
    binary = library(tmp_path / "build", *flags)
    if is_split:
        split(binary)
    symbols("add", binary, "--store", tmp_path / "release")
    symbols("add", tmp_path / "release")
    assert "libsum.so  (debug information" in symbols("list")
    assert symbols("list") == symbols("list", "--store", tmp_path / "release")


def test_relative_xdg_folder_is_ignored(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "here")
    assert default_store().is_absolute()


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["id", "hash"])
@pytest.mark.parametrize("form", ["unstripped", "binary with link", "folder", "wheel"])
def test_added_build_outlives_its_files(tmp_path, flags, form):
    given = binary = library(tmp_path / "build", *flags)
    module = module_of(binary)
    if form == "binary with link":
        split(binary)
    elif form != "unstripped":
        debug = split(binary, tmp_path / "build/debug/sum.dbg")
        given = tmp_path / "build"
        if form == "wheel":
            given = wheel(given / "sum.whl", {"a/libsum.so": binary, "b/sum.dbg": debug})
    assert "libsum.so  (debug information" in symbols("add", given)
    shutil.rmtree(tmp_path / "build")
    files = Locator().find(module)
    assert files.binary
    assert has_dwarf(files)


def test_layout_is_the_documented_one_and_gdb_reads_it(tmp_path):
    marked = library(tmp_path, "-Wl,--build-id=0xabcdef0123")
    debug = split(marked)
    plain = library(tmp_path, NO_BUILD_ID, name="plain.so")
    symbols("add", marked, plain)
    code_hash = module_of(plain).code_hash
    assert stored() == [
        *(f".build-id/ab/cdef0123{suffix}" for suffix in ("", ".debug", ".name")),
        *(f".code-hash/{code_hash}{suffix}" for suffix in (".debug", ".name")),
    ]
    debug.unlink()
    setting = f"set debug-file-directory {default_store()}"
    gdb = run([tool("gdb"), "-nx", "-batch", "-iex", setting, "-ex", "info line scale", marked])
    assert "sum.c" in gdb.stdout


def test_poorer_file_never_replaces_a_richer(tmp_path):
    binary = library(tmp_path)
    whole, module = binary.read_bytes(), elsewhere(binary)
    symbols("add", binary)
    assert "already there" in symbols("add", binary)
    objcopy("--strip-debug", binary, tmp_path / "names")
    symbols("add", split(tmp_path / "names"), split(binary), binary)
    assert Locator().find(module).debug.read_bytes() == whole


def test_adding_again_repairs_a_damaged_copy(tmp_path):
    binary = library(tmp_path)
    symbols("add", binary)
    copy = Locator().find(elsewhere(binary)).debug
    copy.write_bytes(copy.read_bytes().replace(b"scale", b"xxxxx"))
    assert "added" in symbols("add", binary)
    assert copy.read_bytes() == binary.read_bytes()


def test_copy_keeps_the_build_time(tmp_path):
    binary = library(tmp_path)
    age(binary, 5000)
    symbols("add", binary)
    copy = Locator().find(elsewhere(binary)).debug
    assert copy.stat().st_mtime_ns == binary.stat().st_mtime_ns


def test_dwz_file_comes_along(tmp_path):
    source = write(tmp_path / "a.c", "#include <stdio.h>\nFILE f; int main() { return 0; }")
    programs = [build(source, level, output=tmp_path / level[1:]) for level in ("-O0", "-O1")]
    assert run([tool("dwz"), "-m", tmp_path / "common", *programs]).returncode == 0
    symbols("add", programs[0])
    common = (tmp_path / "common").read_bytes()
    (tmp_path / "common").unlink()
    locator = Locator()
    assert locator.supplement(locator.find(elsewhere(programs[0])).debug).read_bytes() == common


def test_other_store_is_read_with_the_symbols_option(tmp_path):
    binary = library(tmp_path, NO_BUILD_ID)
    split(binary)
    symbols("add", binary, "--store", tmp_path / "shared")
    assert not has_dwarf(Locator().find(elsewhere(binary)))
    assert has_dwarf(Locator([tmp_path / "shared"]).find(elsewhere(binary)))


def test_list_and_remove(tmp_path):
    assert "holds no builds" in symbols("list")
    binary = library(tmp_path, "-s", name="a\x1b[2J.so")
    build_id = module_of(binary).build_id
    assert "give no source lines" in symbols("add", binary)
    assert symbols("list").startswith(f"{build_id}  a\\x1b[2J.so  (stripped, ")
    assert "has no build ../x" in symbols("remove", build_id, "../x", status=1)
    assert stored()
    symbols("remove", build_id)
    assert stored() == []


def test_bad_input_names_the_cause(tmp_path):
    binary = library(tmp_path / "good")
    assert "no such file" in symbols("add", binary, tmp_path / "absent", status=1)
    assert stored() == []
    empty = write(tmp_path / "empty/readme", "text")
    assert "no executable, library or debug file" in symbols("add", empty.parent, status=1)
    orphan = split(library(tmp_path, NO_BUILD_ID))
    assert "together with the binary" in symbols("add", orphan, status=1)
    assert "cannot copy" in symbols("add", binary, "--store", empty / "store", status=1)


def test_damaged_wheel_does_not_stop_the_rest(tmp_path):
    binary = library(tmp_path)
    os.truncate(wheel(tmp_path / "a.whl", {"x.so": binary}), 200)
    assert "a.whl cannot be unpacked" in symbols("add", tmp_path, status=1)
    assert has_dwarf(Locator().find(elsewhere(binary)))


def test_concurrent_adds(tmp_path):
    binary = library(tmp_path)
    jobs = [subprocess.Popen([*CRASHSCOPE, "symbols", "add", binary], cwd=ROOT) for _ in range(3)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert len(stored()) == 2
    assert Locator().find(elsewhere(binary)).debug.read_bytes() == binary.read_bytes()
