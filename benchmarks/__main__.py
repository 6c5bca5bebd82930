"""`python -m benchmarks [NAME]...` prints each job beside its peer, as a Markdown table."""

import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Row


def table_line(row: Row) -> str:
    ratio = row.ours / row.theirs
    verdict = ""
    if row.target is not None:
        verdict = f"{row.target:g}, {'met' if ratio <= row.target else 'missed'}"
    ours, theirs = (f"{value:,.{0 if value >= 100 else 2}f} {row.unit}" for value in row[1:4:2])
    return f"| {row.job} | {ours} | {row.peer} | {theirs} | {ratio:.3g} | {verdict} |"


def main() -> None:
    every = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*")
    )
    print("| Job | crashscope | Peer | Peer's figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or every:
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"benchmarks.bench_{name}").measure(Path(scratch)):
                print(table_line(row), flush=True)


main()
