"""Dumps and a symbol store that version 0.1.0 made must always open whole.

They are in format-1/, with the programs and the script that recorded them. Never record them
again: a later release gets a folder of its own.
"""

import shutil

import pytest

import crashscope
from tests import support
from tests.released.files import DUMPS, SOURCES, STORE

# The cause, the function that is blamed, its source file, and the signature that 0.1.0 gave.
DIAGNOSED = {
    "null": ("null-dereference", "charge", "shop.c", "20dce29b7b5844e1"),
    "assertion": ("assertion", "check_stock", "shop.c", "595aeba89ea1a943"),
    "stale": ("use-after-free", "follow_freed_order", "shop.c", "5747d9ba9a94387b"),
    "overflow": ("heap-corruption", "overfill_label", "shop.c", "e667337bf9e6dc2a"),
    "exception": ("uncaught-exception", "till::open_drawer()", "till.cpp", "60c984814c455942"),
    "python": ("null-dereference", "credit", "ledger.c", "96791f97814703ab"),
}


def report_of(name, **options):
    return crashscope.symbolize(DUMPS / f"{name}.txt", symbols=[STORE], **options)


def line_of(file, marker):
    return support.marked_line(SOURCES / file, marker)


@pytest.mark.parametrize("path", sorted(DUMPS.iterdir()), ids=lambda path: path.stem)
def test_every_record_is_read(path):
    dump = report_of(path.stem).dump
    assert (dump.version, dump.complete, dump.notes) == (1, True, ())
    assert dump.text == path.read_text()


@pytest.mark.parametrize("name", DIAGNOSED)
def test_crash(name):
    cause, function, file, signature = DIAGNOSED[name]
    report = report_of(name)
    frame = report.blame.frame
    assert (report.diagnosis.cause, report.signature) == (cause, signature)
    assert (frame.function, frame.file) == (function, f"/srv/shop/{file}")
    assert frame.line == line_of(file, name)


def test_variables_are_named():
    assert "`order->total`" in report_of("null").diagnosis.summary


def test_python_frames_source_and_annotations():
    report = report_of("python", sources=[SOURCES])
    settle, module = [frame for frame in report.threads[0].frames if frame.language == "python"]
    assert (settle.function, module.function) == ("settle", "<module>")
    assert settle.line == line_of("billing.py", "call")
    assert any("credit(None)" in line.text for line in settle.source)
    assert report.dump.annotations == {"version": "2.1"}


def test_hang():
    report = report_of("hang")
    holder, waiter = report.threads
    assert (report.diagnosis.cause, waiter.waits_for) == ("hang", holder.id)
    assert ("restock", line_of("shop.c", "hang")) in [(f.function, f.line) for f in waiter.frames]


@pytest.mark.parametrize(
    ("kind", "size", "blocks"), [("leak", 480, 10), ("growth", 9_000_000, 450)]
)
def test_heap_at_exit_and_while_running(kind, size, blocks):
    report = report_of(kind)
    (finding,) = report.findings
    assert (finding.kind, finding.bytes, finding.blocks) == (kind, size, blocks)
    assert finding.allocated[0].line == report.heap.sites[0].frame.line == line_of("shop.c", kind)


def test_the_store_lists_its_builds_and_serves_as_the_users_own(tmp_path):
    shutil.copytree(STORE, tmp_path / "crashscope/symbols")
    variables = {"XDG_DATA_HOME": str(tmp_path)}
    listed = support.crashscope("symbols", "list", env=variables).stdout.splitlines()
    assert [line.split()[1] for line in listed] == ["libledger.so", "shop", "till"]
    assert all("debug information" in line for line in listed)
    printed = support.crashscope("symbolize", DUMPS / "null.txt", env=variables).stdout
    assert f"in charge (shop.c:{line_of('shop.c', 'null')})" in printed
