"""Builds the library and programs for other Linux platforms, and runs them here."""

import fcntl
import functools
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import crashscope
from tests import support
from tests.capture import watching
from tests.support import ROOT, run, tool, write

FOREIGN = Path(os.environ.get("CRASHSCOPE_PYTHONS", "/nonexistent"))
ARM_ROOT = Path("/usr/aarch64-linux-gnu")


class Outcome(watching.Outcome):
    @property
    def newest_report(self):
        assert self.paths, (self.status, self.process.stderr)
        report = crashscope.symbolize(self.paths[-1])
        assert report.complete
        return report


def copy_package(destination):
    """Its Python files, for another port's library to be put beside."""
    left_out = shutil.ignore_patterns("lib", "native", "__pycache__")
    shutil.copytree(ROOT / "crashscope", destination, ignore=left_out)


def cmake(*arguments):
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = run(["cmake", *arguments], env=path, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr


@functools.cache
def built_for(toolchain):
    """The folder of the build. Parallel workers share it, and it is kept for the next run."""
    folder = ROOT / "build/platforms" / toolchain
    folder.mkdir(parents=True, exist_ok=True)
    configure = ["-S", ROOT, "-B", folder, "-G", "Ninja"]
    configure += ["--toolchain", ROOT / f"tools/toolchains/{toolchain}.cmake"]
    configure += ["-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"]
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cmake(*configure)
        cmake("--build", folder)
    return folder


class Target(NamedTuple):
    name: str
    cpu: str
    toolchain: str
    compiler: str
    flags: tuple[str, ...] = ()
    emulated_cpu: str | None = None
    interpreter: str | None = None  # a folder of $CRASHSCOPE_PYTHONS

    @property
    def musl(self):
        return "musl" in self.name

    @property
    def library(self):
        self._check_tools()
        return built_for(self.toolchain) / "libcrashscope.so"

    @property
    def linked(self):
        folder, include = self.library.parent, ROOT / "crashscope/native/include"
        return [f"-I{include}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lcrashscope"]

    @property
    def python(self):
        path = FOREIGN / self.interpreter / "bin/python"
        return path if path.exists() else support.missing(f"Python {self.interpreter}")

    def package_in(self, folder):
        """Puts the package there as this port's wheel has it. Gives the variables to import it."""
        if not (package := folder / "site/crashscope").exists():
            copy_package(package)
            (package / "lib").symlink_to(self.library.parent)
        variables = {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": ""}
        if self.cpu == "i386":  # Debian's packages, unpacked outside the system
            folders = (FOREIGN / self.interpreter).glob("**/i386-linux-gnu")
            variables["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
        return variables

    def compiles(self, source):
        return source.suffix == ".c" or not self.musl  # Debian has no C++ runtime for musl

    def _check_tools(self):
        tool(self.compiler)
        if "clang" in self.toolchain:
            tool("clang")
        for flag in self.flags:
            if flag.startswith("-specs=") and not Path(flag.removeprefix("-specs=")).exists():
                support.missing(f"musl for {self.cpu}")
        if self.cpu == "i386" and not Path("/usr/lib32/libstdc++.so.6").exists():
            support.missing("g++-12-multilib")

    def build(self, source, *flags, output=None):
        self._check_tools()
        compiler = self.compiler if source.suffix == ".c" else self.compiler.replace("gcc", "g++")
        return support.build(source, *self.flags, *flags, compiler=compiler, output=output)

    def run(self, folder, command, env=None, **options):
        if self.emulated_cpu:  # the variables are for the program, and not for the emulator
            variables = [word for pair in (env or {}).items() for word in ("-E", "=".join(pair))]
            emulator = [tool("qemu-aarch64"), "-cpu", self.emulated_cpu, "-L", ARM_ROOT]
            command, env = [*emulator, *variables, *command], None
        return Outcome(run(command, cwd=folder, env=env, **options), folder)

    def watch(self, folder, command, heap="recent", env=None, **options):
        """Runs a program as `crashscope run` would on that platform."""
        variables = watching.preloaded(folder) | {
            "LD_PRELOAD": str(self.library),
            "CRASHSCOPE_RUNNER": str(os.getpid()),
            "CRASHSCOPE_HEAP": heap,
        }
        return self.run(folder, command, variables | (env or {}), **options)

    def build_c(self, folder, text, *flags, name="program.c"):
        return self.build(write(folder / name, text), "-pthread", *flags)

    def watch_c(self, folder, text, *flags, **options):
        return self.watch(folder, [self.build_c(folder, text, *flags)], **options)

    def run_linked(self, folder, source, *arguments):
        program = self.build(source, "-pthread", *self.linked, output=folder / "program")
        return self.run(folder, [program, *arguments])

    def run_script(self, folder, script, *arguments):
        return self.run(folder, [self.python, script, *arguments], env=self.package_in(folder))


def _musl(cpu):
    return f"-specs={FOREIGN}/musl-{cpu}/gcc.specs", *_AS_ON_ALPINE


_ARM_GCC = "aarch64-linux-gnu-gcc"
_AS_ON_ALPINE = ("-Wl,--eh-frame-hdr,--build-id",)
_SIGNING_CPU = "max,pauth-impdef=on"  # with a cipher that is quick to emulate

NATIVE = Target("x86_64", "x86_64", "", "gcc")
_32_BITS = "-m32", "-idirafter/usr/include/x86_64-linux-gnu"
I386 = Target("i386", "i386", "i386", "gcc", _32_BITS, interpreter="3.11-i386")
AARCH64 = Target("aarch64", "aarch64", "aarch64", _ARM_GCC, (), "cortex-a72")
SIGNED = AARCH64._replace(
    name="aarch64-signed",
    toolchain="aarch64-clang",
    flags=("-mbranch-protection=standard",),
    emulated_cpu=_SIGNING_CPU,
    interpreter="3.14-aarch64",
)
MUSL = Target("musl", "x86_64", "musl", "musl-gcc", _AS_ON_ALPINE, interpreter="3.11-musl")
I386_MUSL = Target(
    "i386-musl", "i386", "i386-musl", "gcc", ("-m32", "-Wl,-melf_i386", *_musl("i386"))
)
AARCH64_MUSL = Target(
    "aarch64-musl",
    "aarch64",
    "aarch64-musl",
    _ARM_GCC,
    ("-mno-outline-atomics", *_musl("aarch64")),
    "cortex-a72",
)
MUSL_TARGETS = [MUSL, I386_MUSL, AARCH64_MUSL]
TARGETS = [I386, AARCH64, SIGNED, *MUSL_TARGETS]
PYTHON_TARGETS = [target for target in TARGETS if target.interpreter]


def name_of(value):
    """For the IDs of tests."""
    return value.stem if isinstance(value, Path) else getattr(value, "name", None)
