"""Keeps every result, until it is killed."""

import os
import signal

RESULTS = []


def load():
    return bytearray(b"x") * 40_000_000


def enrich(table, row):
    RESULTS.append(table[row : row + 1_000_000])


table = load()
for row in range(150):
    enrich(table, row)
os.kill(os.getpid(), signal.SIGKILL)  # as the kernel would in a container of 200 MB
