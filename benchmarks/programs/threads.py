"""Threads to look at. Usage: threads.py COUNT [busy]. It prints its process ID when they wait.

With `busy` one of them computes, and each line of input is answered with the milliseconds of the
longest time for which that one was held up since the last line.
"""

import json
import os
import sys
import threading
import time

count, longest = int(sys.argv[1]), 0.0
arrived = threading.Semaphore(0)


def park(_):
    arrived.release()
    threading.Event().wait()


def wait(depth):
    if depth:
        return sorted([depth - 1], key=wait)
    return json.loads("{}", object_hook=park)


def compute(depth):
    global longest
    if depth:
        return sorted([depth - 1], key=compute)
    arrived.release()
    last = time.perf_counter()
    while True:
        now = time.perf_counter()
        # A call of max() could lose the GIL, and then undo the main thread's reset.
        if now - last > longest:
            longest = now - last
        last = now


threading.stack_size(256 << 10)
for number in range(1, count):
    job = compute if sys.argv[2:] and number == count - 1 else wait
    threading.Thread(target=job, args=[3], daemon=True).start()
    arrived.acquire()
print("process", os.getpid(), flush=True)
for _ in sys.stdin:
    print("held", longest * 1000, flush=True)
    longest = 0.0
