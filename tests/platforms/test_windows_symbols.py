"""PE files in the symbolizer."""

import json
import random
import re
import shutil

import pytest

import crashscope
from crashscope.errors import CrashscopeError
from crashscope.report import sentry
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.reports import crashed_frames
from tests.support import run, tool, write

LIBRARY = """
    int *volatile nowhere;
    __attribute__((noinline)) static void hidden(void) { *nowhere = 1; }
    __declspec(dllexport) int enter(void) { hidden(); return 1; }
"""
GUID = "00112233445566778899aabbccddeeff"


def binutil(name, *arguments, **options):
    done = run([tool(f"x86_64-w64-mingw32-{name}"), *arguments], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["", f"-Wl,--build-id=0x{GUID}"], ids=["code-hash", "build-id"])
def crashed(wine, tmp_path, request):
    """A dump, and the only copy of its library. That could not load where it was linked for."""
    flags = ["-shared", "-Wl,--image-base=0x140000000", *request.param.split()]
    library = wine.build(write(tmp_path / "part.c", LIBRARY), *flags, output=tmp_path / "part.dll")
    main = 'int main(void) { return GetProcAddress(LoadLibraryA("part.dll"), "enter")(); }'
    dump = wine.run_c(tmp_path, main).path
    (tmp_path / "kept").mkdir()
    return dump, library.rename(tmp_path / "kept/renamed.dll")


def top(dump, *symbols):
    frames = crashed_frames(crashscope.symbolize(dump, symbols=symbols))
    return [(frame.function, frame.line) for frame in frames[:2]]


def test_dwarf_then_coff_symbols_then_exports(crashed):
    dump, library = crashed
    assert top(dump) == [(None, None)] * 2
    assert top(dump, library.parent) == [("hidden", 2), ("enter", 3)]
    binutil("strip", "--strip-debug", library)
    assert top(dump, library) == [("hidden", None), ("enter", None)]
    binutil("strip", library)
    assert top(dump, library) == [(None, None), ("enter", None)]


def test_a_separate_debug_file(crashed):
    dump, library = crashed
    debug = library.with_suffix(".debug")
    binutil("objcopy", "--only-keep-debug", library, debug)
    binutil("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    assert top(dump, library) == [("hidden", 2), ("enter", 3)]


def test_another_build_is_not_used(wine, crashed):
    dump, library = crashed
    source = write(library.with_suffix(".c"), LIBRARY.replace("= 1", "= 2"))
    wine.build(source, "-shared", "-Wl,--image-base=0x140000000", output=library)
    assert top(dump, library) == [(None, None)] * 2


@pytest.mark.parametrize("crashed", [f"-Wl,--build-id=0x{GUID}"], indirect=True)
def test_sentry_gets_the_guid_and_age(crashed):
    event = json.loads(sentry.render(crashscope.symbolize(crashed[0])))
    images = event["debug_meta"]["images"]
    assert "00112233-4455-6677-8899-aabbccddeeff-1" in [image["id"] for image in images]


def test_lines_agree_with_llvm(wine):
    library = wine.library / "crashscope.dll"
    listed = re.findall(r"^ +([0-9a-f]+):\t.*\tcall", binutil("objdump", "-d", library), re.M)
    addresses = [int(address, 16) for address in listed[:1500]]
    command = [tool("llvm-symbolizer-19"), "--output-style=JSON", f"--obj={library}"]
    answers = run(command, input="\n".join(map(hex, addresses))).stdout.splitlines()
    symbolizer = Symbolizer()
    found = symbolizer.resolve(module_of(library), addresses)
    assert len(addresses) == 1500
    for address, answer in zip(addresses, answers, strict=True):
        expected = [frame["Line"] or None for frame in json.loads(answer)["Symbol"]]
        assert [frame.line for frame in found[address]] == expected, hex(address)


def test_a_damaged_file_gives_a_clear_error_or_what_can_be_read(wine, tmp_path):
    library = wine.build(write(tmp_path / "part.c", LIBRARY), "-shared", "-Wl,--build-id")
    listed = re.findall(r"^(\w+) [Tt] ", binutil("nm", library), re.M)
    addresses = [int(address, 16) + 1 for address in listed]
    stripped = shutil.copy(library, tmp_path / "stripped.dll")
    binutil("strip", stripped)
    chance, named = random.Random(1), 0
    for number in range(300):
        data = bytearray(chance.choice((library, stripped)).read_bytes())
        for _ in range(chance.choice((1, 8, 60))):
            data[chance.randrange(chance.choice((1200, len(data))))] = chance.randrange(256)
        path = tmp_path / f"{number}.dll"
        path.write_bytes(data[: chance.choice((None, None, chance.randrange(len(data))))])
        symbolizer = Symbolizer()
        try:
            named += any(symbolizer.resolve(module_of(path), addresses).values())
        except CrashscopeError:
            continue
    assert named > 100
