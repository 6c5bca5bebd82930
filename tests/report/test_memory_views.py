"""Memory over time, and its division into parts that add up."""

import io
import sys

import pytest
from rich.console import Console

from crashscope.analysis.heap_model import Account, Heap, HeapSite, HeapStack, Holder
from crashscope.analysis.model import Frame
from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from crashscope.report import breakdown, charts, heap_table, html, pprof, text, timeline_text
from tests.dump.samples import dump_of, read
from tests.support import run

MB = 1 << 20
MAIN, LOAD, QUEUE = (
    Frame("python", name, "app.py", line, None)
    for line, name in enumerate(("main", "load", "queue"), 1)
)
TIMES = tuple(range(0, 4001, 500))
RISE = tuple(step * 50 * MB for step in range(9))
HEAP = Heap(
    550 * MB,
    100,
    700 * MB,
    TIMES,
    sites=(
        HeapSite(QUEUE, 400 * MB, 40, 0.57, True, RISE),
        HeapSite(LOAD, 100 * MB, 10, 0.14, False, (100 * MB,) * 9),
    ),
    stacks=(HeapStack((QUEUE, MAIN), 300 * MB, 30, QUEUE),),
    account=Account(heap=550 * MB, files=100 * MB, free=50 * MB),
    resident_history=tuple(level + 300 * MB for level in RISE),
    limit_bytes=800 * MB,
)


def report_of(heap):
    return Pipeline().report(read(dump_of())[0])._replace(heap=heap)


def test_the_parts_cover_the_resident_memory():
    assert [(part.path, part.bytes // MB, part.blocks) for part in breakdown.all_parts(HEAP)] == [
        ((MAIN, QUEUE), 300, 30),
        (("smaller stacks", QUEUE), 100, 10),
        (("smaller stacks", LOAD), 100, 10),
        (("other lines",), 50, 50),
        (("files and shared memory",), 100, 0),
        (("free, but kept by the allocator",), 50, 0),
    ]


def test_a_stack_that_its_site_record_gives_to_another_line_counts_once():
    heap = HEAP._replace(stacks=(HeapStack((MAIN,), 300 * MB, 30, MAIN),))
    assert sum(part.bytes for part in breakdown.all_parts(heap)) == heap.resident_bytes


def test_narrow_boxes_are_joined():
    parts = [breakdown.Part((MAIN._replace(line=line),), 1) for line in range(2000)]
    assert [(box.description, box.width) for box in charts.flame_graph(parts)] == [
        ("all", 100),
        ("2,000 more", 100),
    ]


def test_the_text_chart():
    lines = text.render(report_of(HEAP)).splitlines()
    start = lines.index("Resident memory over time; the limit is 800 MiB")
    assert lines[start + 1 : start + 10] == [
        "    800 MiB |--------------------------------",
        "            |                           .....",
        "            |                   .............",
        "            |           ................*****",
        "            |   ................********#####  - the limit",
        "            |...........********#############  . outside the heap, or briefly live",
        "            |...********#####################  * load (app.py:2)",
        "            |***#############################  # queue (app.py:3)",
        "        0 B +--------------------------------  4 seconds",
    ]


def test_a_far_limit_is_only_named_and_a_steady_process_has_no_chart():
    heap = HEAP._replace(limit_bytes=64 << 30)
    assert timeline_text.title(heap).endswith("64 GiB")
    assert timeline_text.chart_lines(heap)[0].startswith("    700 MiB |")
    steady = report_of(heap._replace(sites=heap.sites[1:]))
    assert "over time" not in text.render(steady)
    assert "over time" in text.render(steady, verbose=True)


@pytest.mark.parametrize(("height", "has_chart"), [(24, False), (40, True)])
def test_watch_fits_the_screen(height, has_chart):
    site = HEAP.sites[0]._replace(holder=Holder("app.QUEUE", "most", ("bytes",), ""))
    heap = HEAP._replace(
        sites=tuple(site._replace(frame=LOAD._replace(line=n)) for n in range(1, 60))
    )
    shown = [heap_table.Shown(report_of(heap), heap, "running")]
    console = Console(width=80, file=io.StringIO())
    rows = height - heap_table.lines_beside_sites(shown)
    console.print(heap_table.render(shown, rows, console.options))
    screen = console.file.getvalue()
    assert len(screen.splitlines()) <= height
    assert ("the limit is 800 MiB" in screen, "0 B +---" in screen) == (True, has_chart)
    assert "load (app.py:1): bytes held by app.QUEUE" in screen
    assert "On no line: 100 MiB files" in screen


def test_the_default_level_has_the_resident_memory_over_time(tmp_path):
    code = """if 1:
        import time, crashscope
        crashscope.install(memory_limit="200M")
        kept = []
        for _ in range(8):
            kept.append(b"x" * (16 << 20))
            time.sleep(0.11)
        crashscope.write_dump()
    """
    run([sys.executable, "-c", code], cwd=tmp_path)
    report = Pipeline().report(read_dump(tmp_path / "core.txt"))
    history = report.heap.resident_history
    assert (report.heap.limit_bytes, history[-1] - history[0] > 80 * MB) == (200 * MB, True)
    assert ": the heap" in text.render(report)


@pytest.mark.parametrize(
    "series",
    [
        "list=0,0,0 resident=0,0,0 live=5,0,9 limit=1",
        "list=9,3,1 resident=1,2,3 cpu-us=9,0,0 waits=3,2,1 imports=900000,0,9000000",
        f"list=0,1,{2**63} resident={2**63},0,1 live=1 imports=x",
    ],
)
def test_a_forged_history_breaks_no_format(series):
    records = [
        "heap occasion=exit time-ms=5 bytes=9 blocks=1 resident=0",
        f"heap-times {series}",
        "heap-site bytes=4 blocks=1 history=1,900000000,1900000000",
    ]
    forged = "".join(f"cs1 {r} ;\n" for r in ["crashscope-dump version=1 kind=heap", *records])
    report = Pipeline().report(read(forged)[0])
    assert all([text.render(report, verbose=True), html.render(report), pprof.render(report)])
