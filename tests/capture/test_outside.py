"""`crashscope dump PID` reads a running process, whether or not it has crashscope in it."""

import json
import os
import sys
from pathlib import Path

import pytest

from crashscope.cli import watch_process
from crashscope.dump.reader import read_dump
from crashscope.outside.live import dump_process
from crashscope.outside.native import dump_of
from crashscope.outside.target import Target
from tests.capture.watching import preloaded
from tests.reports import in_order, report_of
from tests.running import blocked, running
from tests.support import (
    CRASHSCOPE,
    GLIBC,
    PYTHON_VERSIONS,
    build,
    crashscope,
    marked_line,
    python,
    run,
    tool,
    write,
)

LIBRARY = """
    #include <stdio.h>
    #include <unistd.h>
    static volatile int calls;
    __attribute__((noinline)) void call_back(void (*function)(void)) {
        function(); // calls back
        calls++;
    }
    __attribute__((noinline)) void block(void) {
        write(1, "!", 1);
        for (;;) pause(); // blocks
    }
"""

SCRIPT = """
    import ctypes, sys, threading
    def wait_for_gate():
        gate.acquire()  # waits
    def inner():
        native.block()  # inner
    def outer():
        native.call_back(ctypes.CFUNCTYPE(None)(inner))  # outer
    native = ctypes.CDLL("./library.so")
    gate = threading.Lock()
    gate.acquire()
    threading.Thread(target=wait_for_gate).start()
    while not any(f.f_code.co_name == "wait_for_gate" for f in sys._current_frames().values()):
        pass
    native.block = ctypes.PyDLL("./library.so").block  # it keeps the GIL
    outer()
"""

DEADLOCK = """
    #include <pthread.h>
    #include <unistd.h>
    static pthread_mutex_t mutex;
    static void *contend(void *unused) {
        write(1, "!", 1);
        pthread_mutex_lock(&mutex); // contends
        return unused;
    }
    int main(void) {
        pthread_mutexattr_t checked;
        pthread_mutexattr_init(&checked);
        pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
        pthread_mutex_init(&mutex, &checked);
        pthread_mutex_lock(&mutex);
        pthread_t thread;
        pthread_create(&thread, 0, contend, 0);
        pthread_join(thread, 0); // joins
        return 1;
    }
"""


def places(thread):
    return [(frame.function, frame.line) for frame in thread.frames]


def python_process(version, folder):
    build(
        write(folder / "library.c", LIBRARY),
        "-O2",
        "-shared",
        "-fPIC",
        output=folder / "library.so",
    )
    return blocked([python(version), write(folder / "script.py", SCRIPT)], folder)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_the_merged_stacks_of_another_process(version, tmp_path):
    with python_process(version, tmp_path) as process:
        report = report_of(dump_process(process.pid))
    library, script = tmp_path / "library.c", tmp_path / "script.py"
    main, other = sorted(report.threads, key=lambda thread: thread.id != process.pid)
    merged = [
        ("block", marked_line(library, "blocks")),
        ("inner", marked_line(script, "inner")),
        ("call_back", marked_line(library, "calls back")),
        ("outer", marked_line(script, "outer")),
    ]
    assert in_order(merged, places(main))
    assert "wait_for_gate" in dict(places(other))
    assert report.complete
    full_version = run([python(version), "-V"]).stdout.split()[1]
    assert full_version.startswith(report.dump.python.version)
    assert report.dump.python.version.count(".") == 2
    if not version.endswith("t"):
        assert (main.gil, other.gil) == (True, False)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_native_thread_is_seen_to_wait_for_another(compiler, tmp_path):
    source = write(tmp_path / "program.c", DEADLOCK)
    program = build(source, "-O2", "-pthread", "-Wl,--eh-frame-hdr", compiler=compiler)
    with blocked([program], tmp_path) as process:
        report = report_of(dump_process(process.pid))
    main, other = sorted(report.threads, key=lambda thread: thread.id != process.pid)
    assert ("main", marked_line(source, "joins")) in places(main)
    assert ("contend", marked_line(source, "contends")) in places(other)
    assert f"syscall=futex waits-for={process.pid} " in report.dump.text
    assert ("libc=musl" if compiler == "musl-gcc" else "libc=glibc-2.") in report.dump.text


def test_an_error_in_reading_reaches_the_caller():
    def refuse(address):
        raise PermissionError(address)

    with pytest.raises(PermissionError):
        dump_of(Target(1, refuse, b"", {3: 0x10000, 5: 1}, []))


def test_code_with_frame_pointers_is_not_guessed_at(tmp_path):
    source = write(tmp_path / "program.c", DEADLOCK)
    with blocked([build(source, "-O0", "-pthread")], tmp_path) as process:
        report = report_of(dump_process(process.pid))
    assert {"main", "contend"} <= {f.function for t in report.threads for f in t.frames}
    assert "scan" not in {frame.found_by for t in report.threads for frame in t.frames}


SPINNER = """
    import sys
    def spin():
        print("!", end="", flush=True)
        while True: pass  # spins
    spin()
"""


def test_the_command_writes_a_private_dump_and_calls_a_busy_process_nothing(tmp_path):
    script = write(tmp_path / "script.py", SPINNER)
    write(tmp_path / "core.txt", "an earlier dump")
    with running([sys.executable, script, "hunter2"], tmp_path) as process:
        done = crashscope("dump", process.pid, "--format", "json", cwd=tmp_path)
    report, path = json.loads(done.stdout), tmp_path / "core.1.txt"
    (thread,) = report["threads"]
    assert {"spin", "_start"} <= {frame["function"] for frame in thread["frames"]}
    assert report["diagnosis"] is None
    assert path.name in done.stderr
    assert path.stat().st_mode & 0o777 == 0o600
    assert read_dump(path).complete
    assert "hunter2" not in path.read_text()


@pytest.mark.parametrize(("length", "is_stuck"), [(17, False), (60, True)])
def test_a_moment_of_work_is_told_from_a_hang(length, is_stuck, tmp_path):
    """The short matches take turns on many lines, so no six looks find the same one."""
    lines = [f'    re.match("(a+)+$", "a" * {length} + "b")'] * 50
    text = "\n".join(["import re", 'print("!", end="", flush=True)', "while True:", *lines])
    with running([sys.executable, write(tmp_path / "script.py", text)], tmp_path) as process:
        done = crashscope("dump", process.pid, cwd=tmp_path)
    assert ("is matching a regular expression" in done.stdout) == is_stuck
    assert ("Cause: hang" in done.stdout) == is_stuck
    assert crashscope("symbolize", "core.txt", cwd=tmp_path).stdout == done.stdout


def test_children_takes_the_tree(tmp_path):
    command = ["sh", "-c", "( (printf !; read line); : ); :"]
    with running(command, tmp_path) as process:
        done = crashscope("dump", process.pid, "--children", "--format", "json", cwd=tmp_path)
    dumps = [read_dump(tmp_path / name) for name in ("core.txt", "core.1.txt", "core.2.txt")]
    assert [dump.process.parent for dump in dumps] == [
        os.getpid(),
        process.pid,
        dumps[1].process.pid,
    ]
    assert len(done.stdout.splitlines()) == 3


def test_the_id_of_run_stands_for_its_program(tmp_path):
    with running(
        [*CRASHSCOPE, "run", "--", "sh", "-c", "printf !; read line"], tmp_path
    ) as process:
        done = crashscope("dump", process.pid, "--children", cwd=tmp_path)
        watched = crashscope("watch", "--once", process.pid, cwd=tmp_path)
    (dump,) = map(read_dump, tmp_path.glob("core*.txt"))
    assert dump.process.parent == process.pid
    assert all(f"(process {dump.process.pid})" in each.stdout for each in (done, watched))


def test_a_process_whose_main_thread_has_ended_and_whose_program_is_deleted(tmp_path):
    text = DEADLOCK.replace("pthread_join(thread, 0)", "pthread_exit(0)")
    program = build(write(tmp_path / "program.c", text), "-O2", "-pthread")
    with blocked([program], tmp_path) as process:
        program.unlink()
        done = crashscope("dump", process.pid, cwd=tmp_path)
    assert "contend" in done.stdout, done.stderr


def test_a_container_is_read_through_its_own_root_and_ids(tmp_path):
    unshare = [tool("unshare"), "--mount", "--pid", "--fork", "--kill-child"]
    if run([*unshare, "true"]).returncode:
        pytest.skip("needs the right to make namespaces")
    (tmp_path / "app").mkdir()
    build(
        write(tmp_path / "library.c", LIBRARY), "-O2", "-shared", "-fPIC", output=tmp_path / "lib"
    )
    write(tmp_path / "source", SCRIPT)
    inside = (
        "mount -t tmpfs none app && cp lib app/library.so && cp -p source app/script.py && "
        f"cd app && exec {sys.executable} script.py"
    )
    with running([*unshare, "sh", "-c", inside], tmp_path) as process:
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        done = crashscope("dump", pid, cwd=tmp_path)
    assert not list((tmp_path / "app").iterdir())
    assert "library.c:" in done.stdout
    assert "gate.acquire()" in done.stdout or "native.block()" in done.stdout
    assert "(process 1)" in done.stdout


def dump_without_privilege(pid, folder):
    """Root may otherwise read even a process that is not dumpable."""
    weaker = [tool("setpriv"), "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    return run([*weaker, *CRASHSCOPE, "dump", pid], cwd=folder)


def test_a_process_with_the_library_answers_where_it_cannot_be_read(tmp_path):
    text = """
        #include <sys/epoll.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(void) {
            struct epoll_event event = {EPOLLIN};
            int poller = epoll_create(1);
            epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
            prctl(PR_SET_DUMPABLE, 0);
            write(1, "!", 1);
            return epoll_wait(poller, &event, 1, -1) != 1; // waits
        }
    """
    source = write(tmp_path / "program.c", text)
    with blocked([build(source)], tmp_path, preloaded(tmp_path / "unused")) as process:
        done = dump_without_privilege(process.pid, tmp_path)
        process.stdin.close()
        # From glibc 2.41 the call's number is lost, and so it cannot be made again.
        assert process.wait() == 0 or GLIBC >= (2, 41)
    assert f"program.c:{marked_line(source, 'waits')}" in done.stdout, done.stderr
    assert read_dump(tmp_path / "core.txt").is_from_outside


def test_what_cannot_be_read_is_explained(tmp_path):
    assert "there is no process 4194305" in crashscope("dump", 4194305, cwd=tmp_path).stderr
    script = SPINNER.replace("import sys", "import ctypes; ctypes.CDLL(None).prctl(4, 0)")
    with running([sys.executable, write(tmp_path / "script.py", script)], tmp_path) as process:
        done = dump_without_privilege(process.pid, tmp_path)
    assert done.returncode == 1
    assert ("--cap-add SYS_PTRACE" if os.geteuid() == 0 else "not dumpable") in done.stderr


def test_a_running_thread_that_another_tracer_has_keeps_its_python_frames(tmp_path):
    script = SPINNER.replace("import sys", "import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0)")
    with running([sys.executable, write(tmp_path / "script.py", script)], tmp_path) as process:
        report = report_of(dump_process(process.pid))
    assert "spin" in dict(places(report.threads[0]))
    assert any("a tracer is attached" in note for note in report.notes)


HOARDER = """
    import crashscope, sys, time
    crashscope.install(heap=sys.argv[1])
    crashscope.annotate(job="nightly")
    kept = [b"x" * 100_000 + bytes(n % 2) for n in range(1000)]  # keeps
    print("!", end="", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("level", ["recent", "track"])
def test_the_librarys_records_are_read_from_outside(level, tmp_path):
    script = write(tmp_path / "script.py", HOARDER)
    with running([sys.executable, script, level], tmp_path) as process:
        report = report_of(dump_process(process.pid))
        table = crashscope("watch", process.pid, "--once", cwd="/").stdout
    assert [thread.id for thread in report.threads] == [process.pid]
    assert report.dump.annotations == {"job": "nightly"}
    assert report.allocations
    site = report.heap.sites[0]
    assert site.frame.line == marked_line(script, "keeps")
    assert site.bytes == pytest.approx(100e6, rel=0.3)
    assert f"process {process.pid}" in table
    assert "script.py:" in table


def test_watch_follows_a_process_to_its_end(tmp_path):
    script = write(tmp_path / "script.py", HOARDER)
    with running([sys.executable, script, "recent"], tmp_path) as process:
        updates = watch_process.updates(process.pid, [])
        assert [next(updates)[0].state for _ in range(2)] == ["running"] * 2
    assert [shown.state for (shown,) in updates] == ["ended"]


def test_watch_says_what_a_process_lacks(tmp_path):
    with running(["sh", "-c", "printf !; read line"], tmp_path) as process:
        assert "crashscope.install()" in crashscope("watch", process.pid).stderr
