"""A virtual machine with a real aarch64 kernel. Files come back through its console."""

import re
import shutil
from pathlib import Path

from tests import support
from tests.platforms.targets import ARM_ROOT, FOREIGN, SIGNED
from tests.support import run, tool, write

SYSTEM = FOREIGN / "linux-aarch64"
BUSYBOX = SYSTEM / "bin/busybox"
_C_LIBRARIES = [
    FOREIGN / "musl-aarch64/lib/aarch64-linux-musl/libc.so",
    *(ARM_ROOT / "lib" / name for name in ("libc.so.6", "ld-linux-aarch64.so.1")),
]


def _initial_disk(folder, files, script):
    """Files have the same paths there as here, so that the dumps need no --symbols."""
    disk = folder / "disk"
    for path in (BUSYBOX, *_C_LIBRARIES, *files):
        (disk / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, disk / path.relative_to("/"))  # bytecode goes by its source's time
    for name in "proc", "dev", "tmp":
        (disk / name).mkdir(exist_ok=True)
    (disk / "lib").symlink_to(ARM_ROOT / "lib")
    write(disk / "init", "\n".join(script)).chmod(0o755)
    names = "\n".join(sorted(str(path.relative_to(disk)) for path in disk.rglob("*")))
    packed = run([tool("cpio"), "-oH", "newc", "-F", "../disk.cpio"], cwd=disk, input=names)
    assert packed.returncode == 0, packed.stderr
    shutil.rmtree(disk)
    return folder / "disk.cpio"


def boot(folder, files, commands, results):
    """Runs the shell commands beside `files`, and then copies back the text files in `results`."""
    kernel = next(SYSTEM.glob("boot/vmlinuz-*"), None) or support.missing("a kernel for aarch64")
    script = [
        f"#!{BUSYBOX} sh",
        f"{BUSYBOX} mount -t proc proc /proc",
        f"{BUSYBOX} mount -t devtmpfs dev /dev",
        f"export LD_LIBRARY_PATH={ARM_ROOT}/lib",
        *commands,
        *(f'echo "== {path}"; {BUSYBOX} cat {path}' for path in results),
        "echo ==",
        f"{BUSYBOX} poweroff -f",
    ]
    disk = _initial_disk(folder, files, script)
    machine = [tool("qemu-system-aarch64"), "-M", "virt", "-cpu", SIGNED.emulated_cpu, "-m", "512"]
    machine += ["-nographic", "-nic", "none", "-no-reboot", "-append", "quiet loglevel=1 panic=-1"]
    console = run([*machine, "-kernel", kernel, "-initrd", disk], timeout=280)
    disk.unlink()
    found = dict(re.findall(r"^== (\S+)\n([^\0]*?)(?=^==)", console.stdout, re.M))
    assert found.keys() == set(map(str, results)), console.stdout + console.stderr
    print(console.stdout.partition("== ")[0])  # pytest shows it if a test fails
    for path, text in found.items():
        Path(path).write_text(text)
