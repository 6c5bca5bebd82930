"""Fills memory in an installed package, deadlocks two threads, and lets a task overrun.

It ends once that is dumped, unless it is given the argument `stays`.
"""

import asyncio
import os
import sys
import threading
import time

import crashscope

crashscope.install(packages=["shop"])
sys.path.append(os.path.abspath("site-packages"))
CART = __import__("shop").fill()
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(3)


def take(own, other):
    with own:
        both.wait()
        other.acquire()


def await_dump():
    while not os.path.exists("core.txt"):
        time.sleep(0.1)
    crashscope.annotate(stage="dumped")  # it waits for the end of the dump
    if "stays" not in sys.argv:
        os._exit(0)
    print("!", flush=True)
    threading.Event().wait()


async def request():
    with crashscope.deadline(1):
        await asyncio.Event().wait()  # waits


threading.Thread(target=take, args=(first, second), name="forwards").start()
threading.Thread(target=take, args=(second, first), name="backwards").start()
threading.Thread(target=await_dump).start()
both.wait()
asyncio.run(request())
