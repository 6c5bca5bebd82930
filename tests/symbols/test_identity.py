import io
import random
import zlib
from contextlib import suppress

import pytest
from elftools.elf.elffile import ELFFile

from crashscope.dump.model import Module
from crashscope.errors import CrashscopeError
from crashscope.symbols.elf.headers import ElfHeaders
from crashscope.symbols.identity import examine, identity_of, module_of
from tests.support import build, write
from tests.symbols.builds import NO_BUILD_ID, library, objcopy, split

TARGETS = {
    "x86-64": ("gcc",),
    "header-in-code": ("gcc", "-Wl,-z,noseparate-code"),
    "lld": ("clang", "-fuse-ld=lld"),
    "i386": ("gcc", "-m32", "-Wl,-z,noseparate-code"),
    "aarch64": ("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld"),
    "big-endian": ("clang", "--target=aarch64_be-linux-gnu", "-fuse-ld=lld"),
}


def documented_hash(path):
    size = crc = 0
    content = path.read_bytes()
    elf = ELFFile(io.BytesIO(content))
    for segment in elf.iter_segments("PT_LOAD"):
        if segment["p_flags"] & 1:
            start = segment["p_offset"]
            code = content[max(start, elf["e_ehsize"]) : start + segment["p_filesz"]]
            size += len(code)
            if len(code) > 1 << 20:
                step = (len(code) - 4096) // 255
                code = b"".join(code[n * step :][:4096] for n in range(256))
            crc = zlib.crc32(code, crc)
    return f"{size:x}-{crc:08x}"


@pytest.mark.parametrize("target", TARGETS)
def test_identity_on_each_target(tmp_path, target):
    compiler, *flags = TARGETS[target]
    marked = library(tmp_path, *flags, "-Wl,--build-id=0xfeedc0de01", compiler=compiler)
    assert module_of(marked).build_id == "feedc0de01"
    assert examine(marked).contents.has_dwarf
    plain = library(tmp_path, *flags, NO_BUILD_ID, compiler=compiler)
    assert module_of(plain)[4:6] == (None, documented_hash(plain))


def test_long_code_is_sampled(tmp_path):
    noise = tmp_path / "noise"
    noise.write_bytes(random.Random(1).randbytes(1_500_001))
    source = write(tmp_path / "big.c", f'asm(".text; .incbin \\"{noise}\\""); int main() {{}}')
    program = build(source, NO_BUILD_ID)
    assert module_of(program).code_hash == documented_hash(program)


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,), (NO_BUILD_ID, "-Wl,-z,noseparate-code")])
def test_stripping_keeps_identity_and_other_code_changes_it(tmp_path, flags):
    binary = library(tmp_path, *flags)
    before = module_of(binary)
    debug = examine(split(binary))
    assert module_of(binary) == before
    assert debug.contents.has_dwarf
    assert not debug.contents.code
    assert (debug.identity is None) == bool(flags)
    assert module_of(library(tmp_path, *flags, factor=77)) != before


def test_build_id_is_found_without_section_headers(tmp_path):
    binary = library(tmp_path)
    before = module_of(binary)
    content = bytearray(binary.read_bytes())
    content[0x28:0x30] = bytes(8)
    content[0x3C:0x40] = bytes(4)
    binary.write_bytes(content)
    assert module_of(binary) == before
    assert examine(binary).contents.code


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu"])
def test_compressed_dwarf_counts(tmp_path, method):
    binary = library(tmp_path, "-g3")
    objcopy(f"--compress-debug-sections={method}", binary)
    assert examine(binary).contents.has_dwarf


@pytest.mark.parametrize("text", ["../../etc/passwd", "ab", "abc12", "abcd\n", "ab/cd", "ab" * 200])
def test_malformed_identity_is_none(text):
    assert identity_of(Module("x", 0, 0, 0, build_id=text)) is None
    assert identity_of(Module("x", 0, 0, 0, code_hash=text)) is None


def test_module_of_names_the_cause(tmp_path):
    with pytest.raises(CrashscopeError, match="no such file"):
        module_of(tmp_path / "absent")
    with pytest.raises(CrashscopeError, match="not an executable"):
        module_of(write(tmp_path / "notes.txt", "hello"))
    with pytest.raises(CrashscopeError, match="name the executable or library"):
        module_of(split(library(tmp_path, NO_BUILD_ID)))


def test_damaged_headers_raise_only_value_error(tmp_path):
    binary = library(tmp_path, "-Wl,--build-id=0xfeedc0de")  # the same bytes in every run
    objcopy("--strip-all", f"--add-gnu-debuglink={tmp_path / 'sum.c'}", binary)
    original, chance, survivors = binary.read_bytes(), random.Random(2), 0
    places = [*range(800), *range(len(original) - 900, len(original))]
    for _ in range(3000):
        content = bytearray(original)
        for place in chance.sample(places, 12):
            content[place] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        del content[chance.choice([len(content), chance.randrange(len(content))]) :]
        with suppress(ValueError):
            code = ElfHeaders(io.BytesIO(content)).contents().code
            assert all(offset + size <= len(content) for offset, size in code)
            survivors += 1
    assert survivors > 1000
