"""A dump reads the same however it arrives."""

import gzip
import io
import json
import os
import quopri
import sys
import textwrap
from pathlib import Path

import pytest

from crashscope.dump.files import dumps
from crashscope.dump.input import MAX_INPUT_BYTES
from crashscope.dump.reader import read_dump, read_dumps
from crashscope.errors import CrashscopeError
from tests.dump.samples import FULL, RECORDS, dump_of, read

LINES = FULL.splitlines()


def each_line(form):
    return "".join(f"{form.format(line, number=n)}\n" for n, line in enumerate(LINES))


def wrapped(quote):
    options = {"initial_indent": quote, "subsequent_indent": quote, "break_on_hyphens": False}
    return "\n".join(textwrap.fill(line, 72, break_long_words=False, **options) for line in LINES)


def on_screen(width):
    rows = (line[at : at + width] for line in LINES for at in range(0, len(line), width))
    return "\n".join(row.rstrip() for row in rows)


ARRIVALS = {
    **{f"terminal of {width} columns": on_screen(width) for width in (40, 79, 80, 81, 120)},
    "terminal, then indented": textwrap.indent(on_screen(80), "    "),
    "terminal, then quoted": textwrap.indent(on_screen(72), "> > "),
    "grep --color": FULL.replace("cs4121", "\x1b[01;31m\x1b[Kcs4121\x1b[m\x1b[K"),
    "escaped for JSON and Markdown": FULL.replace("/", "\\/").replace("_", "\\_"),
    "issue": f"It crashed; help!\n<details>\n\n```text\n{FULL}```\n</details>\n",
    "indented": each_line("\t  {}  "),
    "quoted mail": each_line("> > {}"),
    "wrapped mail": wrapped("> "),
    "quoted-printable mail": quopri.encodestring(FULL.encode()),
    "CRLF": FULL.replace("\n", "\r\n"),
    "CR": FULL.replace("\n", "\r"),
    "one paragraph": FULL.replace("\n", " "),
    "no-break spaces": FULL.replace(" ", "\xa0"),
    "BOM": FULL.encode("utf-8-sig"),
    "UTF-16": FULL.encode("utf-16"),
    "UTF-16 big-endian": FULL.encode("utf-16-be"),
    "UTF-16 after UTF-8": b"started\n" + FULL.encode("utf-16"),
    "Latin-1 around": "Grüße\n".encode("latin-1") + FULL.encode(),
    "gzip": gzip.compress(FULL.encode()),
    "gzip members": gzip.compress(FULL[:500].encode()) + gzip.compress(FULL[500:].encode()),
    "docker": "".join(json.dumps({"log": f"{line}\n", "stream": "stderr"}) for line in LINES),
    "compose": each_line("\x1b[36mweb-1  |\x1b[0m{}"),
    "journald": each_line("Jan 02 06:20:{number:02} docs1 app[4121]: {}"),
    "CI": each_line("2027-01-02T06:20:45.{number:07}Z {}\nGET /docs1 a=b; 200\ncs9 signal a=1 ;"),
    "JSON string": json.dumps({"body": FULL}),
    "quoted again in a reply": FULL + each_line("> {}"),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_same_as_the_clean_file(arrival):
    assert read(ARRIVALS[arrival]) == read(FULL)


def interleave(first, second):
    pairs = zip(first.splitlines(True), second.splitlines(True), strict=True)
    return "".join(one + other for one, other in pairs)


def other_dump(pid):
    return dump_of(*RECORDS, pid=pid).replace("SIGSEGV", "SIGBUS")


def test_dumps_of_two_processes_interleaved():
    assert [dump.text for dump in read(interleave(FULL, other_dump(7)))] == [FULL, other_dump(7)]


def test_containers_with_one_process_id_interleaved():
    log = interleave(textwrap.indent(FULL, "a-1 | "), textwrap.indent(other_dump(4121), "a-2 | "))
    assert [dump.text for dump in read(log)] == [FULL, other_dump(4121)]


def test_restart_with_the_same_process_id_after_a_cut_dump():
    cut, whole = read(FULL[:700] + other_dump(4121))
    assert (cut.complete, cut.signal.name) == (False, "SIGSEGV")
    assert (whole.complete, whole.text) == (True, other_dump(4121))


def test_path_that_the_reporter_blanked_out():
    (dump,) = read(FULL.replace("~/app/billing.py", "<private>/é`.py"))
    assert dump.complete
    assert dump.threads[0].stack.entries[2].file.path == "<private>/é`.py"
    assert "path=%3Cprivate%3E/%C3%A9%60.py" in dump.text


def test_cut_archive_gives_what_it_has():
    (dump,) = read(gzip.compress(FULL.encode())[:-100])
    assert (dump.complete, dump.signal.name) == (False, "SIGSEGV")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("Segmentation fault\n", "is not a crashscope dump"),
        (FULL.replace(" ;", ""), "was reformatted"),
        ('{"fingerprint":["d65d896a5bed09ba"]}', "is a report"),
        (FULL[200:], "part of a dump but not its beginning"),
        (FULL.replace("version=1 ", "version=2 "), "format version 2.*upgrade"),
        (FULL.replace("version=1 ", ""), "first line .* is damaged"),
        (b"\x1f\x8bnot really an archive", "damaged gzip"),
    ],
    ids=range(9),
)
def test_error_names_the_cause(content, message):
    with pytest.raises(CrashscopeError, match=message):
        read(content)


def test_error_names_the_file(tmp_path):
    with pytest.raises(CrashscopeError, match=r"absent\.txt: No such file"):
        read_dump(tmp_path / "absent.txt")
    with pytest.raises(CrashscopeError, match="a program or a kernel core file"):
        read_dump(Path(sys.executable))


def test_input_beyond_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 36)
    bomb = gzip.compress(bytes(1 << 20)) * 8 * (MAX_INPUT_BYTES >> 20)
    for source in (tmp_path / "huge", io.BytesIO(bomb), Path("/dev/zero")):
        with pytest.raises(CrashscopeError, match="larger than the limit of 128 MiB"):
            read_dumps(source)


@pytest.mark.parametrize("unit", ["cs1", "cs1 a ", " k=v", " ", " >", "=", " k=cs1 a", "a"])
def test_near_records_do_not_stall_the_search(unit):
    assert read("cs1 a" + unit * 200_000 + "\n" + FULL) == read(FULL)


def test_listing_of_earlier_dumps(tmp_path, monkeypatch):
    names = ["app.log", "app.9.log", "app.10.log", "core.txt"]
    for name in names:
        (tmp_path / name).write_text(FULL)
        os.utime(tmp_path / name, (1, 1 + (name == "core.txt")))
    (tmp_path / "app.2.log").write_text("not a dump")
    (tmp_path / "app.3.log").mkdir()
    os.mkfifo(tmp_path / "app.4.log")
    monkeypatch.chdir(tmp_path)

    assert [path.name for path in dumps("app.log")] == ["app.10.log", "app.9.log", "app.log"]
    assert [path.name for path in dumps(tmp_path)] == names[::-1]
    assert dumps() == [tmp_path / "core.txt"]
    assert dumps(tmp_path / "absent" / "core.txt") == []
