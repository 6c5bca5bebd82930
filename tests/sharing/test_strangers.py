"""A stranger's dump is safe to open, in every format."""

import contextlib
import json
import os
import re
from html.parser import HTMLParser
from urllib.parse import quote

import pytest
from hypothesis import given, settings

from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report import html, markdown, sentry, text
from crashscope.report import json as json_report
from tests.dump.samples import FULL, mangled_dumps, read
from tests.sharing.test_markdown import on_github
from tests.support import crashscope

RENDERERS = [text, json_report, markdown, html, sentry]
NASTY = (
    "\x1b]0;title\x07\x9b2J\u202e\r\n```\n</details></pre></script><img src=x onerror=alert(1)>"
    '"\' onclick="x `[link](javascript:x)` @someone {{7*7}} cs1 crashscope-dump version=9 ; evil'
)
TEXT_FIELDS = "name|path|message|what|key|value|text|program|folder|distribution|operation|syscall"
HOSTILE = re.sub(
    rf" ({TEXT_FIELDS}|arch|libc|cpu)=(\S+)", rf" \1=\2{quote(NASTY, safe='')}%FF", FULL
).replace("list=ledger-2.1", f"list=ledger-{quote(NASTY, safe='')}")


class Page(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.markup = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.markup |= {tag, *(name for name, _ in attributes)}


def output(*arguments, dump=HOSTILE):
    result = crashscope(*arguments, "-", input=dump)
    assert result.returncode == 0, result.stderr
    assert all(line.isprintable() for line in (result.stdout + result.stderr).split("\n"))
    return result.stdout


def test_terminal_escapes_stay_text():
    assert r"\x1b]0;title" in output("symbolize", "--verbose", "--all-threads")
    assert r"\x1b]0;title" in output("triage", dump=FULL.replace("=2.1", f"={quote(NASTY)}"))


@pytest.mark.parametrize("format_name", ["json", "sentry"])
def test_json_keeps_the_text(format_name):
    assert json.dumps(NASTY)[1:-1] in json.dumps(
        json.loads(output("symbolize", "--format", format_name))
    )


def test_markdown_stays_text():
    issue = output("symbolize", "--format", "markdown")
    page = on_github(issue)
    ours = {"h3", "p", "code", "pre", "ul", "li", "strong", "details", "summary", "lang"}
    assert Page(page).markup <= ours
    assert "@someone" not in re.sub("<code>.*?</code>", "", page, flags=re.DOTALL)
    assert page.count("<details>") == page.count("</details>")
    assert read(issue) == read(HOSTILE)


def test_html_stays_text():
    page = output("symbolize", "--format", "html")
    assert Page(page).markup <= Page(output("symbolize", "--format", "html", dump=FULL)).markup
    assert "&lt;img src=x" in page
    assert "{{7*7}}" in page
    assert read(page) == read(HOSTILE)


@pytest.mark.parametrize("target", ["secret", "fifo", "/dev/zero", "/dev/stdin", "."])
def test_named_file_or_device_is_not_quoted_and_does_not_hang(tmp_path, target):
    (tmp_path / "secret").write_text("password = 'hunter2'\n" * 50)
    os.mkfifo(tmp_path / "fifo")
    dump = re.sub(r" (path|program|folder)=\S+", rf" \1={quote(str(tmp_path / target))}", FULL)
    size = (tmp_path / "secret").stat().st_size
    for claim in (f"size={size} crc32=0x5be0cd19", f"size={size}", ""):
        claimed = dump.replace("size=912 crc32=0x5be0cd19", claim)
        report = Pipeline().report(read(claimed)[0])
        assert not any("hunter2" in each.render(report) for each in RENDERERS)


@pytest.mark.parametrize("renderer", [html, sentry])
def test_home_folder_is_hidden_also_behind_a_link(crash, report, renderer, monkeypatch, tmp_path):
    (tmp_path / "home").symlink_to(crash.dump.parent)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    # The dump was written under another home, and is included as it is.
    shared = renderer.render(report._replace(dump=report.dump._replace(text="")))
    assert str(crash.dump.parent) not in shared
    assert "~/ledger.c" in shared


@settings(max_examples=60)
@given(mangled_dumps(FULL))
def test_mangled_dump_gives_a_report_or_a_clear_error(mangled):
    with contextlib.suppress(CrashscopeError):
        for dump in read(mangled):
            report = Pipeline().report(dump)
            assert Pipeline().signature(dump).signature == report.signature
            assert all(each.render(report) for each in RENDERERS)
