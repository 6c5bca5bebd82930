import os
import shutil
import sys
from pathlib import Path

import pytest

from crashscope.dump.model import Module
from crashscope.errors import CrashscopeError
from crashscope.symbols.cache import file_cache
from crashscope.symbols.identity import module_of
from crashscope.symbols.model import ModuleFiles
from crashscope.symbols.search import links, vdso, wheels
from crashscope.symbols.search.locate import Locator
from tests.support import build, missing, run, tool, write
from tests.symbols.builds import (
    NO_BUILD_ID,
    age,
    elsewhere,
    has_dwarf,
    isolate,
    library,
    moved,
    objcopy,
    split,
    wheel,
)

both_identities = pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["id", "hash"])


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    isolate(monkeypatch, tmp_path_factory.mktemp("user"))


def find(module, *symbols):
    return Locator(symbols).find(module)


def note(files):
    (text,) = files.notes
    return text


@both_identities
def test_recorded_path_in_the_home_folder(tmp_path, monkeypatch, flags):
    binary = library(tmp_path, *flags)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert find(elsewhere(binary, "~/libsum.so")) == ModuleFiles(binary, binary)


@both_identities
def test_rebuilt_binary_is_refused_unless_it_is_the_same(tmp_path, flags):
    module = module_of(library(tmp_path, *flags))
    again = library(tmp_path, *flags)
    assert find(module) == ModuleFiles(again, again)
    library(tmp_path, *flags, factor=99)
    files = find(module)
    assert files[:2] == (None, None)
    assert "was rebuilt" in note(files)
    assert "--symbols" in note(files)


def test_missing_binary_note_has_the_build_id(tmp_path):
    module = elsewhere(library(tmp_path))
    assert f"(build ID {module.build_id}) is not on this machine" in note(find(module))


@pytest.mark.parametrize(
    ("folder", "fix"), [("app", "build it with -g"), ("lib/site-packages/sum", "its maintainers")]
)
def test_stripped_binary_note_suits_its_origin(tmp_path, folder, fix):
    binary = library(tmp_path / folder, "-s")
    files = find(module_of(binary))
    assert files[:2] == (binary, binary)
    assert fix in note(files)


@pytest.mark.parametrize("by", ["sys.path", "VIRTUAL_ENV"])
def test_current_environment(tmp_path, monkeypatch, by):
    packages = tmp_path / "lib/python3.12/site-packages"
    binary = library(packages / "sum")
    if by == "sys.path":
        monkeypatch.syspath_prepend(packages)
    else:
        monkeypatch.setenv(by, str(tmp_path))
    module = elsewhere(binary, "/srv/venv/lib/python3.12/site-packages/sum/libsum.so")
    assert find(module) == ModuleFiles(binary, binary)


@both_identities
@pytest.mark.parametrize("place", ["app", "app/.debug", "system{root}/app"])
def test_debug_link(tmp_path, monkeypatch, flags, place):
    monkeypatch.setattr(links, "SYSTEM_FOLDERS", [tmp_path / "system"])
    binary = library(tmp_path / "app", *flags)
    debug = split(binary, tmp_path / place.format(root=tmp_path) / "sum.dbg")
    assert find(module_of(binary)) == ModuleFiles(binary, debug)


@both_identities
def test_linked_debug_file_of_another_build_is_refused(tmp_path, flags):
    binary = library(tmp_path, *flags)
    debug = split(binary)
    split(library(tmp_path / "later", *flags, factor=99), debug)
    files = find(module_of(binary))
    assert files.debug == binary
    assert f"{debug} is of another build" in note(files)


def test_system_debug_package():
    maps = Path("/proc/self/maps").read_text().split()
    module = module_of(Path(next(word for word in maps if word.endswith("/libc.so.6"))))
    expected = Path(f"/usr/lib/debug/.build-id/{module.build_id[:2]}/{module.build_id[2:]}.debug")
    if not expected.exists():
        missing("libc6-dbg")
    assert find(module) == ModuleFiles(Path(module.path), expected)


@both_identities
@pytest.mark.parametrize("form", ["files", "folder", "wheel", "folder of wheels"])
def test_symbols_option(tmp_path, flags, form):
    binary = library(tmp_path / "build", *flags)
    module = elsewhere(binary)
    debug = split(binary, tmp_path / "build/deep/er/sum.dbg")
    binary = moved(binary, tmp_path / "build/renamed")
    packed = wheel(tmp_path / "dist/sum.whl", {"sum/renamed": binary, "debug/sum.dbg": debug})
    given = {
        "files": [debug, binary],
        "folder": [tmp_path / "build"],
        "wheel": [packed],
        "folder of wheels": [tmp_path / "dist"],
    }
    files = find(module, *given[form])
    assert files.binary.read_bytes() == binary.read_bytes()
    assert files.debug.read_bytes() == debug.read_bytes()
    assert files.notes == ()


def test_debug_file_alone_is_enough(tmp_path):
    debug = split(library(tmp_path))
    assert find(elsewhere(debug), debug) == ModuleFiles(None, debug)


def test_fullest_symbol_table_wins(tmp_path):
    named = library(tmp_path, "-g0")
    objcopy("--strip-all", named, tmp_path / "stripped.so")
    files = find(module_of(tmp_path / "stripped.so"), named)
    assert files[:2] == (tmp_path / "stripped.so", named)


def test_truncated_debug_file_gives_way_to_a_whole_one(tmp_path):
    binary = library(tmp_path / "app")
    debug = split(binary)
    whole = Path(shutil.copy(debug, tmp_path))
    os.truncate(debug, debug.stat().st_size // 2)
    assert find(module_of(binary), whole).debug == whole


def test_wrong_version_of_a_wheel_is_named(tmp_path):
    module = elsewhere(library(tmp_path))
    packed = wheel(tmp_path / "sum-2.whl", {"sum/libsum.so": library(tmp_path, factor=99)})
    files = find(module, packed)
    assert files[:2] == (None, None)
    assert f"sum/libsum.so in {packed} is of another build" in note(files)


def test_wheel_is_unpacked_once_and_again_when_replaced(tmp_path, monkeypatch):
    first = elsewhere(library(tmp_path))
    packed = wheel(tmp_path / "sum.whl", {"libsum.so": tmp_path / "libsum.so"})
    files = find(first, packed)
    with monkeypatch.context() as patch:
        patch.setattr(wheels, "_opened", None)
        assert find(first, packed) == files
    second = elsewhere(library(tmp_path, factor=99))
    age(wheel(packed, {"libsum.so": tmp_path / "libsum.so"}), 10)
    assert has_dwarf(find(second, packed))
    assert not has_dwarf(find(first, packed))


def test_member_names_do_not_pick_where_we_write(tmp_path):
    binary = library(tmp_path)
    packed = wheel(tmp_path / "sum.whl", {f"{'../' * 20}{tmp_path}/planted.so": binary})
    assert find(elsewhere(binary), packed).binary.parent == file_cache.path_of("")
    assert not (tmp_path / "planted.so").exists()


def test_damaged_wheel_costs_a_note(tmp_path):
    binary = library(tmp_path)
    packed = wheel(tmp_path / "sum.whl", {"libsum.so": binary})
    os.truncate(packed, 300)
    assert f"{packed} cannot be unpacked" in note(find(elsewhere(binary), packed))


def test_wheel_works_without_a_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(write(tmp_path / "a-file", "")))
    binary = library(tmp_path)
    assert has_dwarf(find(elsewhere(binary), wheel(tmp_path / "sum.whl", {"libsum.so": binary})))


def test_file_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(file_cache, "LARGEST_TOTAL", 250)
    for name, hours in [("oldest", 9), ("older", 5), ("old", 2), ("new", 0)]:
        with file_cache.adding(file_cache.path_of(name)) as partial:
            partial.write_bytes(bytes(100))
            age(partial, hours * 3600)
    assert sorted(os.listdir(file_cache.path_of(""))) == ["new", "old"]


def test_unusable_symbols_path_is_an_error(tmp_path):
    with pytest.raises(CrashscopeError, match="absent: no such file"):
        Locator([tmp_path / "absent"])
    with pytest.raises(CrashscopeError, match=r"sum\.c: not an executable"):
        Locator([write(tmp_path / "sum.c", "int x;")])


def test_hostile_paths_neither_hang_nor_match(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "device").symlink_to("/dev/zero")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    paths = [*map(str, tmp_path.iterdir()), "/dev/zero", "/proc/self/environ", "/", ""]
    paths += ["a\0b", "~nobody/x", "~\0/x", "x" * 9000, "a/" * 9000, "\ud800"]
    for path in paths:
        files = find(Module(path, 0, 0, 0, "ab" * 20), tmp_path)
        assert files[:2] == (None, None)
        assert "cannot be used" in note(files) or "not on this machine" in note(files)


def test_build_id_cannot_name_a_path(tmp_path):
    binary = library(tmp_path)
    files = find(module_of(binary)._replace(build_id=f"../../../../../..{binary}"))
    assert files[:2] == (None, None)
    assert "no valid build ID" in note(files)


def test_vdso(tmp_path):
    (tmp_path / "own").write_bytes(vdso._own_image())
    module = elsewhere(tmp_path / "own", "linux-vdso.so.1")
    files = find(module)
    assert b"__vdso_clock_gettime" in files.binary.read_bytes()
    assert files.notes == ()
    foreign = find(module._replace(build_id="ab" * 20))
    assert foreign.binary is None
    assert "another kernel" in note(foreign)


def test_supplement_is_found_by_identity(tmp_path):
    source = write(tmp_path / "a.c", "#include <stdio.h>\nFILE f; int main() { return 0; }")
    programs = [build(source, level, output=tmp_path / level[1:]) for level in ("-O0", "-O1")]
    common = tmp_path / "common.dwz"
    assert run([tool("dwz"), "-m", common, *programs]).returncode == 0
    assert Locator().supplement(programs[0]) == common
    kept = moved(common, tmp_path / "kept/other-name")
    shutil.copy(programs[1], common)
    assert Locator().supplement(programs[0]) is None
    assert Locator([kept.parent]).supplement(programs[0]) == kept


def test_local_search_imports_nothing_heavy(tmp_path):
    script = """
import sys, pathlib
from crashscope.symbols import identity
from crashscope.symbols import inference
from crashscope.symbols.search import locate
from crashscope.symbols import source
assert locate.Locator().find(identity.module_of(pathlib.Path(sys.argv[1]))).notes
print(*{name.partition(".")[0] for name in sys.modules})
"""
    done = run([sys.executable, "-c", script, library(tmp_path, "-s")])
    assert "crashscope" in done.stdout, done.stderr
    heavy = {"elftools", "urllib3", "rich", "capstone", "platformdirs", "socket"}
    assert not heavy & set(done.stdout.split())
