"""Allocation-heavy Python. `workloads.py NAME [install]` prints the CPU seconds of one workload."""

import argparse
import json
import sqlite3
import sys
import time
from pathlib import Path


def json_round_trips():
    records = [{"id": n, "name": f"item {n}" * 8, "tags": list(range(n % 90))} for n in range(2000)]
    for _ in range(20):
        json.loads(json.dumps(records))


def sqlite_queries():
    database = sqlite3.connect(":memory:")
    database.execute("create table items(id integer primary key, name text, price real)")
    for n in range(30_000):
        database.execute("insert into items values (?, ?, ?)", (n, f"item {n}" * 4, n / 7))
    for n in range(30_000):
        database.execute(f"select name, price * 2 from items where id = {n}").fetchall()


def numpy_temporaries():
    import numpy as np

    values = np.arange(600.0)
    for _ in range(30_000):
        np.sort((values * 2 + 1) / (values + 3)).sum()


def compile_source():
    source = Path(argparse.__file__).read_text()
    for _ in range(12):
        compile(source, "argparse", "exec")


WORKLOADS = {
    "json": json_round_trips,
    "sqlite": sqlite_queries,
    "numpy": numpy_temporaries,
    "compile": compile_source,
}

if __name__ == "__main__":
    if len(sys.argv) > 2:
        import crashscope

        crashscope.install()
        print("installed" if "libcrashscope" in Path("/proc/self/maps").read_text() else "absent")
    start = time.process_time()
    WORKLOADS[sys.argv[1]]()
    print(time.process_time() - start)
