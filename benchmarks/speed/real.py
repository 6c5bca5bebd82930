"""Real programs at each heap level, beside bare: CPU time and peak memory, from start to exit."""

import os
import signal
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.comparison import Row, in_turn
from benchmarks.harness import (
    PROGRAMS,
    PYTHON,
    FailureError,
    Result,
    package,
    prepare,
    started,
    tool,
    write,
)
from benchmarks.subjects import C_TARGET, PYTHON_TARGET
from benchmarks.watching import BARE, LEVELS, preloading, run_at

TABLE = "real"
REQUESTS = 1000

AtLevel = Callable[[str], Result]

UNIT = """
struct Item{n} {{ std::string name; int weight; }};
int total{n}(std::vector<Item{n}> items) {{
    std::map<std::string, Item{n}> index;
    std::sort(items.begin(), items.end(), [](auto &a, auto &b) {{ return a.weight < b.weight; }});
    for (auto &item : items) index[item.name + "{n}"] = item;
    return index.size();
}}
"""


def serve(level: str) -> Result:
    """The figures are those of gunicorn's master and its worker, without the client."""
    options = "--bind", "127.0.0.1:0", "--pythonpath", PROGRAMS, "--timeout", 0
    command = [tool("gunicorn"), *options, "--no-control-socket", "shop:app"]
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with preloading(level) as variables, started(command, variables) as server:
        address, master = server.wait_for(r"Listening at: (\S+) \((\d+)\)", "stderr").groups()
        for number in range(REQUESTS):
            url = f"{address}/{'page' if number % 2 else 'api'}/{number % 100}"
            try:
                with client.open(url) as response:
                    if response.read().count(b"item ") != 20:
                        raise OSError("its items are missing")
            except OSError as error:
                raise FailureError(f"the server failed on {url}: {error}") from error
        os.kill(int(master), signal.SIGTERM)
        return server.finish("Worker exiting")


def web_server() -> AtLevel:
    package("flask")
    return serve


def pandas_job() -> AtLevel:
    package("pandas")
    return partial(run_at, command=[PYTHON, PROGRAMS / "sales.py"], sign=r"200 3000 products")


def importing(name: str) -> AtLevel:
    code = f"import {package(name)}; print({name}.__version__)"
    return partial(run_at, command=[PYTHON, "-c", code], sign=r"^\d+\.\d+")


def compiler() -> AtLevel:
    headers = "".join(f"#include <{name}>\n" for name in ("algorithm", "map", "string", "vector"))
    source = write("items.cpp", headers + "".join(UNIT.format(n=n) for n in range(2)))
    prepare(tool("g++"), "-E", source, "-o", "items.ii")
    cc1plus = prepare("g++", "-print-prog-name=cc1plus").strip()
    command = [cc1plus, "-fpreprocessed", "-quiet", "-O2", "items.ii", "-o", "-"]
    return partial(run_at, command=command, sign=r"^_Z6total1\w+:")


def lua() -> AtLevel:
    command = [tool("lua5.4"), PROGRAMS / "logs.lua"]
    return partial(run_at, command=command, sign=r"^\d{7} bytes of JSON")


class Program(NamedTuple):
    label: str
    set_up: Callable[[], AtLevel]
    default_target: float
    track_targets: tuple[float | None, float | None] = None, None  # of time, and of memory
    levels: tuple[str, ...] = LEVELS


REAL = {
    "web": Program(f"gunicorn and Flask, {REQUESTS:,} requests", web_server, PYTHON_TARGET),
    "pandas": Program("A pandas job", pandas_job, PYTHON_TARGET),
    "import-pandas": Program(
        "`import pandas`", partial(importing, "pandas"), PYTHON_TARGET, (2, 1.3)
    ),
    "import-torch": Program(
        "`import torch`", partial(importing, "torch"), PYTHON_TARGET, (2, 1.3), LEVELS[:2]
    ),
    "compiler": Program("gcc's `cc1plus -O2`", compiler, C_TARGET),
    "lua": Program("Lua 5.4", lua, C_TARGET),
}
ROUNDS = {"recent": 5, "track": 3, "check": 1, "strict": 1}


def rows(program: Program, level: str) -> Iterator[Row]:
    at = program.set_up()
    expected = at(BARE).stdout
    runs = partial(at, level), partial(at, BARE)
    ours, bare = in_turn(*runs, rounds=ROUNDS[level], warm_up=False)
    if any(result.stdout != expected for result in ours):
        raise FailureError(f"the program's output is different at {level}")
    targets = {"recent": (program.default_target, None), "track": program.track_targets}
    time_target, memory_target = targets.get(level, (None, None))
    label = f"{program.label}, `{level}`"
    times = [[result.cpu_ms for result in each] for each in (ours, bare)]
    peaks = [[result.peak_bytes / 2**20 for result in each] for each in (ours, bare)]
    yield Row(label, times[0], BARE, times[1], "ms", time_target)
    yield Row(label, peaks[0], BARE, peaks[1], "MiB", memory_target, table="memory")


JOBS = {
    f"{name}.{level}": partial(rows, program, level)
    for name, program in REAL.items()
    for level in program.levels
}
