"""What only a real aarch64 kernel shows: its signal frames, its account of a fault, and blocked
threads; and a real kill for memory. A virtual machine runs the programs, and prints the dumps on
its console."""

import re
import shutil
from subprocess import CompletedProcess

import pytest

from tests import support
from tests.platforms.targets import AARCH64_MUSL, ARM_ROOT, FOREIGN, SIGNED, Outcome, name_of
from tests.platforms.test_linux_crashes import NOT_ON, SOURCES, assert_as_described, built
from tests.reports import lines_in, said
from tests.support import marked_line, run, tool, write

SYSTEM = FOREIGN / "linux-aarch64"
WANTED = NOT_ON["qemu"] | {"call_null", "fault_in_own_handler", "non_canonical", "null_write"}
WANTED |= {"return_address_smashed", "stack_overflow_thread", "threads_two", "vdso"}
CASES = [source for source in SOURCES if source.stem in WANTED]
HANGING = [SIGNED, AARCH64_MUSL]
DEADLOCK = """
    #include <pthread.h>
    #include <unistd.h>
    static pthread_mutex_t first, second;
    static pthread_barrier_t both;

    __attribute__((noipa)) static void take(pthread_mutex_t *own, pthread_mutex_t *other) {
        pthread_mutex_lock(own);
        pthread_barrier_wait(&both);
        pthread_mutex_lock(other); // waits
        pthread_mutex_unlock(own);
    }
    static void *forwards(void *unused) { return take(&first, &second), unused; } // called
    static void *backwards(void *unused) { return take(&second, &first), unused; }

    int main(void) {
        pthread_t thread;
        pthread_mutexattr_t naming_owner;
        pthread_mutexattr_init(&naming_owner);
        pthread_mutexattr_settype(&naming_owner, PTHREAD_MUTEX_RECURSIVE);
        pthread_mutex_init(&first, &naming_owner), pthread_mutex_init(&second, &naming_owner);
        pthread_barrier_init(&both, NULL, 2);
        pthread_create(&thread, NULL, forwards, NULL);
        pthread_create(&thread, NULL, backwards, NULL);
        sleep(3); // sleeps
    }
"""


def _initial_disk(folder, jobs, setup):
    """Files have the same paths there as here, so that the dumps need no --symbols."""
    disk, busybox = folder / "disk", SYSTEM / "bin/busybox"
    script = [
        f"#!{busybox} sh",
        f"{busybox} mount -t proc proc /proc",
        "export CRASHSCOPE_RUNNER=1",
        *(f"{busybox} {command}" for command in setup),
    ]
    needed = [busybox, FOREIGN / "musl-aarch64/lib/aarch64-linux-musl/libc.so"]
    needed += [ARM_ROOT / "lib/libc.so.6", ARM_ROOT / "lib/ld-linux-aarch64.so.1"]
    for name, (target, variables) in jobs.items():
        needed += [folder / name / "program", target.library]
        script += [
            f"cd {folder / name}; LD_LIBRARY_PATH={ARM_ROOT}/lib LD_PRELOAD={target.library}"
            f" CRASHSCOPE_DUMP=core.txt {variables} ./program >output 2>&1",
            f'echo "== {name} $?"; {busybox} cat core*.txt',
        ]
    for path in needed:
        (disk / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, disk / path.relative_to("/"))
    (disk / "proc").mkdir()
    (disk / "lib").symlink_to(ARM_ROOT / "lib")
    write(disk / "init", "\n".join([*script, f"{busybox} poweroff -f"])).chmod(0o755)
    names = "\n".join(sorted(str(path.relative_to(disk)) for path in disk.rglob("*")))
    assert (
        run([tool("cpio"), "-oH", "newc", "-F", "../disk.cpio"], cwd=disk, input=names).returncode
        == 0
    )
    return folder / "disk.cpio"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("machine"), {}
    for source in CASES:
        (folder / source.stem).mkdir()
        built(SIGNED, source, folder / source.stem)
        jobs[source.stem] = SIGNED, ""
    for target in HANGING:
        target.build_c(folder / target.name, DEADLOCK, "-O2")
        jobs[target.name] = target, "CRASHSCOPE_HANG_MS=1000"
    return boot(folder, jobs)


def boot(folder, jobs, setup=()):
    kernel = next(SYSTEM.glob("boot/vmlinuz-*"), None) or support.missing("a kernel for aarch64")
    machine = [tool("qemu-system-aarch64"), "-M", "virt", "-cpu", SIGNED.emulated_cpu, "-m", "512"]
    machine += ["-nographic", "-nic", "none", "-no-reboot", "-append", "quiet loglevel=1 panic=-1"]
    console = run(
        [*machine, "-kernel", kernel, "-initrd", _initial_disk(folder, jobs, setup)], timeout=280
    )

    found = {}
    for name, status, dump in re.findall(
        r"^== (\S+) (\d+)$([^\0]*?)(?=^== |\Z)", console.stdout, re.M
    ):
        (folder / name / "core.txt").write_text(dump)
        process = CompletedProcess(name, -(int(status) % 128), "", "")
        found[name] = Outcome(process, folder / name)
    assert found.keys() == jobs.keys(), console.stdout + console.stderr
    return found


@pytest.mark.parametrize("source", CASES, ids=name_of)
def test_crash(source, outcomes):
    assert_as_described(SIGNED, source, outcomes[source.stem])


def test_the_kernel_says_what_the_access_was(outcomes):
    names = "null_write", "non_canonical", "call_null"
    assert [outcomes[name].dump.signal.access for name in names] == ["write", "read", "execute"]


@pytest.mark.parametrize("target", HANGING, ids=name_of)
def test_a_deadlock(target, outcomes):
    outcome = outcomes[target.name]
    source, report = outcome.folder / "program.c", outcome.report
    assert (outcome.status, report.dump.kind) == (0, "hang")
    assert "deadlock" in said(report)
    # glibc's loader allocates for each thread, and the vDSO lies between its segments.
    assert "frame-pointer" not in {f.found_by for each in report.allocations for f in each.frames}
    waits, called, sleeps = (marked_line(source, mark) for mark in ("waits", "called", "sleeps"))
    stacks = sorted(lines_in(thread.frames, source.name) for thread in report.threads)
    assert stacks == [[waits, called], [waits, called + 1], [sleeps]]


FILLING = """
    #include <stdlib.h>
    #include <string.h>
    static void *volatile last;
    int main(void) {
        last = memset(malloc(4 << 20), 1, 4 << 20);
        for (;;) last = memset(malloc(30000), 1, 30000); // fills
    }
"""
# The limit is on the parent of the group that the program runs in.
GROUPS = {
    "version-2": [
        "mkdir -p /sys/fs/cgroup",
        "mount -t cgroup2 none /sys/fs/cgroup",
        "mkdir -p /sys/fs/cgroup/pod/job",
        "echo +memory >/sys/fs/cgroup/cgroup.subtree_control",
        "echo 64M >/sys/fs/cgroup/pod/memory.max",
        "echo 1 >/sys/fs/cgroup/pod/job/cgroup.procs",
    ],
    "version-1": [
        "mkdir -p /sys/fs/cgroup/memory",
        "mount -t cgroup -o memory none /sys/fs/cgroup/memory",
        "mkdir -p /sys/fs/cgroup/memory/pod/job",
        "echo 64M >/sys/fs/cgroup/memory/pod/memory.limit_in_bytes",
        "echo 1 >/sys/fs/cgroup/memory/pod/job/cgroup.procs",
    ],
    "machine": [],
}


@pytest.mark.parametrize("group", GROUPS)
def test_a_kill_for_memory(group, tmp_path):
    SIGNED.build_c(tmp_path / "job", FILLING)
    outcome = boot(tmp_path, {"job": (SIGNED, "")}, GROUPS[group])["job"]
    report = outcome.report
    assert (outcome.status, report.diagnosis.cause) == (-9, "out-of-memory")
    limit = "the machine's" if group == "machine" else "its cgroup's limit of 64 MiB"
    assert limit in report.diagnosis.summary
    assert report.blame.frame.line == marked_line(outcome.folder / "program.c", "fills")
