"""Builds the programs in `sources` in the many ways that change their DWARF."""

import shutil
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tests.support import python, run, run_compiler, tool

SOURCES = Path(__file__).parent / "sources"
SHAPES = [SOURCES / "shapes.cpp", SOURCES / "area.cpp"]
LIBC, DEBIAN_PYTHON = Path("/lib/x86_64-linux-gnu/libc.so.6"), Path("/usr/bin/python3.11")
LLD, GC = "-fuse-ld=lld", "-ffunction-sections -Wl,--gc-sections"
I386 = "-m32 -idirafter /usr/include/x86_64-linux-gnu"


def succeed(*command, **options):
    done = run([tool(command[0]), *command[1:]], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_cpp(folder, command, sources=SHAPES):
    """`command` is a compiler and its flags, which come after -g -O2."""
    compiler, *flags = command.split()
    folder.mkdir(exist_ok=True)
    flags = ["-g", "-O2", "-Wl,--build-id", *flags]
    run_compiler(compiler, *flags, *sources, "-o", "program", cwd=folder)
    return folder / "program"


def compile_rust(folder, flags=""):
    folder.mkdir(exist_ok=True)
    succeed("rustc", "-g", "-O", *flags.split(), SOURCES / "words.rs", "-o", folder / "words")
    return folder / "words"


def code_ranges(binary):
    with binary.open("rb") as stream:
        headers = [section.header for section in ELFFile(stream).iter_sections("SHT_PROGBITS")]
    return [range(h.sh_addr, h.sh_addr + h.sh_size) for h in headers if h.sh_flags & 4]


def live_addresses(binary, keep_filler=False):
    """Every address of code, but for those of the long function that is there to be discarded."""
    with binary.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        found = [] if keep_filler else table.get_symbol_by_name("_Z12never_calledi") or []
    filler = {n for s in found for n in range(s["st_value"], s["st_value"] + s["st_size"])}
    return sorted({address for part in code_ranges(binary) for address in part} - filler)


def dwz(binary, *flags):
    """Moves what a binary shares with a copy of itself into another file, and returns that."""
    twin = shutil.copy(binary, binary.with_name("twin"))
    succeed("dwz", *flags, "-m", "common.debug", binary, twin, cwd=binary.parent)
    return binary.with_name("common.debug")


def libpython(version="3.12"):
    script = "import sysconfig; print(*sysconfig.get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"
    return Path(run([python(version), "-c", script]).stdout.strip())


def full_comparison(scratch):
    yield "libpython 3.12", libpython()
    yield "Debian's libc", LIBC
    yield "Debian's python3.11", DEBIAN_PYTHON
    sources = [*SHAPES, SOURCES / "library_user.cpp"]
    commands = ["g++", f"g++ -gdwarf-4 -flto {GC}", f"clang++ {LLD}", f"clang++ -gdwarf-4 {GC}"]
    for number, command in enumerate(commands):
        yield command, compile_cpp(scratch / str(number), command, sources)
    yield "rustc", compile_rust(scratch / "rust")
