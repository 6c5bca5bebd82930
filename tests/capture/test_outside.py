"""The dump writer, built for outside use, reads a process that has no crashscope in it."""

import contextlib
import os
import random
import struct
import subprocess
import time
from pathlib import Path

import pytest

import crashscope
from crashscope import outside
from crashscope.dump.reader import read_dump
from tests.capture.watching import in_order
from tests.support import PYTHON_VERSIONS, build, marked_line, python, run, write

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


def blocked_thread(folder):
    """Waits until the thread sleeps in a system call; /proc then says where it is."""
    while True:
        words = (folder / "syscall").read_text().split()
        if len(words) == 9 and (folder / "stat").read_text().rpartition(") ")[2][0] == "S":
            break
        time.sleep(0.01)
    number, *arguments, sp, pc = (int(word, 0) for word in words)
    name = (folder / "comm").read_text().strip()
    return outside.Thread(int(folder.name), name, "S", pc, sp, (), number, arguments)


@contextlib.contextmanager
def blocked_target(command, folder):
    """Starts a program that prints a character just before its threads block for good."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.read(1) == b"!"
            proc = Path(f"/proc/{child.pid}")
            with open(proc / "mem", "rb", buffering=0) as memory:

                def read_page(address):
                    with contextlib.suppress(OSError, OverflowError):
                        return os.pread(memory.fileno(), outside.PAGE_SIZE, address)

                threads = [blocked_thread(each) for each in (proc / "task").iterdir()]
                yield outside.Target(
                    child.pid,
                    read_page,
                    (proc / "maps").read_bytes(),
                    dict(struct.iter_unpack("NN", (proc / "auxv").read_bytes())),
                    threads,
                    started=int(time.time()) + 1,
                    program=os.readlink(proc / "exe"),
                    folder=str(folder),
                    root=str(proc / "root"),
                )
        finally:
            child.kill()


def report_of(target, folder):
    assert b"libcrashscope" not in target.mappings
    return crashscope.symbolize(write(folder / "core.txt", outside.dump_of(target)))


def places(thread):
    return [(frame.function, frame.line) for frame in thread.frames]


def python_target(version, folder):
    build(
        write(folder / "library.c", LIBRARY),
        "-O2",
        "-shared",
        "-fPIC",
        output=folder / "library.so",
    )
    return blocked_target([python(version), write(folder / "script.py", SCRIPT)], folder)


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_the_merged_stacks_of_another_process(version, tmp_path):
    with python_target(version, tmp_path) as target:
        report = report_of(target, tmp_path)
    library, script = tmp_path / "library.c", tmp_path / "script.py"
    main, other = sorted(report.threads, key=lambda thread: thread.id != target.pid)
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
    with blocked_target([program], tmp_path) as target:
        report = report_of(target, tmp_path)
    main, other = sorted(report.threads, key=lambda thread: thread.id != target.pid)
    assert ("main", marked_line(source, "joins")) in places(main)
    assert ("contend", marked_line(source, "contends")) in places(other)
    assert f"syscall=futex waits-for={target.pid} " in report.dump.text
    assert ("libc=musl" if compiler == "musl-gcc" else "libc=glibc-2.") in report.dump.text


def test_a_damaged_target_still_gives_a_whole_dump(tmp_path):
    with python_target("3.12", tmp_path) as target:
        for seed in range(20):

            def read_damaged(address, seed=seed):
                chance = random.Random(f"{seed} {address - target.auxiliary_vector[3]}")
                if chance.random() < 0.1:
                    return chance.choice([None, chance.randbytes(outside.PAGE_SIZE)])
                return target.read_page(address)

            text = outside.dump_of(target._replace(read_page=read_damaged))
            assert len(read_dump(write(tmp_path / "core.txt", text)).threads) == 2


def test_an_error_in_reading_reaches_the_caller():
    def refuse(address):
        raise PermissionError(address)

    with pytest.raises(PermissionError):
        outside.dump_of(outside.Target(1, refuse, b"", {3: 0x10000, 5: 1}, []))
