"""The `resolve` command."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from crashscope.cli.commands import group
from crashscope.symbols.symbolizer import LARGE_BATCH
from tests.support import CRASHSCOPE, ROOT, build, marked_line, write
from tests.symbols.builds import split
from tests.symbols.oracle import resolve
from tests.symbols.programs import SOURCES, compile_cpp, live_addresses


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return compile_cpp(tmp_path_factory.mktemp("resolve"), "g++")


@pytest.fixture(scope="module")
def found(binary):
    return resolve(binary, live_addresses(binary))


@pytest.fixture(scope="module")
def inlined(found):
    """An address in `clamp`."""
    line = marked_line(SOURCES / "shapes.cpp", "in clamp")
    return next(at for at, frames in found.items() if len(frames) == 2 and frames[0].line == line)


def invoke(*arguments, text=None):
    words = ["resolve", *map(str, arguments)]
    return CliRunner().invoke(group, words, input=text, catch_exceptions=False)


def test_text(binary, inlined):
    source = SOURCES / "shapes.cpp"
    inner, outer = marked_line(source, "in clamp"), marked_line(source, "calls clamp")
    result = invoke(binary, f"{inlined:x}", "0")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        f"{inlined:#x} geometry::(anonymous namespace)::clamp at {source}:{inner}:10",
        f"    inlined into geometry::measure(int) at {source}:{outer}:17",
        "0x0 ??",
    ]


def test_json_has_a_line_for_each_address_in_the_order_given(binary, found):
    addresses = [*reversed(found), *found]
    result = invoke("--format", "json", binary, text="\n".join(map(hex, addresses)))
    shared = {"language": "native", "module": str(binary)}
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"address": hex(at), "frames": [frame._asdict() | shared for frame in found[at]]}
        for at in addresses
    ]


@pytest.mark.parametrize("format_name", ["text", "json"])
def test_a_long_list_gets_the_answers_of_short_ones(tmp_path, format_name):
    binary = compile_cpp(tmp_path, "clang++")  # which gives some code no line or no column
    words = list(map(hex, live_addresses(binary)))
    assert len(words) > LARGE_BATCH
    parts = (words[at : at + LARGE_BATCH] for at in range(0, len(words), LARGE_BATCH))
    short = "".join(invoke("--format", format_name, binary, *part).stdout for part in parts)
    assert invoke("--format", format_name, binary, *words).stdout == short


def test_lists_as_people_save_them(binary, inlined):
    text = f"\ufeff0X{inlined:016X},\r\n\r\n  +{inlined:#x}\t{inlined:x}"
    assert invoke(binary, text=text.encode()).stdout == invoke(binary, hex(inlined)).stdout * 3
    assert invoke(binary, text="").stdout == ""


def test_addresses_as_other_tools_print_them(binary, inlined):
    text = f"program+{inlined:#x} [{inlined:#x}] (+{inlined:#x}) {inlined:x}:"
    assert invoke(binary, "-", text=text).stdout == invoke(binary, hex(inlined)).stdout * 4
    assert "Subtract where the binary was loaded" in invoke(binary, "0x55d0c0de1189").stderr


@pytest.mark.parametrize(
    "word", ["main", "main+0x12", "-5", "0x", "1" * 17, "\x1b[2J", "z" * 100_000]
)
def test_a_bad_address_is_named_after_the_answers_before_it(word, binary):
    result = invoke(binary, text=f"0\n{word}\n1\n")
    assert (result.exit_code, result.stdout) == (1, "0x0 ??\n")
    assert "is not an address" in result.stderr
    assert result.stderr.strip().isprintable()
    assert len(result.stderr) < 200


def test_it_answers_before_the_input_ends(binary, inlined):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    with subprocess.Popen([*CRASHSCOPE, "resolve", "--format=json", binary], **pipes) as process:
        for address, depth in (inlined, 2), (0, 0), (inlined, 2):
            print(hex(address), file=process.stdin, flush=True)
            assert len(json.loads(process.stdout.readline())["frames"]) == depth
    assert process.returncode == 0


def test_a_stripped_binary_gets_advice_and_its_debug_file_gets_lines(binary, inlined, tmp_path):
    stripped = tmp_path / "stripped"
    stripped.write_bytes(binary.read_bytes())
    debug = split(stripped, tmp_path / "kept/program.debug", link=False)
    result = invoke(stripped, hex(inlined))
    assert (result.exit_code, result.stdout) == (0, f"{inlined:#x} ??\n")
    assert "has no debug information" in result.stderr
    expected = invoke(binary, hex(inlined)).stdout
    assert invoke("--symbols", debug.parent, stripped, hex(inlined)).output == expected
    assert invoke(debug, hex(inlined)).output == expected


def test_a_binary_without_a_build_id(tmp_path):
    binary = compile_cpp(tmp_path, "g++ -Wl,--build-id=none")
    addresses = list(map(hex, live_addresses(binary)[::10]))
    expected = invoke(binary, *addresses).output
    assert "shapes.cpp" in expected
    split(binary)
    assert invoke(binary, *addresses).output == expected


def test_files_that_are_no_linked_binaries(tmp_path):
    source = write(tmp_path / "main.c", "int main(void) { return 0; }\n")
    for path, cause in [
        (tmp_path / "absent", "no such file"),
        (tmp_path, "not a regular file"),
        (source, "not an executable"),
        (build(source, "-c"), "object file"),
    ]:
        result = invoke(path, "0")
        assert result.exit_code == 1
        assert cause in result.stderr


def test_names_cannot_act_on_a_terminal(tmp_path):
    source = write(tmp_path / "main.c", '#line 1 "\\033[2J\\"\\n.c"\nint main(void) {}\n')
    binary = build(source)
    addresses = list(map(hex, live_addresses(binary)))
    assert "\\x1b[2J" in invoke(binary, *addresses).stdout
    lines = invoke("--format=json", binary, *addresses).stdout.splitlines()
    files = {frame["file"] for line in lines for frame in json.loads(line)["frames"]}
    assert any(file.endswith('\x1b[2J"\n.c') for file in filter(None, files))
