"""What only a real aarch64 kernel shows: its signal frames, its account of a fault, and blocked
threads; and a real kill for memory."""

from subprocess import CompletedProcess

import pytest

from tests.platforms.machine import BUSYBOX, boot
from tests.platforms.targets import AARCH64_MUSL, SIGNED, Outcome, name_of
from tests.platforms.test_linux_crashes import NOT_ON, SOURCES, assert_as_described, built
from tests.platforms.test_linux_hangs import DEADLOCK, assert_is_deadlock
from tests.support import marked_line

WANTED = NOT_ON["qemu"] | {"call_null", "fault_in_own_handler", "non_canonical", "null_write"}
WANTED |= {"return_address_smashed", "stack_overflow_thread", "threads_two", "vdso"}
CASES = [source for source in SOURCES if source.stem in WANTED]
HANGING = [SIGNED, AARCH64_MUSL]


def run_jobs(folder, jobs, setup=()):
    """Each job is a folder with a `program`, and has a target and further variables."""
    files, commands = [], [f"{BUSYBOX} {command}" for command in setup]
    for name, (target, variables) in jobs.items():
        files += [folder / name / "program", target.library]
        commands += [
            f"cd {folder / name}; LD_PRELOAD={target.library} CRASHSCOPE_RUNNER=1"
            f" CRASHSCOPE_DUMP=core.txt {variables} ./program >output 2>&1",
            f"echo $? >status; {BUSYBOX} mv core*.txt core.txt 2>output",
        ]
    results = [folder / name / file for name in jobs for file in ("status", "core.txt")]
    boot(folder, files, commands, results)
    statuses = {name: -(int((folder / name / "status").read_text()) % 128) for name in jobs}
    return {n: Outcome(CompletedProcess(n, statuses[n], "", ""), folder / n) for n in jobs}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("machine"), {}
    for source in CASES:
        (folder / source.stem).mkdir()
        built(SIGNED, source, folder / source.stem)
        jobs[source.stem] = SIGNED, ""
    for target in HANGING:
        (folder / target.name).mkdir()
        target.build(DEADLOCK, "-O2", "-pthread", output=folder / target.name / "program")
        jobs[target.name] = target, "CRASHSCOPE_HANG_MS=1000"
    return run_jobs(folder, jobs)


@pytest.mark.parametrize("source", CASES, ids=name_of)
def test_crash(source, outcomes):
    assert_as_described(SIGNED, source, outcomes[source.stem])


def test_the_kernel_says_what_the_access_was(outcomes):
    names = "null_write", "non_canonical", "call_null"
    assert [outcomes[name].dump.signal.access for name in names] == ["write", "read", "execute"]


@pytest.mark.parametrize("target", HANGING, ids=name_of)
def test_a_deadlock(target, outcomes):
    assert_is_deadlock(outcomes[target.name])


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
    outcome = run_jobs(tmp_path, {"job": (SIGNED, "")}, GROUPS[group])["job"]
    report = outcome.report
    assert (outcome.status, report.diagnosis.cause) == (-9, "out-of-memory")
    limit = "the machine's" if group == "machine" else "its cgroup's limit of 64 MiB"
    assert limit in report.diagnosis.summary
    assert report.blame.frame.line == marked_line(outcome.folder / "program.c", "fills")
