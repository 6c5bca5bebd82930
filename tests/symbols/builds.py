"""Small real binaries, split and packed in the ways that projects ship them."""

import os
import shutil
import zipfile
from pathlib import Path

from crashscope.symbols.identity import examine, module_of
from tests.support import build, run, tool, write

NO_BUILD_ID = "-Wl,--build-id=none"


def library(folder, *flags, factor=3, name="libsum.so", compiler=None):
    source = write(folder / "sum.c", f"int scale(int x) {{\n    return x * {factor} + 7;\n}}\n")
    flags = ("-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", *flags)
    return build(source, *flags, output=folder / name, compiler=compiler)


def objcopy(*arguments):
    done = run([tool("objcopy"), *arguments])
    assert done.returncode == 0, done.stderr


def split(binary, debug=None, link=True):
    """Strips the binary, and returns its debug file."""
    debug = debug or binary.with_name(binary.name + ".dbg")
    debug.parent.mkdir(parents=True, exist_ok=True)
    objcopy("--only-keep-debug", binary, debug)
    objcopy("--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, binary)
    return debug


def moved(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(file, target))


def wheel(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sum/__init__.py", "")
        for name, file in members.items():
            archive.writestr(name, file.read_bytes())
    return path


def elsewhere(binary, path="/app/lib/libsum.so"):
    """The binary as a dump from another machine has it."""
    return module_of(binary)._replace(path=path)


def has_dwarf(files):
    return files.debug is not None and examine(files.debug).contents.has_dwarf


def age(path, seconds):
    then = path.stat().st_mtime - seconds
    os.utime(path, (then, then))


def isolate(monkeypatch, folder):
    """Gives one test a store and a cache of its own."""
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
