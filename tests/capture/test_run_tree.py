"""What `run` and `watch` say of a program with several processes."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from crashscope import dumps, symbolize
from crashscope.launch.journal import Event, Journal
from crashscope.launch.tree import Tree
from tests.support import CRASHSCOPE, build, crashscope, marked_line, missing, write

PRELUDE = """
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile sink;
void lose(void) {
    for (int i = 0; i < 100; i++) sink = malloc(100); // lost
    sink = 0;
}
void get_stuck(void) {
    static pthread_mutex_t mutex;
    for (;;) pthread_mutex_lock(&mutex); // stuck
}
void reap(void) { while (wait(0) > 0) {} }
#define WORKERS(count, job) for (int n = 0; n < count; n++) if (!fork()) { job; exit(0); }
"""


@pytest.fixture
def program(tmp_path):
    def compiled(body, *flags, name="app"):
        source = write(tmp_path / f"{name}.c", f"{PRELUDE}int main(void) {{ {body} }}\n")
        return build(source, "-w", "-fno-builtin", *flags)

    return compiled


def place(folder, marker):
    return f"app.c:{marked_line(folder / 'app.c', marker)}"


def track(folder, *command, options=("--heap", "track")):
    return crashscope("run", *options, "--", *command, cwd=folder)


@contextmanager
def running(folder, *arguments):
    command = [*CRASHSCOPE, "run", *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_until(process, words):
    text = ""
    while words not in text:
        line = process.stderr.readline()
        assert line, text
        text += line
    return text


def test_a_leak_that_workers_share_stands_once_and_only_they_keep_files(program, tmp_path):
    result = track(tmp_path, program("WORKERS(3, lose()) WORKERS(5, ) reap();"))
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("leak:")]
    assert (result.returncode, place(tmp_path, "lost") in line) == (23, True)
    assert "in 3 processes" in line
    assert "Not checked" not in result.stderr
    assert sorted(symbolize(path).has_faults for path in dumps(tmp_path)) == [0, 1, 1, 1]
    assert {path.stat().st_mode & 0o777 for path in dumps(tmp_path)} == {0o600}


def test_one_finding_does_not_fill_the_folder(program, tmp_path):
    result = track(tmp_path, program("WORKERS(50, lose()) reap();"))
    assert "in 50 processes" in result.stderr
    assert len(dumps(tmp_path)) == 32 + 1


def test_children_can_be_left_out(program, tmp_path):
    options = "--heap", "track", "--no-children"
    result = track(tmp_path, program("WORKERS(1, lose()) reap();"), options=options)
    assert (result.returncode, len(dumps(tmp_path))) == (0, 1)


def test_dumps_on_standard_error_get_their_report(program, tmp_path):
    options = "--heap", "track", "--dump", "-"
    result = track(tmp_path, program("WORKERS(1, lose()) reap();"), options=options)
    assert (result.returncode, dumps(tmp_path)) == (23, [])
    assert result.stderr.count("crashscope-dump version") == 2


def test_misuse_in_workers_is_told_once_and_fails_the_run(program, tmp_path):
    overrun = program("WORKERS(2, char *p = malloc(32); memset(p, 1, 36); free(p)) reap();")
    result = track(tmp_path, overrun, options=("--heap", "check"))
    assert (result.returncode, result.stderr.count("Cause: heap-corruption")) == (23, 1)
    assert "the same as in process" in result.stderr
    assert "0 findings" not in result.stderr
    assert "--heap check" not in result.stderr


@pytest.mark.parametrize("ending", ["raise(SIGKILL)", "syscall(SYS_exit_group, 0)"])
def test_a_worker_that_ends_unseen_is_not_called_clean(ending, program, tmp_path):
    result = track(tmp_path, program(f"WORKERS(1, lose(); {ending}) reap();"))
    assert "Not checked: app (process" in result.stderr
    assert "0 findings" not in result.stderr


@pytest.mark.parametrize("fault", ["*(volatile int *)0 = 1;", "abort();"])
def test_a_wrapper_that_repeats_its_childs_signal_is_not_blamed(fault, program, tmp_path):
    result = crashscope("run", "timeout", 60, "timeout", 50, program(fault), cwd=tmp_path)
    assert (result.stderr.count("Cause: "), result.stderr.count("only repeated")) == (1, 2)
    assert [symbolize(path).blame.frame.module for path in dumps(tmp_path)] == ["app"]


@pytest.mark.parametrize(
    ("child", "parent"),
    [
        ("abort()", "abort()"),
        ("raise(SIGSEGV)", "*(volatile int *)0 = 1"),
        ("abort()", "raise(SIGSEGV)"),
    ],
)
def test_a_parent_that_crashes_after_its_child_keeps_its_dump(child, parent, program, tmp_path):
    result = crashscope("run", program(f"WORKERS(1, {child}) reap(); {parent};"), cwd=tmp_path)
    assert (len(dumps(tmp_path)), "only repeated" in result.stderr) == (2, False)


def test_a_killed_program_is_reported_at_any_level(tmp_path):
    result = crashscope("run", "sh", "-c", "kill -9 $$", cwd=tmp_path)
    assert (result.returncode, "killed by SIGKILL" in result.stderr) == (-signal.SIGKILL, True)


def test_a_program_that_cannot_be_preloaded_is_named_with_the_reason(program, tmp_path):
    alone, ordinary = program("", "-static", name="alone"), program("", name="ordinary")
    script = f"{alone}; env -i {ordinary}; ./absent 2>&-; true"
    said = track(tmp_path, "sh", "-c", script).stderr
    first, second = [line for line in said.splitlines() if "Not checked" in line]
    assert f"{alone} is statically linked" in first
    assert ("ordinary (process" in second, "LD_PRELOAD" in second) == (True, True)


def test_a_spawned_program_is_followed_whenever_its_parent_tells_of_it(program, tmp_path):
    spawner = program("""
        extern char **environ;
        pid_t child;
        for (int i = 0; i < 30; i++) posix_spawnp(&child, "true", 0, 0, (char *[]){"", 0}, environ);
        posix_spawn(&child, "./alone", 0, 0, (char *[]){"", 0}, environ);
        reap();""")
    program("", "-static", name="alone")
    (line,) = [line for line in track(tmp_path, spawner).stderr.splitlines() if "Not che" in line]
    assert "./alone is statically linked" in line


def test_a_short_descendant_with_its_own_malloc_is_not_called_clean(tmp_path):
    source = """
        void *malloc(unsigned long n) { static char all[1 << 20], *top = all; return top += n; }
        void free(void *block) {}
        int main(void) { return !malloc(8); }
    """
    own = build(write(tmp_path / "own.c", source), "-w", "-fno-builtin")
    assert "Not checked: own (process" in track(tmp_path, "sh", "-c", f"{own}; true").stderr


def test_a_path_that_the_program_chose_gets_its_heap_dump(tmp_path):
    track(tmp_path, sys.executable, "-c", "import crashscope; crashscope.install('mine.txt')")
    assert [path.name for path in dumps(tmp_path)] == ["mine.txt"]


def test_a_daemon_is_named_and_later_leaves_its_own_dump(program, tmp_path):
    daemon = program("""
        int ready[2];
        pipe(ready);
        WORKERS(1, close(1); close(2); lose(); write(ready[1], "", 1);
                   for (int i = 0; i < 6000 && access("go", F_OK); i++) usleep(10000))
        read(ready[0], ready, 1);""")
    said = track(tmp_path, daemon).stderr
    (tmp_path / "go").touch()
    assert "still running" in said
    while not (last := tmp_path / "core.1.txt").exists() or not is_whole(last):
        time.sleep(0.05)
    assert symbolize(last).has_faults


def is_whole(path):
    return " end records=" in path.read_text()


def test_a_worker_that_drops_root_and_changes_its_root_folder(program, tmp_path):
    if os.geteuid():
        missing("root privileges")
    jailed = program('WORKERS(1, chroot("."); setgid(65534); setuid(65534); lose()) reap();')
    said = track(tmp_path, jailed).stderr
    assert place(tmp_path, "lost") in said or "Not checked: app (process" in said


def test_a_stuck_worker_is_reported_and_its_idle_relatives_are_not(program, tmp_path):
    server = program("WORKERS(2, poll(0, 0, -1)) WORKERS(1, get_stuck()) reap();")
    with running(tmp_path, "--hang-timeout", 1, server) as process:
        said = read_until(process, "Cause: hang")
        assert place(tmp_path, "stuck") in said
        (path,) = dumps(tmp_path)
        assert symbolize(path).threads[0].syscall == "futex"


def test_a_busy_loop_is_one_hang_on_whichever_line_it_is_caught(program, tmp_path):
    body = """__attribute__((weak)) void crashscope_heartbeat(void);
        crashscope_heartbeat(); while (access("core.txt", F_OK)) for (int i = 0; i < 1e7; i++);
        crashscope_heartbeat(); for (;;);"""
    with running(tmp_path, "--hang-timeout", 0.3, program(body)) as process:
        assert read_until(process, "core.1.txt").count("the same as before") == 1


def test_a_tree_that_waits_for_work_is_not_called_hung(program, tmp_path):
    with running(tmp_path, "--hang-timeout", 1, program("WORKERS(2, pause()) reap();")) as process:
        assert read_until(process, "\n").startswith("crashscope: no process is stuck")
        assert not dumps(tmp_path)


def test_a_parent_is_reported_if_its_child_is_out_of_sight(program, tmp_path):
    alone = program("get_stuck();", "-static", name="alone")
    with running(tmp_path, "--hang-timeout", 1, "sh", "-c", f"{alone}; true") as process:
        assert "Cause: hang" in read_until(process, "Not checked: alone (process")


def test_a_worker_that_cannot_be_looked_at_is_not_called_idle(program, tmp_path):
    if os.geteuid():
        missing("root privileges")
    server = program("WORKERS(1, setuid(65534); get_stuck()) reap();")
    with running(tmp_path, "--hang-timeout", 1, server) as process:
        assert "no process is stuck" not in read_until(process, "app (process")


def test_the_heap_shown_is_that_of_a_large_worker(program, tmp_path):
    work = "sink = memset(malloc(99 << 20), 1, 99 << 20); free(sink)"
    shown = track(tmp_path, program(f"WORKERS(1, {work}) reap();")).stderr
    assert "the heap had about 99 MiB" in shown


def test_watch_shows_every_process(program, tmp_path):
    server = program("WORKERS(2, lose(); pause()) reap();")
    with running(tmp_path, "--heap", "track", server):
        while len(dumps(tmp_path)) < 3 or not all(map(is_whole, dumps(tmp_path))):
            time.sleep(0.05)
        shown = crashscope("watch", "--once", cwd=tmp_path).stdout
    assert shown.count(": running") == 3
    (row,) = [row for row in shown.splitlines() if place(tmp_path, "lost") in row]
    assert " 200 " in row


@pytest.mark.parametrize(
    ("events", "names"),
    [
        (["start 1 /a", "exec /b", "start 1 /b"], ["b"]),
        (["start 1 /a", "exec /b", "exec-failed"], ["a"]),
        (["exec /b", "exec-failed"], []),
        (["start 1 /a", "start 1 /b"], ["a", "b"]),
        (["spawn /a"], ["a"]),
        (["start 1 /a", "clean", "spawn /a"], []),
    ],
)
def test_who_is_owed_a_verdict(events, names):
    tree = Tree()
    for name, _, detail in (event.partition(" ") for event in events):
        tree.close(7) if name == "clean" else tree.note(Event(name, 7, detail))
    assert [process.name for process in tree.without_verdict()] == names


def test_only_a_file_in_memory_is_taken_for_a_dump():
    journal = Journal()
    name = journal.path.name
    memory, pipe = ctypes.CDLL(None).memfd_create(b"dump", 0), os.pipe()
    os.write(memory, b"text")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.connect(f"\0crashscope-{name[:16]}")
        for key, descriptor in (name, pipe[0]), (name[:16], memory), (name, memory):
            socket.send_fds(sender, [f"{key}\0@dump 1\0".encode()], [descriptor])
    journal.close()
    journal.remove()
    for descriptor in memory, *pipe:
        os.close(descriptor)
    assert [journal.take(0), journal.take(0)] == [b"text", None]
