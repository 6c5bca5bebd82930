"""`crashscope resolve` on 100,000 random addresses in libpython, beside llvm-symbolizer."""

import random
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from elftools.elf.elffile import ELFFile

from benchmarks.harness import Row, milliseconds, side_by_side

CRASHSCOPE = Path(sys.executable).with_name("crashscope")
ADDRESS_COUNT, ROUNDS = 100_000, 5


def interpreter() -> Path:
    folder, name = sysconfig.get_config_vars("LIBDIR", "INSTSONAME")
    is_shared = sysconfig.get_config_var("Py_ENABLE_SHARED")
    return Path(folder, name) if is_shared else Path(sys.executable).resolve()


def write_addresses(binary: Path, path: Path, seed: int, total: int = ADDRESS_COUNT) -> None:
    with binary.open("rb") as stream:
        text = ELFFile(stream).get_section_by_name(".text").header
    code = range(text.sh_addr, text.sh_addr + text.sh_size)
    path.write_text("".join(f"{n:#x}\n" for n in random.Random(seed).sample(code, total)))


def measure(scratch: Path) -> Iterator[Row]:
    binary, addresses, seeds = interpreter(), scratch / "addresses", count()

    def timed(*command: str | Path, cache: Path | None = None) -> float:
        # Every run has new addresses, so the cache holds what DWARF says, not the last output.
        write_addresses(binary, addresses, next(seeds))
        with tempfile.TemporaryDirectory(dir=scratch) as empty:
            redirected = ["sh", "-c", 'exec "$@" <"$0"', addresses, *command]
            return milliseconds(redirected, {"XDG_CACHE_HOME": str(cache or empty)})

    cold, cached, llvm = side_by_side(
        partial(timed, CRASHSCOPE, "resolve", binary),
        partial(timed, CRASHSCOPE, "resolve", binary, cache=scratch),
        partial(timed, "llvm-symbolizer-19", f"--obj={binary}"),
        rounds=ROUNDS,
    )
    job = "`resolve`, 100,000 addresses in libpython"
    yield Row(f"{job}, empty cache", cold, "llvm-symbolizer", llvm, "ms", 2)
    yield Row(f"{job}, cached", cached, "llvm-symbolizer", llvm, "ms", 0.5)
