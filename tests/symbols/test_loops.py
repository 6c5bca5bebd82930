"""The loops that replace parts of pyelftools give what it gives."""

import random
import zlib

import pytest
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from crashscope.symbols.dwarf import encoding
from crashscope.symbols.dwarf.line_header import LineHeader
from crashscope.symbols.dwarf.lines import NOWHERE, read_rows
from crashscope.symbols.dwarf.nesting import Nesting
from crashscope.symbols.dwarf.scopes import read_scopes
from crashscope.symbols.dwarf.units import DebugInfo
from crashscope.symbols.elf.compression import ZLIB, inflating
from crashscope.symbols.elf.file import ElfFile
from crashscope.symbols.formats.spans import Spans
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.symbols.builds import objcopy
from tests.symbols.oracle import resolve
from tests.symbols.programs import I386, compile_cpp, dwz, live_addresses

CODE = range(0x100, 1 << 30)


@pytest.fixture(scope="module", params=["g++", f"g++ -gdwarf-3 {I386}", "clang++"])
def binary(request, tmp_path_factory):
    return compile_cpp(tmp_path_factory.mktemp("loops"), request.param)


@pytest.fixture
def units(binary):
    """Each unit, as we read it and as pyelftools does."""
    info = DebugInfo(ElfFile.open(binary).section)
    with binary.open("rb") as stream:
        theirs = list(ELFFile(stream).get_dwarf_info().iter_CUs())
        assert list(info.unit_offsets()) == [unit.cu_offset for unit in theirs]
        yield [(info.unit_at(unit.cu_offset), unit) for unit in theirs]


def test_entries_and_their_nesting(units):
    for ours, theirs in units:
        nesting = Nesting(ours)
        for die in filter(lambda die: die.tag, theirs.iter_DIEs()):
            position = die.offset - ours.offset
            abbreviation, values, end = ours.entry(position)
            start = encoding.uleb(ours.data, position)[1]
            assert end == abbreviation.skip(ours.data, start) == position + die.size
            assert len(values) == len(die.attributes)
            if name := die.attributes.get("DW_AT_name"):
                assert ours.string(abbreviation, values, 0x03) == name.value.decode()
            parent = die.get_parent()
            expected = [parent.offset - ours.offset] if parent and parent.get_parent() else []
            assert nesting.ancestors(position)[-1:] == expected


def their_ranges(die):
    attributes = die.attributes
    if "DW_AT_ranges" not in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        return [(low, high.value + (0 if high.form == "DW_FORM_addr" else low))]
    base = die.cu.get_top_DIE().attributes["DW_AT_low_pc"].value
    ranges, lists = [], die.dwarfinfo.range_lists()
    for entry in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, die.cu):
        if isinstance(entry, BaseAddressEntry):
            base = entry.base_address
        else:
            shift = 0 if entry.is_absolute else base
            ranges.append((entry.begin_offset + shift, entry.end_offset + shift))
    return ranges


def test_scopes_and_their_ranges(units):
    for ours, theirs in units:
        expected = {
            die.offset - ours.offset: [(a, b) for a, b in their_ranges(die) if a < b and a in CODE]
            for die in theirs.iter_DIEs()
            if die.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
            and {"DW_AT_ranges", "DW_AT_high_pc"} & die.attributes.keys()
        }
        found = {scope.position: scope.ranges for scope in read_scopes(ours, CODE, None)}
        assert found == {position: ranges for position, ranges in expected.items() if ranges}
        assert found


def test_line_programs(units):
    for ours, theirs in units:
        expected = {}
        for entry in theirs.dwarfinfo.line_program_for_CU(theirs).get_entries():
            if (row := entry.state) and row.address in CODE:
                place = (row.file, row.line, row.column)
                expected[row.address] = NOWHERE if row.end_sequence else place
        found = read_rows(LineHeader(ours), CODE, None)
        assert found.keys() == expected.keys()
        # One sequence may end where another starts, and then the start counts.
        assert all(found[at] == place for at, place in expected.items() if place != NOWHERE)


def test_symbols(binary):
    table = ElfFile.open(binary).symbol_table("symtab")
    with binary.open("rb") as stream:
        symbols = list(ELFFile(stream).get_section_by_name(".symtab").iter_symbols())
    functions = [s for s in symbols if s["st_info"]["type"] == "STT_FUNC" and s["st_size"]]
    assert len(functions) > 8
    for symbol in functions:
        assert symbol.name in table.names_at(symbol["st_value"])
        last = symbol["st_value"] + symbol["st_size"] - 1
        assert table.name_covering(last) in table.names_at(symbol["st_value"])


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_entries_reach_pyelftools_through_compression_and_dwz(flags, tmp_path):
    binary = compile_cpp(tmp_path, "g++")
    objcopy("--compress-debug-sections", dwz(binary, *flags))
    objcopy("--compress-debug-sections", binary)
    found = resolve(binary, live_addresses(binary))
    address = next(at for at, f in found.items() if len(f) == 2 and "clamp" in f[0].function)
    inlined, function = Symbolizer().entries(module_of(binary), address)
    assert (inlined.tag, function.tag) == ("DW_TAG_inlined_subroutine", "DW_TAG_subprogram")
    origin = inlined.get_DIE_from_attribute("DW_AT_abstract_origin")
    declaration = origin.get_DIE_from_attribute("DW_AT_specification")
    assert declaration.attributes["DW_AT_name"].value == b"clamp"
    assert Symbolizer().entries(module_of(binary), 1) == []


def leb(value):
    encoded = bytearray()
    while not -64 <= value < 64:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])


@given(st.integers(-(1 << 63), 1 << 64))
def test_numbers(value):
    data = b"\xff" + leb(value) + b"\xff"
    assert encoding.sleb(data, 1) == (value, len(data) - 1)
    assert value < 0 or encoding.uleb(data, 1) == (value, len(data) - 1)


@given(st.lists(st.integers(-(1 << 22), 1 << 22), max_size=6))
def test_line_advances_of_any_length(steps):
    header = LineHeader.__new__(LineHeader)
    header.opcode_base, header.advances, header.instruction_size = 13, [], 1
    advances = b"".join(b"\x03" + leb(step) for step in steps)
    header.program = b"\x00\x03\x02\x00\x10" + advances + b"\x01\x09\x04\x00\x00\x01\x01"
    assert read_rows(header, CODE, None) == {0x1000: (1, 1 + sum(steps), 0), 0x1004: NOWHERE}


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.just(0))), st.integers(0, 30))
def test_spans(spans, address):
    expected = [span for span in spans if span[0] <= address < span[1]]
    assert sorted(Spans(spans).covering(address)) == sorted(expected)


def test_a_section_is_inflated_only_as_far_as_it_is_read():
    data = random.Random(1).randbytes(1 << 20)
    section = inflating(ZLIB, memoryview(zlib.compress(data, 1)), len(data))
    assert section.read(1000, 10) == data[1000:1010]
    assert len(section.upto(0)) < len(data) // 10
    assert section.whole() == data
