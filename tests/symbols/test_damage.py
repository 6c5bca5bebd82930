"""A damaged debug file costs only its own detail, with a note."""

import random
import shutil
import struct

import pytest
from elftools.elf.elffile import ELFFile

from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.symbols import fuzz
from tests.symbols.builds import objcopy
from tests.symbols.oracle import resolve
from tests.symbols.programs import compile_cpp, live_addresses


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A binary, and a stack with an inlined call in each of its two units, by address."""
    binary = compile_cpp(tmp_path_factory.mktemp("damage"), "g++")
    found = resolve(binary, live_addresses(binary))
    return binary, dict(
        next((at, f) for at, f in found.items() if len(f) == 2 and f[1].function == name)
        for name in ("geometry::measure(int)", "area(int, int)")
    )


@pytest.fixture
def binary(original, tmp_path):
    return tmp_path / shutil.copy(original[0], tmp_path)


def overwrite(binary, section, position, data):
    with binary.open("r+b") as stream:
        stream.seek(ELFFile(stream).get_section_by_name(section)["sh_offset"] + position)
        stream.write(data)


def read(binary, original):
    """The two stacks, and the one note. A second run must say the same."""
    module, results = module_of(binary), []
    for symbolizer in Symbolizer(), Symbolizer():
        found = symbolizer.resolve(module, original[1])
        results.append((*found.values(), *symbolizer.notes(module)))
    assert results[0] == results[1]
    assert str(binary) in results[0][-1]
    return results[0]


def test_a_unit_of_a_future_version_costs_only_itself(binary, original):
    overwrite(binary, ".debug_info", 4, struct.pack("<H", 9))
    first, second, note = read(binary, original)
    assert [(f.function, f.line, f.origin) for f in first] == [
        ("geometry::measure(int)", None, "symtab")
    ]
    assert second == list(original[1].values())[1]
    assert "DWARF version 9 is not supported" in note


def test_a_damaged_line_program_leaves_the_functions(binary, original):
    overwrite(binary, ".debug_line", 0, b"\xff\xff\xff\x7f")
    first, _, note = read(binary, original)
    intact = next(iter(original[1].values()))
    assert [(f.function, f.line) for f in first] == [(f.function, None) for f in intact]
    assert "line program is cut short" in note


def test_damaged_entries_leave_the_lines(binary, original):
    overwrite(binary, ".debug_info", 0x30, b"\xff" * 200)
    (frame,), _, _ = read(binary, original)
    inner, outer = next(iter(original[1].values()))
    assert frame[:3] == (outer.function, inner.file, inner.line)


def test_damaged_aranges_cost_nothing(binary, original):
    overwrite(binary, ".debug_aranges", 10, b"\x03")
    assert read(binary, original)[:2] == tuple(original[1].values())


@pytest.mark.parametrize(
    ("position", "data", "cause"),
    [
        (0, b"\x07", "compression method 7 is not supported"),
        (8, struct.pack("<Q", 1 << 50), "claims an impossible size"),
        (24, b"\xff" * 8, "compressed section is corrupt"),
    ],
)
def test_a_damaged_compressed_section_leaves_the_symbols(position, data, cause, binary, original):
    objcopy("--compress-debug-sections=zlib", binary)
    overwrite(binary, ".debug_info", position, data)
    (first,), (second,), note = read(binary, original)
    assert (first.function, second.function) == ("geometry::measure(int)", "area(int, int)")
    assert cause in note


@pytest.mark.parametrize("kind", fuzz.KINDS)
def test_random_damage(kind, tmp_path):
    target, chance = fuzz.Target(tmp_path, kind), random.Random(kind)
    assert sum(bool(target.try_once(chance)) for _ in range(80)) > 3
