"""DWARF as compilers and linkers emit it, against marked source lines and llvm-symbolizer."""

import re
import shutil

import pytest

from crashscope.symbols import module_reader
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.support import marked_line, write
from tests.symbols import oracle
from tests.symbols.builds import isolate, objcopy, split
from tests.symbols.programs import (
    GC,
    I386,
    LLD,
    SOURCES,
    compile_cpp,
    compile_rust,
    dwz,
    live_addresses,
    succeed,
)

BUILDS = [
    "g++",
    "g++ -O0",
    "g++ -gdwarf-2",
    "g++ -gdwarf-3 -no-pie",
    "g++ -gdwarf-4 -flto",
    "g++ -gdwarf64",
    "g++ -gsplit-dwarf",
    f"g++ {I386}",
    "aarch64-linux-gnu-g++",
    "clang++",
    "clang++ -gdwarf-4 -gsplit-dwarf",
    f"clang++ {LLD} {GC} -Wl,--icf=all",
    f"clang++ {LLD} -flto -gdwarf-4",
    f"clang++ {LLD} -fbasic-block-sections=all",
]
DOT = "geometry::Vector<int>::dot(geometry::Vector<int> const&) const"
NORM = "int geometry::norm<int>(geometry::Vector<int> const&)"


def place(name, marker):
    return str(SOURCES / name), marked_line(SOURCES / name, marker)


def stacks_at(found, name, marker):
    """The distinct stacks whose innermost frame is on a marked line, without their columns."""
    wanted = place(name, marker)
    return {
        tuple((f.function, f.file, f.line, f.inlined) for f in frames)
        for frames in found.values()
        if frames
        and frames[0][1:3] == wanted
        and frames[0].function  # the padding after a function has its last line, but no name
    }


def functions_at(found, name, marker):
    return {tuple(frame[0] for frame in stack) for stack in stacks_at(found, name, marker)}


def check_marked_lines(found):
    assert (
        (DOT, *place("shapes.h", "in dot"), True),
        (NORM, *place("shapes.h", "calls dot"), False),
    ) in stacks_at(found, "shapes.h", "in dot")
    ((clamp, measure),) = functions_at(found, "shapes.cpp", "in clamp")
    assert clamp.removesuffix("(int)") == "geometry::(anonymous namespace)::clamp"
    assert measure == "geometry::measure(int)"
    assert functions_at(found, "shapes.cpp", "cold path") == {(measure,)}
    assert functions_at(found, "shapes.cpp", "in C function") == {("plain_entry",)}
    assert functions_at(found, "shapes.cpp", "in local class") == {
        ("geometry::survey(int)::Local::twice(int)",)
    }
    ((closure, repeat),) = functions_at(found, "shapes.cpp", "in lambda")
    assert closure.startswith("geometry::survey(int)::")
    assert "::operator()" in closure
    assert repeat.startswith("void geometry::repeat<")


def everything(binary, symbols=()):
    return oracle.resolve(binary, live_addresses(binary), symbols)


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A binary, its addresses, and what they resolve to."""
    binary = compile_cpp(tmp_path_factory.mktemp("original"), "g++")
    return binary, everything(binary)


@pytest.fixture
def copy(original, tmp_path):
    return tmp_path / shutil.copy(original[0], tmp_path)


@pytest.mark.parametrize("command", BUILDS)
def test_every_address_of_a_build(command, tmp_path, monkeypatch):
    binary = compile_cpp(tmp_path, command)
    found = everything(binary)
    check_marked_lines(found)
    assert oracle.disagreements(binary, list(found), found=found) == []

    # Reading only as far as a few addresses need gives the same as reading whole units.
    isolate(monkeypatch, tmp_path / "again")
    monkeypatch.setattr(module_reader, "MANY_LOOKUPS", 1 << 30)
    symbolizer, module, sample = Symbolizer(), module_of(binary), list(found)[::5]
    for start in range(40):
        few = sample[start::40]
        assert symbolizer.resolve(module, few) == {address: found[address] for address in few}
    assert symbolizer.notes(module) == ()


@pytest.mark.parametrize("command", [f"g++ {GC}", f"g++ -gdwarf-4 -fuse-ld=gold {GC}"])
def test_discarded_code_hides_nothing(command, tmp_path):
    """These linkers leave it at address 0, from where it reaches over the real code."""
    found = everything(compile_cpp(tmp_path, command))
    check_marked_lines(found)
    assert not stacks_at(found, "area.cpp", "discarded")
    assert "never_called(int)" not in {f.function for frames in found.values() for f in frames}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method, original, copy):
    objcopy(f"--compress-debug-sections={method}", copy)
    assert copy.stat().st_size < original[0].stat().st_size
    assert everything(copy) == original[1]


def test_without_aranges(original, copy):
    objcopy("--remove-section=.debug_aranges", copy)
    assert everything(copy) == original[1]


def test_aranges_that_list_only_some_units(tmp_path):
    succeed("clang++", "-g", "-O2", "-c", SOURCES / "shapes.cpp", cwd=tmp_path)
    sources = [SOURCES / "area.cpp", tmp_path / "shapes.o"]
    found = everything(compile_cpp(tmp_path, "g++", sources))
    assert functions_at(found, "shapes.cpp", "in C function") == {("plain_entry",)}
    assert (DOT, "area(int, int)") in functions_at(found, "shapes.h", "in dot")


def test_separate_debug_file(original, copy):
    split(copy)
    assert oracle.resolve(copy, original[1]) == original[1]


def test_library_rewritten_as_auditwheel_does(tmp_path):
    library = compile_cpp(tmp_path, "g++ -shared -fPIC")
    before = everything(library)
    succeed("patchelf", "--set-soname", "x" * 300, "--set-rpath", "$ORIGIN/../a.libs", library)
    assert oracle.resolve(library, before) == before
    check_marked_lines(before)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_dwz(flags, original, copy):
    supplement = dwz(copy, *flags)
    module, symbolizer = module_of(copy), Symbolizer()
    hidden = supplement.rename(supplement.with_name("hidden"))
    without = symbolizer.resolve(module, original[1])
    assert "a file that dwz made" in symbolizer.notes(module)[0]
    for address, frames in original[1].items():
        assert [f.line for f in without[address]] == [f.line for f in frames]
        assert without[address][-1:] == () or without[address][-1].function == frames[-1].function

    hidden.rename(supplement)
    assert everything(copy) == original[1]


@pytest.mark.parametrize(
    ("command", "packer"),
    [("g++ -gdwarf-4 -gsplit-dwarf", "dwp"), ("clang++ -gdwarf-5 -gsplit-dwarf", "llvm-dwp-19")],
)
def test_split_dwarf_packaged_or_lost(command, packer, tmp_path):
    binary = compile_cpp(tmp_path, command)
    succeed(packer, "-e", binary, "-o", "package", cwd=tmp_path)
    first, second = sorted(tmp_path.glob("*.dwo"))
    first.replace(second)  # so one is missing, and one is of another unit

    module, symbolizer = module_of(binary), Symbolizer()
    found = symbolizer.resolve(module, live_addresses(binary))
    assert functions_at(found, "shapes.cpp", "in clamp") == {("geometry::measure(int)",)}
    assert ".dwo is missing or of another build" in symbolizer.notes(module)[0]

    (tmp_path / "package").rename(tmp_path / "program.dwp")
    check_marked_lines(everything(binary))


def test_clones_made_at_link_time_have_the_name_of_their_function(tmp_path):
    binary = compile_cpp(tmp_path, "g++ -flto -flto-partition=max")
    assert re.search(r"_Z\w+\.(isra|constprop)", succeed("llvm-dwarfdump-19", binary))
    check_marked_lines(everything(binary))


def test_line_tables_only_take_qualified_names_from_symbols(tmp_path):
    found = everything(compile_cpp(tmp_path, "clang++ -gline-tables-only"))
    assert functions_at(found, "shapes.cpp", "in clamp") == {("clamp", "geometry::measure(int)")}


def test_functions_nested_in_c(tmp_path):
    source = write(
        tmp_path / "nested.c",
        """
        volatile int sink;
        int main(void) {
            __attribute__((noinline)) void inner(void) {
                sink = 1; // nested
            }
            inner();
        }
        """,
    )
    binary = compile_cpp(tmp_path, "gcc", [source])
    line = marked_line(source, "nested")
    address = next(a for a, f in everything(binary).items() if f and f[0].line == line)
    shutil.rmtree(tmp_path / "cache")
    assert [frame[:3] for frame in oracle.resolve(binary, [address])[address]] == [
        ("inner", str(source), line)
    ]


def test_rust(tmp_path):
    binary = compile_rust(tmp_path)
    symbols = succeed("llvm-nm-19", "--print-size", binary).splitlines()
    start, size = next(line.split()[:2] for line in symbols if "5words5count" in line)
    found = oracle.resolve(binary, range(int(start, 16), int(start, 16) + int(size, 16)))
    names = {tuple(f.function for f in frames[-2:]) for frames in found.values()}
    assert any(
        inner.startswith("<alloc::vec::Vec<") and inner.endswith(" as words::text::Weigh>::weigh")
        for inner, *outer in names
        if outer == ["words::count"]
    )
    assert oracle.disagreements(binary, oracle.random_addresses(binary, 1000)) == []


def test_paths_through_a_linked_folder_lead_to_the_file(tmp_path):
    source = write(tmp_path / "real/main.c", "int main(void) { return 0; }\n")
    (tmp_path / "real/build").mkdir()
    (tmp_path / "link").symlink_to("real/build")
    binary = compile_cpp(tmp_path, "gcc", [tmp_path / "link/../main.c"])
    assert {f.file for frames in everything(binary).values() for f in frames} == {None, str(source)}
