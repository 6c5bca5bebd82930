"""Keeps threads, the allocator, the compiler, the loader and fork busy until it is killed."""

import _ctypes
import os
import threading

import crashscope


def allocate():
    def sizes():
        yield from (bytes(16 << power) for power in range(14))

    exec(compile("sorted(sizes(), key=lambda block: -len(block))", "made", "exec"), locals())


def start_thread():
    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()


def load():
    _ctypes.dlclose(_ctypes.dlopen("libresolv.so.2"))


def start_process():
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)


def repeat(job):
    while True:
        job()


crashscope.install()
print("ready", flush=True)
for each in (start_thread, load, start_process):
    threading.Thread(target=repeat, args=[each]).start()
repeat(allocate)
