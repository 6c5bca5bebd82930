"""The cache: quick, bounded, and never the cause of a wrong answer."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crashscope.symbols import symbolizer
from crashscope.symbols.cache import results
from crashscope.symbols.dwarf.reader import DwarfReader
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.support import ROOT, run, write
from tests.symbols.builds import isolate, library, split
from tests.symbols.oracle import resolve
from tests.symbols.programs import compile_cpp, live_addresses


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return compile_cpp(tmp_path_factory.mktemp("cached"), "g++")


def test_values_come_back_by_kind_and_key():
    results.store("kind", "key\n\udcff", {"a": [1, None, "é"]})
    assert results.load("kind", "key\n\udcff") == {"a": [1, None, "é"]}
    assert results.load("kind", "key") is results.load("other", "key\n\udcff") is None


def test_any_damage_is_a_miss():
    results.store("kind", "key", ["line", 12])
    (path,) = results.folder().iterdir()
    intact = path.read_bytes()
    for at in range(len(intact)):
        for damaged in intact[:at], intact[:at] + bytes([intact[at] ^ 1]) + intact[at + 1 :]:
            path.write_bytes(damaged)
            assert results.load("kind", "key") is None


@pytest.mark.parametrize(
    ("changed", "loaded"),
    [
        ("crashscope/report/text.py", "1"),
        ("crashscope/symbols/demangle.py", "None"),
        ("crashscope/analysis/instruction/x86_trace.py", "None"),
        ("crashscope/pipeline/code.py", "None"),
        ("crashscope/dump/model.py", "None"),
        ("capstone-5.0.9.dist-info/METADATA", "None"),
    ],
)
def test_results_of_other_code_are_a_miss(tmp_path, changed, loaded):
    site = tmp_path / "site"
    unneeded = shutil.ignore_patterns("native", "lib", "__pycache__")
    shutil.copytree(ROOT / "crashscope", site / "crashscope", ignore=unneeded)
    write(site / "capstone/__init__.py", "")

    def call(expression):
        script = f"from crashscope.symbols.cache.results import *; print({expression})"
        return run([sys.executable, "-c", script], cwd=site).stdout.strip()

    call("store('kind', 'key', 1)")
    (site / changed).parent.mkdir(exist_ok=True)
    with (site / changed).open("a") as file:
        file.write("# a fix\n")
    assert call("load('kind', 'key')") == loaded


def test_it_is_bounded_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setattr(results, "LIMIT", 2 << 20)
    results.store("kind", "in use", 1)
    for number in range(60):
        results.store("kind", str(number), "x" * 100_000)
        for path in results.folder().iterdir():  # so that coarse clocks give no ties
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
        assert results.load("kind", "in use") == 1
        assert sum(path.stat().st_size for path in results.folder().iterdir()) <= results.LIMIT
    assert results.load("kind", "59")
    assert results.load("kind", "0") is None


def test_readers_never_see_half_of_a_write():
    def write_and_read(letter):
        for _ in range(30):
            results.store("kind", "key", letter * 50_000)
            assert results.load("kind", "key") in [each * 50_000 for each in "abcd"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, "abcd"))
    assert len(list(results.folder().iterdir())) == 1


def test_lookups_work_without_it(binary, monkeypatch):
    addresses = live_addresses(binary)
    expected = resolve(binary, addresses)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert resolve(binary, addresses) == expected


def test_cached_answers_need_no_reader(binary):
    script = f"""
import sys, pathlib
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
print(Symbolizer().resolve(module_of(pathlib.Path(sys.argv[1])), {live_addresses(binary)[::20]}))
print([m for m in sys.modules if any(w in m for w in ("elftools", "dwarf", "cxxfilt", "demumble"))])
"""
    cold, cached = (run([sys.executable, "-c", script, binary]).stdout.split("\n") for _ in "12")
    assert "geometry::" in cold[0]
    assert cached[0] == cold[0]
    assert cached[1] == "[]" != cold[1]


def test_new_addresses_in_cached_units_need_no_dwarf(binary, monkeypatch, tmp_path):
    addresses = live_addresses(binary, keep_filler=True)
    expected = resolve(binary, addresses[1::2])
    isolate(monkeypatch, tmp_path / "again")
    resolve(binary, addresses[::2])
    monkeypatch.delattr(DwarfReader, "table")
    assert resolve(binary, addresses[1::2]) == expected


def test_debug_information_that_arrives_later_is_used(binary, tmp_path):
    stripped = tmp_path / shutil.copy(binary, tmp_path)
    debug = split(stripped, tmp_path / "elsewhere/program.debug", link=False)
    addresses = live_addresses(binary)[::10]
    assert not any(f.line for frames in resolve(stripped, addresses).values() for f in frames)
    assert resolve(stripped, addresses, [debug]) == resolve(binary, addresses)


def test_remembered_values_belong_to_one_build(tmp_path):
    modules = [module_of(library(tmp_path / str(n), factor=n)) for n in (3, 5)]
    assert Symbolizer().cached(modules[0], "kind", "key", lambda: None) is None
    assert Symbolizer().cached(modules[0], "kind", "key", lambda: "again") is None
    assert Symbolizer().cached(modules[1], "kind", "key", lambda: "other") == "other"


def test_many_builds_do_not_use_up_descriptors(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(symbolizer, "OPEN_BUILDS", 4)
    before, shared = len(os.listdir("/proc/self/fd")), Symbolizer()
    addresses = live_addresses(binary)[::50]
    for number in range(20):
        copy = tmp_path / shutil.copy(binary, tmp_path / str(number))
        assert any(shared.resolve(module_of(copy), addresses).values())
    assert len(os.listdir("/proc/self/fd")) <= before + 4
