"""Damages binaries at random and resolves their addresses.

`python -m tests.symbols.fuzz [SECONDS] [SEED]` runs for longer than the tests do.
"""

import lzma
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from elftools.elf.elffile import ELFFile

from crashscope.symbols.model import ModuleFiles
from crashscope.symbols.module_reader import ModuleReader
from tests.symbols.builds import objcopy
from tests.symbols.programs import I386, SOURCES, compile_cpp, dwz, live_addresses, succeed

KINDS = ["gcc", "gcc-3-i386", "clang", "zlib", "zstd", "dwz", "package", "mini"]
COMMANDS = {
    "gcc-3-i386": f"g++ -gdwarf-3 {I386}",
    "clang": "clang++ -ffunction-sections",
    "package": "clang++ -gsplit-dwarf",
}
READ_SECTIONS = (".debug", ".symtab", ".strtab", ".dynsym", ".shstrtab", ".gnu_debug")
NASTY = [b"\0" * 12, b"\xff" * 4, b"\xff" * 24, b"\x80" * 24, b"\xff\xff\xff\x7f", b"\1\0\0\0"]


class Target:
    """A binary, and the parts of it and of its companion files that lookups read."""

    def __init__(self, folder, kind):
        # With no path of this run in the files, a seed gives the same damage everywhere.
        anywhere = f"-ffile-prefix-map={folder}=. -ffile-prefix-map={SOURCES}=sources"
        self.binary = binary = compile_cpp(folder, f"{COMMANDS.get(kind, 'g++')} {anywhere}")
        self.addresses, self.supplement, files = live_addresses(binary), None, [binary]
        if kind in ("zlib", "zstd"):
            objcopy(f"--compress-debug-sections={kind}", binary)
        elif kind == "dwz":
            self.supplement = dwz(binary)
            files.append(self.supplement)
        elif kind == "package":
            files.append(folder / "program.dwp")
            succeed("llvm-dwp-19", "-e", binary, "-o", files[1], cwd=folder)
        elif kind == "mini":
            objcopy("--only-keep-debug", binary, folder / "mini")
            (folder / "mini").write_bytes(lzma.compress((folder / "mini").read_bytes()))
            objcopy("--strip-all", f"--add-section=.gnu_debugdata={folder}/mini", binary)
        self.parts = [(path, path.read_bytes(), part) for path in files for part in _parts(path)]

    def try_once(self, chance):
        """Returns the notes. Fails if anything is raised, or if a frame is malformed."""
        path, original, part = chance.choice(self.parts)
        _replace(path, _damaged(original, part, chance))
        notes = {}
        # Without a binary nothing is inferred. A note keeps results from being cached.
        files = ModuleFiles(None, self.binary)
        reader = ModuleReader(files, str(chance.random()), lambda _: self.supplement, notes)
        notes[None] = ""
        for addresses in (sorted(chance.sample(self.addresses, 6)), self.addresses):
            found, _ = reader.resolve(addresses)
            assert list(found) == addresses
            for frames in set(found.values()):
                _check(frames)
        _replace(path, original)
        return [note for note in notes.values() if note]


def _parts(path):
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        sections = [s.header for s in elf.iter_sections() if s.name.startswith(READ_SECTIONS)]
        headers = [range(64), range(elf["e_shoff"], path.stat().st_size)]
    return headers + [range(s.sh_offset, s.sh_offset + s.sh_size) for s in sections if s.sh_size]


def _damaged(original, part, chance):
    data = bytearray(original)
    if chance.random() < 0.02:
        return data[: chance.choice(part)]
    for _ in range(chance.choice([1, 1, 2, 4, 16])):
        at = chance.choice(part[:40] if chance.random() < 0.2 else part)
        elsewhere = chance.choice(part)
        patch = chance.choice(
            [
                chance.randbytes(1),
                bytes([chance.randrange(0x30)]),
                bytes([data[at] ^ 1 << chance.randrange(8)]),
                chance.choice(NASTY),
                original[elsewhere : elsewhere + chance.randrange(1, 32)],
            ]
        )
        data[at : at + len(patch)] = patch
    return data


def _replace(path, data):
    path.unlink()  # an earlier reader may still have it mapped
    path.write_bytes(data)


def _check(frames):
    assert [frame.inlined for frame in frames] == [True] * (len(frames) - 1) + [False] * bool(
        frames
    )
    for function, file, line, column, _, origin in frames:
        assert (function is None and origin is None) or (isinstance(function, str) and origin)
        assert file is None or isinstance(file, str)
        assert line is None or (line > 0 and file)
        assert column is None or (column > 0 and line)


def main(seconds=60, seed=1):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        targets = [Target(Path(scratch, kind), kind) for kind in KINDS]
        end, runs, noted, slowest = time.monotonic() + seconds, 0, 0, 0
        while (start := time.monotonic()) < end:
            try:
                noted += bool(targets[runs % len(KINDS)].try_once(random.Random(f"{seed} {runs}")))
            except BaseException:
                print(f"Run {runs} with seed {seed} failed.")
                raise
            runs, slowest = runs + 1, max(slowest, time.monotonic() - start)
    print(f"{runs} files, {noted} with a note; the slowest took {slowest * 1000:.0f} ms.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
