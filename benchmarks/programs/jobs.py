"""Ordinary jobs that need much memory: `python jobs.py NAME [dump]`.

If its library has an allocator of its own, a job prints what that says each line holds.
"""

import sys

import crashscope


def say_size(size: int) -> None:
    print(sys._getframe(1).f_lineno - 1, size, flush=True)


def pandas_join() -> object:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(1)
    sales = pd.DataFrame(random.random((3_000_000, 6)), columns=list("abcdef"))
    sales["shop"] = random.integers(0, 5000, len(sales))
    shops = pd.DataFrame({"shop": range(5000), "area": random.random(5000)})
    joined = sales.merge(shops, on="shop")
    return joined.groupby("shop").sum()


def pandas_objects() -> object:
    import pandas as pd

    names = pd.Series([f"customer-{number:09}" for number in range(1_500_000)], dtype=object)
    parts = names.str.split("-")
    return names, parts


def polars_sort() -> object:
    import polars as pl

    table = pl.select(a=pl.int_range(0, 16_000_000), b=pl.int_range(0, 16_000_000) * 7)
    say_size(int(table.estimated_size()))
    ordered = table["b"].reverse()
    say_size(int(ordered.estimated_size()))
    return table, ordered


def arrow_compute() -> object:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    base = pa.array(np.arange(4_000_000))
    sums = [pc.add(base, number) for number in range(8)]
    say_size(sum(each.nbytes for each in sums))
    roots = [pc.sqrt(each.view(pa.float64())) for each in sums[:4]]
    say_size(sum(each.nbytes for each in roots))
    return sums, roots


def duckdb_tables() -> object:
    import duckdb

    database = duckdb.connect()
    usage = "select sum(memory_usage_bytes) from duckdb_memory()"
    database.execute("create table sales as select random() a, random() b from range(20000000)")
    say_size(first := database.execute(usage).fetchone()[0])
    database.execute("create table copies as select a from sales")
    say_size(database.execute(usage).fetchone()[0] - first)
    return database


def torch_training() -> object:
    import torch

    model = torch.nn.Sequential(*[torch.nn.Linear(2048, 2048) for _ in range(6)])
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        model(torch.ones(16, 2048)).sum().backward()
        optimizer.step()
    return model, optimizer


def flask_service() -> object:
    import flask

    app, pages, visits = flask.Flask(__name__), {}, []

    @app.get("/<name>")
    def page(name: str) -> str:
        pages[name] = f"<h1>{name}</h1>" * 6000
        visits.append([{"page": name, "row": row} for row in range(250)])
        return "stored"

    client = app.test_client()
    for number in range(1500):
        client.get(f"/item{number}")
    return pages, visits


def json_to_sqlite() -> object:
    import json
    import sqlite3

    text = json.dumps([{"id": number, "note": "n" * 200} for number in range(400_000)])
    rows = json.loads(text)
    database = sqlite3.connect(":memory:")
    database.execute("create table notes (id, note)")
    database.executemany("insert into notes values (:id, :note)", rows)
    return rows, database


if __name__ == "__main__":
    result = globals()[sys.argv[1]]()
    if sys.argv[2:]:
        crashscope.write_dump()
