"""The Markdown report, as a bug tracker shows it."""

import html
import re
import shutil
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashscope.pipeline import Pipeline
from crashscope.report import markdown
from crashscope.report.markdown_syntax import prose
from tests.dump.samples import RECORDS, dump_of, read
from tests.support import CRASHSCOPE, package, run, tool


def on_github(text):
    cmark = package("cmarkgfm")
    return cmark.github_flavored_markdown_to_html(text, cmark.Options.CMARK_OPT_UNSAFE)


def test_issue_has_diagnosis_stack_environment_and_dump(crash, report):
    issue = markdown.render(report)
    shown, _, folded = on_github(issue).partition("<details>")
    assert shown.startswith("<h3>SIGSEGV")
    for fact in ("null-dereference", f"ledger.c:{crash.fault_line}", f"app.py:{crash.call_line}"):
        assert fact in shown
    assert f"Python: <code>{sys.version.split()[0]}" in shown
    assert "<code>version</code>: <code>2.1</code>" in shown
    assert report.dump.text in folded
    assert read(issue) == [report.dump]


def test_issue_discloses_no_source_and_no_home_folder(crash, report, monkeypatch):
    assert "hunter2" in str([frame.source for frame in report.threads[0].frames])
    monkeypatch.setenv("HOME", str(crash.dump.parent))
    issue = markdown.render(report, verbose=True).partition("crashscope-dump")[0]
    assert "hunter2" not in issue
    assert str(crash.dump.parent) not in issue
    assert f"~/ledger.c:{crash.fault_line}" in issue


def report_of_size(characters):
    """Every thread has a long stack of its own, so the report is far longer than the dump."""
    records = list(RECORDS)
    while len(dump_of(*records)) < characters - 600:
        n = len(records) * 100
        frames = ",".join(f"p:1.{line}" for line in range(n, n + 50))
        records += [f"frames stack={n} at=0 list={frames} end=root", f"thread id={n} stack={n}"]
    return Pipeline().report(read(dump_of(*records))[0])


@pytest.mark.parametrize("all_threads", [False, True])
def test_largest_crash_dump_stays_whole(all_threads):
    report = report_of_size(60_000)
    issue = markdown.render(report, all_threads=all_threads)
    assert len(issue.replace("\n", "\r\n")) <= markdown.GITHUB_LIMIT
    assert read(issue) == [report.dump]
    assert "billing.py:31" in issue
    assert "Debian 12" in issue


def test_longer_dump_is_cut_at_a_record_and_says_so():
    report = report_of_size(100_000)
    issue = markdown.render(report)
    assert len(issue.replace("\n", "\r\n")) <= markdown.GITHUB_LIMIT
    assert "attach its file" in issue
    (dump,) = read(issue)
    assert report.dump.text.startswith(dump.text)
    assert (dump.complete, dump.threads[0]) == (False, report.dump.threads[0])
    assert on_github(issue).rstrip().endswith("</details>")


MARKUP = ["`", "```", "*", "_", "~~", "<b>", "[a](b)", "&lt;", "@me", "#1", "www.a.com", "a@b.co"]


@given(st.lists(st.sampled_from([*MARKUP, *"\\ |$-.:()", "1.", "2)", "word"]), min_size=1))
def test_any_sentence_stays_text(pieces):
    sentence = "".join(pieces)
    page = on_github(f"- {prose(sentence)}")
    assert re.findall(r"</?(?!code)\b\w+", page) == ["<ul", "<li", "</li", "</ul"]
    assert not re.search("[@#$]", re.sub("<code>.*?</code>", "", page))
    text = html.unescape(re.sub("<[^>]*>", "", page))
    assert re.sub(r"[\s`]", "", text) == re.sub(r"[\s`]", "", sentence)


def wheel_of(extension, folder):
    wheel = folder / "ledger-2.1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(extension, "ledger/_ledger.so")
        archive.writestr("ledger/__init__.py", "from ledger._ledger import post")
        info = "ledger-2.1.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: ledger\nVersion: 2.1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
        archive.writestr(f"{info}/RECORD", "")
    return wheel


def test_from_a_stripped_wheel_to_the_maintainers_line(crash, tmp_path):
    package("pip")
    reporter, maintainer = tmp_path / "reporter", tmp_path / "maintainer"

    def as_user(home, *command):
        places = {"HOME": home, "XDG_DATA_HOME": home / "data", "XDG_CACHE_HOME": home / "cache"}
        return run(command, cwd=home, env={name: str(path) for name, path in places.items()})

    maintainer.mkdir()
    stripped, debug = maintainer / "stripped.so", maintainer / "_ledger.debug"
    run([tool("objcopy"), "--only-keep-debug", crash.extension, debug], check=True)
    run([tool("strip"), crash.extension, "-o", stripped], check=True)
    wheel = wheel_of(stripped, maintainer)

    run([sys.executable, "-m", "venv", "--without-pip", reporter], check=True)
    python = reporter / "bin/python"
    install = ["--python", python, "--isolated", "install", "--no-index", wheel]
    run([sys.executable, "-m", "pip", *install], check=True)
    as_user(
        reporter, python, "-c", "import crashscope, ledger; crashscope.install(); ledger.post(5)"
    )
    issue = as_user(reporter, *CRASHSCOPE, "symbolize", "--format", "markdown").stdout
    assert "Package: `ledger 2.1`" in issue
    assert "ledger.c" not in issue
    shutil.rmtree(reporter)

    (maintainer / "issue.md").write_text(f"It crashes.\n\n{issue}\nThanks!", newline="\r\n")
    assert as_user(maintainer, *CRASHSCOPE, "symbols", "add", debug).returncode == 0
    for file in (debug, stripped, wheel):
        file.unlink()
    report = as_user(maintainer, *CRASHSCOPE, "symbolize", "issue.md").stdout
    assert re.search(rf"credit +ledger\.c:{crash.fault_line}\b", report)
