"""Names from symbol tables, where there is no DWARF."""

import lzma

import pytest

from crashscope.symbols.demangle import demangle, function_name, type_name
from crashscope.symbols.model import SourceFrame
from tests.support import build, write
from tests.symbols.builds import objcopy
from tests.symbols.oracle import resolve
from tests.symbols.programs import compile_cpp, live_addresses, succeed

ASSEMBLY = """
    .text
    .macro function name, size
    .type \\name, @function
    \\name: .fill \\size, 1, 0x90
    .size \\name, \\size
    .endm
    .globl exported, __exported, sizeless, last
    .type __exported, @function
    .size __exported, 16
    __exported:
    function exported, 16
    padding: .fill 16, 1, 0x90
    function a, 0
    .size a, 4
    function hidden, 16
    function hidden.cold.1, 16
    sizeless: .fill 200, 1, 0x90
    function last, 16
"""


@pytest.fixture
def library(tmp_path):
    """A library, and the address of each of its symbols."""
    source = write(tmp_path / "code.s", ASSEMBLY)
    path = build(source, "-g0", "-shared", "-nostdlib", compiler="gcc")
    lines = [line.split() for line in succeed("llvm-nm-19", path).splitlines()]
    return path, {name: int(address, 16) for address, _, name in lines}


def named(binary, address):
    return [(frame.function, frame.origin) for frame in resolve(binary, [address])[address]]


def test_a_name_reaches_to_the_end_of_its_symbol(library):
    path, at = library
    assert resolve(path, [at["exported"] + 15]) == {
        at["exported"] + 15: (SourceFrame("exported", origin="symtab"),)
    }
    assert named(path, at["padding"]) == []
    assert named(path, at["a"] + 3) == [("a", "symtab")]
    assert named(path, at["a"] + 4) == [("hidden", "symtab")]
    assert named(path, at["hidden.cold.1"]) == [("hidden", "symtab")]
    assert named(path, at["sizeless"] + 199) == [("sizeless", "symtab")]
    assert named(path, at["last"] + 16) == named(path, 0) == named(path, (1 << 64) - 1) == []


def test_a_stripped_function_does_not_get_the_name_of_an_export(library):
    path, at = library
    objcopy("--strip-all", path)
    assert named(path, at["exported"]) == [("exported", "dynsym")]
    assert named(path, at["hidden"]) == named(path, at["sizeless"] + 1) == []


def test_mini_debug_info(library, tmp_path):
    path, at = library
    mini = tmp_path / "mini"
    objcopy("--only-keep-debug", path, mini)
    objcopy("--strip-all", "--keep-symbol=hidden", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    objcopy("--strip-all", f"--add-section=.gnu_debugdata={mini}", path)
    assert named(path, at["hidden"] + 5) == [("hidden", "symtab")]
    assert named(path, at["exported"]) == [("exported", "dynsym")]
    assert named(path, at["hidden.cold.1"]) == []


def test_mapping_symbols_are_not_names(tmp_path):
    binary = compile_cpp(tmp_path, "aarch64-linux-gnu-g++ -g0")
    assert " $x" in succeed("llvm-nm-19", "--special-syms", binary)
    names = {
        f.function for frames in resolve(binary, live_addresses(binary)).values() for f in frames
    }
    assert "geometry::measure(int)" in names
    assert not any(name.startswith("$") for name in names)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("main", "main"),
        ("sort.constprop.0.isra.0", "sort"),
        ("work._omp_fn.0", "work._omp_fn.0"),
        ("runtime.main", "runtime.main"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("_ZN1a1bEi.cold", "a::b(int)"),
        ("_Znonsense", "_Znonsense"),
        ("_Run", "_Run"),
        ("?run@Task@@QEAAXXZ", "public: void __cdecl Task::run(void)"),
        ("_RNvCs1234_5words5count", "words::count"),
        ("_ZN5words5count17h0123456789abcdefE.llvm.42", "words::count"),
        (
            "_ZN40_$LT$$RF$T$u20$as$u20$core..fmt..Foo$GT$3fmt28_$u7b$$u7b$closure$u7d$$u7d$"
            "17h0123456789abcdefE",
            "<&T as core::fmt::Foo>::fmt::{{closure}}",
        ),
    ],
)
def test_function_names(symbol, name):
    assert function_name(symbol) == name


def test_names_that_would_exhaust_the_demangler_stay_as_they_are():
    for depth in (8000, 1_000_000):
        assert demangle("_Z1f" + "P" * depth + "i").startswith(("f(int*", "_Z1fP"))
    assert type_name("N5boost10wrapexceptINS_5errorEEE") == "boost::wrapexcept<boost::error>"
    doubling = "1AI1B" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert type_name(doubling + "E") == doubling + "E"
    for text in "not a type", "1\0", "1\udcff":
        assert type_name(text) == text
