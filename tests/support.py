"""Builds and runs real programs for the tests."""

import functools
import importlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CRASHSCOPE = [sys.executable, "-m", "crashscope"]
PYTHON_VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
# Flags that need more than the compiler itself: libraries, a runtime or another linker.
TOOLCHAIN_FLAGS = (
    "-m32",
    "-fsanitize=",
    "-fuse-ld=",
    "--target=",
    "-stdlib=",
    "-static",
    "-nostdlib",
)
GLIBC = tuple(map(int, platform.libc_ver()[1].split(".")[:2])) if platform.libc_ver()[1] else ()
# glibc 2.34 took these libraries into itself.
SPLIT_LIBC = ["-ldl", "-lrt", "-pthread"] if GLIBC and GLIBC < (2, 34) else []


def missing(what):
    """Skips for want of a tool; CI installs every tool, so there it fails instead."""
    if os.environ.get("CRASHSCOPE_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"needs {what}")


def tool(name):
    return shutil.which(name) or missing(name)


def package(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return missing(f"the Python package {name}")


@functools.cache
def find_python(version):
    """Looks in $CRASHSCOPE_PYTHONS/VERSION, then in pyenv, then on the PATH."""
    candidates = []
    if folder := os.environ.get("CRASHSCOPE_PYTHONS"):
        candidates.append(f"{folder}/{version}/bin/python")
    if shutil.which("pyenv"):
        prefix = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True)
        if prefix.returncode == 0:
            candidates.append(f"{prefix.stdout.strip()}/bin/python")
    candidates.append(f"python{version}")
    found = filter(None, map(shutil.which, candidates))
    return next((path for path in found if run([path, "-V"]).returncode == 0), None)


def python(version):
    return find_python(version) or missing(f"Python {version}")


def environment(added=None):
    """For a program that a test starts. The checkout is importable in it."""
    return os.environ | {"PYTHONPATH": str(ROOT)} | (added or {})


def run(command, *, env=None, timeout=120, **options):
    """Runs a command to its end. `env` adds to the environment."""
    options = {"capture_output": True, "text": True, "errors": "replace"} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [str(word) for word in command], env=environment(env), timeout=timeout, **options
    )


def crashscope(*arguments, **options):
    return run([*CRASHSCOPE, *arguments], **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def run_compiler(compiler, *arguments, **options):
    """If it cannot build even an empty program for that toolchain, a tool is missing."""
    built = run([tool(compiler), *arguments], **options)
    if built.returncode == 0:
        return
    flags = [flag for flag in map(str, arguments) if flag.startswith(TOOLCHAIN_FLAGS)]
    with tempfile.TemporaryDirectory() as folder:
        empty = write(Path(folder, "empty.c"), "int main(void) { return 0; }")
        if run([compiler, *flags, empty], cwd=folder).returncode:
            missing(f"what `{' '.join([compiler, *flags])}` links with")
    raise AssertionError(built.stderr)


def build(source, *flags, compiler=None, output=None):
    """Compiles one C or C++ file, with debug information unless the flags say otherwise."""
    compiler = compiler or ("gcc" if source.suffix == ".c" else "g++")
    output = output or source.with_suffix("")
    # Before version 11, gcc's `new` ignored `alignas` unless it was told.
    flags = (*["-faligned-new"] * (source.suffix == ".cpp"), *flags)
    run_compiler(compiler, "-w", "-g", source, "-o", output, *flags, *SPLIT_LIBC)
    return output


def marked_line(source, marker):
    """The number of the one line that ends with this comment."""
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = [n for n, text in lines if text.endswith((f"// {marker}", f"# {marker}"))]
    return number
