"""Finds a leaked reference, of the kind that a C extension makes, with no `crashscope run`."""

import ctypes

import crashscope


def parse(line):
    fields = line.split(",")  # allocated
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(fields))
    return len(fields)


with crashscope.leak_check() as check:
    for number in range(100):
        parse(f"item {number},in stock")

for finding in check.findings:
    print(f"{finding.kind}: {finding.summary}")
