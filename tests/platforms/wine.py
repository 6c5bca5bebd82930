"""Builds programs with MinGW, and runs them under a private Wine."""

import os
import shutil
import subprocess
from pathlib import Path

import crashscope
from tests.capture import watching
from tests.platforms.targets import built_for, cmake, copy_package
from tests.support import build, missing, run, tool, write

INCLUDE = Path(__file__).with_name("windows_include")
# Wine passes on a status's low byte.
ACCESS_VIOLATION, FAST_FAIL, ABORTED = 0xC0000005 & 255, 0xC0000409 & 255, 3
INSTALLER = """
    #include <crashscope.h>
    __attribute__((constructor)) static void start(void) { crashscope_install(0, LEVEL, 0); }
"""
HEADERS = """
    #include <windows.h>
    #include <crashscope.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #define NOINLINE __attribute__((noinline))
    static int *volatile nowhere;
"""


def compiler_for(source):
    return f"x86_64-w64-mingw32-{'gcc' if source.suffix == '.c' else 'g++'}-posix"


def wine_command(*words):
    """A randomised heap now and then takes a fixed address that Wine needs in order to start."""
    return [tool("setarch"), "-R", tool("wine"), *words]


def windows_path(path):
    return f"Z:{path}".replace("/", "\\")


class Outcome(watching.Outcome):
    """The dump's paths are Windows paths, so its files are found through `symbols`."""

    def symbolized(self, *symbols):
        report = crashscope.symbolize(self.path, symbols=[self.folder, *symbols])
        assert report.complete
        return report

    @property
    def report(self):
        return self.symbolized()


class Wine:
    def __init__(self, folder):
        self.folder = folder
        self.package = folder / "site" / "crashscope"
        self.library = self.package / "lib"
        gcc = tool("x86_64-w64-mingw32-g++-posix")
        names = ("libstdc++-6.dll", "libwinpthread-1.dll")
        found = (run([gcc, f"-print-file-name={name}"]).stdout.strip() for name in names)
        self.dll_folders = [self.library, *(Path(path).resolve().parent for path in found)]
        self.variables = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            "WINEPATH": ";".join(map(windows_path, self.dll_folders)),
            "PYTHONPATH": windows_path(self.package.parent),
            "PYTHONUTF8": "1",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": windows_path(folder / "bytecode"),
            "LC_ALL": "C.UTF-8",
        }

    def start(self):
        """Wine's services keep what they inherit open, so they start with no pipe of ours."""
        (self.folder / "prefix").mkdir()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        quiet |= {"stdin": subprocess.DEVNULL, "env": os.environ | self.variables}
        # It must outlast the Linux tests between two of ours, yet end if the tests are killed.
        subprocess.run([tool("wineserver"), "-p1200"], check=True, **quiet)
        with subprocess.Popen(wine_command("wineboot", "--init"), **quiet):
            self._build_package()

    def stop(self):
        run(["wineserver", "-k"], env=self.variables)
        run(["wineserver", "-w"], env=self.variables)
        shutil.rmtree(self.folder / "prefix")

    def _build_package(self):
        copy_package(self.package)
        cmake("--install", built_for("windows"), "--prefix", self.package.parent)

    def build(self, source, *flags, output=None):
        flags = (*flags, f"-I{self.library}/include", f"-L{self.library}", "-lcrashscope")
        output = output or source.with_suffix(".exe")
        return build(source, *flags, compiler=compiler_for(source), output=output)

    def run(self, folder, command, env=None, **options):
        variables = self.variables | (env or {})
        options = {"input": "", "timeout": 60} | options
        return Outcome(run(wine_command(*command), cwd=folder, env=variables, **options), folder)

    def run_case(self, folder, source, *flags, heap="RECENT"):
        """A program that knows nothing of crashscope or of Windows."""
        installer = write(folder / f"installer{source.suffix}", INSTALLER)
        flags = (installer, f"-DLEVEL=CRASHSCOPE_HEAP_{heap}", *flags)
        flags += (f"-I{INCLUDE}", "-include", "posix.h")
        return self.run(folder, [self.build(source, *flags, output=folder / "program.exe")])

    def build_c(self, folder, text, *flags, name="program.c", heap="RECENT"):
        """With the usual headers, and installed unless `heap` is None."""
        write(folder / "usual.h", HEADERS + (INSTALLER if heap else ""))
        flags = (*flags, "-include", folder / "usual.h", f"-DLEVEL=CRASHSCOPE_HEAP_{heap}")
        return self.build(write(folder / name, text), *flags)

    def run_c(self, folder, text, *flags, **options):
        return self.run(folder, [self.build_c(folder, text, *flags, **options)])

    def run_linked(self, folder, source, *arguments):
        return self.run(folder, [self.build(source, output=folder / "program.exe"), *arguments])

    def run_script(self, folder, script, *arguments):
        return self.run(folder, [windows_python("3.12"), windows_path(script), *arguments])

    def run_python(self, folder, text, version="3.12", **options):
        write(folder / "program.py", text)
        return self.run(folder, [windows_python(version), "program.py"], **options)


def windows_python(version):
    path = Path(os.environ.get("CRASHSCOPE_PYTHONS", ""), f"windows-{version}", "python.exe")
    return path if path.exists() else missing(f"Python {version} for Windows")
