"""A producer outruns its consumer, beside a cache that is large but bounded.

Usage: backlog.py [SECONDS]
"""

import functools
import queue
import sys
import threading
import time

jobs = queue.SimpleQueue()


@functools.lru_cache(maxsize=500)
def look_up(customer):
    return bytes(8000)


def produce(number):
    look_up(number)
    jobs.put(bytes(4000))  # allocated


def consume(number):
    jobs.get()


def repeat(action, times_a_tick, seconds):
    for number in range(int(seconds * 100) * times_a_tick):
        action(number)
        if number % times_a_tick == 0:
            time.sleep(0.01)


seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 10
consumer = threading.Thread(target=repeat, args=(consume, 10, seconds))
consumer.start()
repeat(produce, 20, seconds)
consumer.join()
while not jobs.empty():
    jobs.get()
