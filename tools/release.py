"""Builds the sdist and, from it, a manylinux_2_28 wheel, which must survive a trial crash.

Zig compiles against the symbol versions of glibc 2.28 on any Linux, so no container is needed.
Usage: python tools/release.py [FOLDER]; the default folder is dist.
"""

import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GLIBC = "2.28"
PLATFORM = f"manylinux_{GLIBC.replace('.', '_')}_{platform.machine()}"
SHIPPED = (
    "py.typed",
    "lib/libcrashscope.so",
    "lib/libcrashscope-outside.so",
    "lib/include/crashscope.h",
)
TRIAL = "import crashscope, ctypes; crashscope.install(); ctypes.string_at(0)"
TRIAL_FROM_OUTSIDE = """
import os
from crashscope.outside.live import dump_process
def look(): print(dump_process(os.getpid()))
look()
"""


def run_module(*arguments: str | Path, **variables: str) -> None:
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": tools, **variables}
    if subprocess.run([sys.executable, "-m", *arguments], env=environment).returncode:
        sys.exit(f"{arguments[0]} failed")


def build(scratch: Path) -> tuple[Path, Path]:
    compiler = scratch / "cc"
    target = f"{platform.machine()}-linux-gnu.{GLIBC}"
    zig = shlex.join([sys.executable, f"{ROOT}/tools/release_compiler.py", "-target", target])
    compiler.write_text(f'#!/bin/sh\nexec {zig} "$@"\n')
    compiler.chmod(0o755)
    run_module("build", "--outdir", scratch, ROOT, CC=str(compiler))
    (sdist,), (plain,) = scratch.glob("*.tar.gz"), scratch.glob("*.whl")
    audited = scratch / "audited"
    run_module("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", audited, plain)
    (wheel,) = audited.glob("*.whl")
    return sdist, wheel


def try_out(wheel: Path, folder: Path) -> None:
    """The tests ran on a library from another compiler, so this one has to prove itself."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    if absent := [name for name in SHIPPED if not (folder / "crashscope" / name).is_file()]:
        sys.exit(f"the wheel lacks {', '.join(absent)}")

    def python(*arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, *arguments]
        variables = {**os.environ, "DEBUGINFOD_URLS": ""}
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)

    crash = python("-c", TRIAL)
    report = python("-m", "crashscope", "symbolize", "core.txt", "--format", "html")
    if crash.returncode != -signal.SIGSEGV or "string_at" not in report.stdout:
        sys.exit(f"the wheel failed its trial crash:\n{crash.stderr}{report.stderr}")
    look = python("-c", TRIAL_FROM_OUTSIDE)
    if " name=look ;" not in look.stdout:
        sys.exit(f"the wheel failed to dump a process from outside:\n{look.stderr}")


def main() -> None:
    output = Path(sys.argv[1] if sys.argv[1:] else ROOT / "dist")
    with tempfile.TemporaryDirectory() as scratch:
        sdist, wheel = build(Path(scratch))
        try_out(wheel, Path(scratch, "trial"))
        output.mkdir(parents=True, exist_ok=True)
        for file in (sdist, wheel):
            print(shutil.copy(file, output))


if __name__ == "__main__":
    main()
