"""Keeps memory in many ways. Each marked line allocates what one holder keeps."""

import array
import collections
import dataclasses
import functools
import logging.handlers
import sys
import threading
import types
import weakref

import crashscope

COUNT, SIZE = 40, 10_000
SECRET = sys.argv[1]


class Sessions:
    shared = []  # noqa: RUF012

    def __init__(self):
        self.by_user = {}


class Slotted:
    __slots__ = ("entries",)


class Node:
    def __init__(self, rest):
        self.rest = rest
        self.payload = bytes(SIZE)  # chain


class Picture(array.array):
    pass


@functools.cache
def render(number):
    return bytes(SIZE + number)  # cache


def make_recorder():
    seen = []

    def record():
        seen.append(bytes(SIZE))  # closure

    return record


def remember(memo=[]):  # noqa: B006
    memo.append(bytes(SIZE))  # default


def collect():
    batch = [bytes(SIZE) for _ in range(COUNT)]  # generator
    yield len(batch)


def serve():
    request = bytes(SIZE)  # each
    yield len(request)


def fail():
    attempt = [bytes(SIZE) for _ in range(COUNT)]  # exception
    raise ValueError(len(attempt))


def work():
    pending = [bytes(SIZE) for _ in range(COUNT)]  # thread
    ready.set()
    finished.wait()
    return pending


def fill():
    global HEAD, FAILURE
    for number in range(COUNT):
        SESSIONS.by_user[f"{SECRET}{number}"] = bytes(SIZE)  # attribute
        Sessions.shared.append(bytes(SIZE))  # class
        SLOTTED.entries.add(bytes(SIZE + number))  # slot
        QUEUE.append(bytes(SIZE))  # deque
        SETTINGS[SECRET].recent.append(bytes(SIZE))  # key
        getattr(DYNAMIC, SECRET).append(bytes(SIZE))  # setattr
        getattr(ROW, SECRET).append(bytes(SIZE))  # field
        globals()[SECRET].append(bytes(SIZE))  # globals
        TYPED.append(Made("b", bytes(SIZE)))  # type
        picture = Picture("b", bytes(SIZE))  # weak
        WEAK[number] = picture
        DEEP.a.b.pictures.append(picture)
        logging.warning("%s", bytes(SIZE))  # logging
        HEAD = Node(HEAD)
        CLIENTS.append(serve())
        next(CLIENTS[-1])
        render(number)
        record()
        remember()
    try:
        fail()
    except ValueError as error:
        FAILURE = error


def main():
    alias = SESSIONS.by_user
    rows = [bytes(SIZE) for _ in range(COUNT)]  # local
    fill()
    crashscope.write_dump()
    return alias, rows


WEAK = weakref.WeakValueDictionary()
SESSIONS, SLOTTED, DYNAMIC, QUEUE, TYPED = (
    Sessions(),
    Slotted(),
    Sessions(),
    collections.deque(),
    [],
)
SLOTTED.entries = set()
SETTINGS = {SECRET: types.SimpleNamespace(recent=[])}
DEEP = types.SimpleNamespace(a=types.SimpleNamespace(b=types.SimpleNamespace(pictures=[])))
setattr(DYNAMIC, SECRET, [])
globals()[SECRET] = []
ROW = dataclasses.make_dataclass("Row", [SECRET])([])
Made = type(SECRET, (array.array,), {})
HEAD = FAILURE = None
record = make_recorder()
BATCHES, CLIENTS = collect(), []
next(BATCHES)
logging.root.addHandler(logging.handlers.BufferingHandler(10 * COUNT))
ready, finished = threading.Event(), threading.Event()
threading.Thread(target=work).start()
ready.wait()
main()
finished.set()
