"""Ten threads to look at. With an argument one of them computes, and for each line of input prints
the longest time for which it was held up since the last."""

import json
import sys
import threading
import time

longest = 0.0


def wait(depth):
    if depth:
        return sorted([depth - 1], key=wait)
    return json.loads("{}", object_hook=lambda _: threading.Event().wait())


def compute(depth):
    global longest
    if depth:
        return sorted([depth - 1], key=compute)
    last = time.perf_counter()
    while True:
        now = time.perf_counter()
        # A call of max() could lose the GIL, and then undo the main thread's reset.
        if now - last > longest:
            longest = now - last
        last = now


for job in [wait] * 8 + [compute if sys.argv[1:] else wait]:
    threading.Thread(target=job, args=[3], daemon=True).start()
print(flush=True)
for _ in sys.stdin:
    print(longest * 1000, flush=True)
    longest = 0.0
