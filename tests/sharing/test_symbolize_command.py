"""`crashscope symbolize`: its inputs, its outputs and its errors."""

import gzip
import json
import os
import shlex
import shutil
import subprocess

import pytest

from tests.sharing.terminal import shown_on_terminal
from tests.support import CRASHSCOPE, crashscope, run, tool

SHELL_COMMAND = shlex.join(CRASHSCOPE)
WAITING = "Reading standard input; `crashscope symbolize .` takes the newest dump here."


@pytest.fixture(scope="module")
def clean(crash):
    result = crashscope("symbolize", crash.dump)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"ledger.c:{crash.fault_line}" in result.stdout
    return result.stdout


def test_standard_input(crash, clean, tmp_path):
    log = "".join(f"web-1 | {line}\r\n" for line in crash.dump.read_text().splitlines())
    packed = gzip.compress(log.encode("utf-16"))
    assert crashscope("symbolize", "-", input=log).stdout == clean
    piped = crashscope("symbolize", input=packed, text=False, errors=None, cwd=tmp_path)
    assert piped.stdout.decode() == clean


def test_newest_dump_of_the_folder_by_default(crash, clean, tmp_path):
    (tmp_path / "core.txt").write_text(crash.dump.read_text().replace("SIGSEGV", "SIGBUS"))
    os.utime(tmp_path / "core.txt", (1, 1))
    shutil.copy(crash.dump, tmp_path / "app.dump")
    (tmp_path / "notes.txt").write_text("newer, and no dump")
    result = crashscope("symbolize", cwd=tmp_path, input="")
    assert (result.stdout, result.stderr) == (clean, f"{WAITING}\nReading app.dump\n")


def test_silent_pipe_of_the_whole_session_is_not_waited_for(crash, clean, tmp_path):
    reading, writing = os.pipe()
    job = ["sh", "-c", f"{SHELL_COMMAND} symbolize; echo $?"]
    with open(reading) as silent, open(writing, "w"):
        found = run(job, cwd=crash.dump.parent, stdin=silent, start_new_session=True)
        absent = run(job, cwd=tmp_path, stdin=silent, start_new_session=True)
    assert found.stdout == f"{clean}0\n"
    assert "there is no dump in this folder" in absent.stderr


@pytest.mark.parametrize("start_new_session", [False, True])
def test_slow_producer_wins_over_the_folder(crash, start_new_session):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    options = {"cwd": crash.dump.parent, "text": True, "start_new_session": start_new_session}
    with subprocess.Popen([*CRASHSCOPE, "symbolize"], **pipes, **options) as process:
        assert process.stderr.readline() == f"{WAITING}\n"
        report, _ = process.communicate(crash.dump.read_text().replace("SIGSEGV", "SIGBUS"))
    assert report.startswith("SIGBUS")


def test_several_dumps_in_one_log(crash, clean):
    text = crash.dump.read_text()
    log = text + "restarting\n" + text.replace("SIGSEGV", "SIGBUS")

    def symbolize(*options):
        return crashscope("symbolize", *options, input=log)

    assert symbolize().stdout.startswith(f"=== Dump 1 of 2 ===\n\n{clean}\n=== Dump 2 of 2 ===")
    reports = map(json.loads, symbolize("--format", "json").stdout.splitlines())
    assert [report["signal"]["name"] for report in reports] == ["SIGSEGV", "SIGBUS"]
    assert symbolize("--index", "1").stdout == clean
    last = symbolize("--format", "markdown")
    assert last.stdout.startswith("### SIGBUS")
    assert "2 dumps" in last.stderr
    assert "has only 2" in symbolize("--index", "3").stderr


def test_cut_dump_reports_what_it_has(crash):
    text = crash.dump.read_text()
    result = crashscope("symbolize", input=text[: text.index("crashed=1") + 40])
    assert result.returncode == 0
    assert "cut short" in result.stdout
    assert f"ledger.c:{crash.fault_line}" in result.stdout


@pytest.mark.parametrize("format_name", ["text", "markdown", "html"])
def test_dump_that_lost_a_middle_line_is_not_called_cut(crash, format_name):
    text = crash.dump.read_text().replace(" annotation ", "")
    report = crashscope("symbolize", "--format", format_name, input=text).stdout
    assert "has lost or gained lines" in report
    assert "cut short" not in report


def test_json_of_a_vast_report_is_written_as_it_is_made(crash):
    records = [
        f"frames stack=999 at=0 list={','.join(['t:1000'] * 10_000)}",
        "thread id=1 stack=999",
        f"threads like=1 ids={','.join(map(str, range(2, 40)))}",
    ]
    text = crash.dump.read_text().partition(" end records")[0].rpartition("\n")[0]
    text += "".join(f"\n{text.split()[0]} {record} ;" for record in records)
    script = f"ulimit -d 80000; {SHELL_COMMAND} symbolize --format json | wc -c"
    result = run(["sh", "-c", script], input=text)
    assert result.stderr == ""
    assert int(result.stdout) > 100_000_000


def test_name_of_the_output_implies_the_format(crash, tmp_path):
    assert crashscope("symbolize", crash.dump, "-o", tmp_path / "r.html").stdout == ""
    assert (tmp_path / "r.html").read_text().lstrip().startswith("<!doctype html>")


def test_failed_write_leaves_the_earlier_report(crash, tmp_path):
    (tmp_path / "r.html").write_text("earlier")
    script = f"ulimit -f 4; {SHELL_COMMAND} symbolize {crash.dump} -o r.html"
    assert "cannot write r.html: File too large" in run(["sh", "-c", script], cwd=tmp_path).stderr
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("r.html", "earlier")]


def test_output_keeps_its_mode_and_its_link(crash, clean, tmp_path):
    report, link = tmp_path / "report", tmp_path / "link"
    report.touch(0o600)
    crashscope("symbolize", crash.dump, "-o", report)
    assert (report.read_text(), report.stat().st_mode & 0o777) == (clean, 0o600)
    link.symlink_to(report)
    crashscope("symbolize", crash.dump, "--format", "markdown", "-o", link)
    assert report.read_text().startswith("### SIGSEGV")
    assert crashscope("symbolize", crash.dump, "-o", "/dev/stdout").stdout == clean


def test_colour_only_on_a_terminal(crash, clean):
    def start_on_terminal(**variables):
        environment = {"TERM": "xterm", "NO_COLOR": ""} | variables
        options = {"capture_output": False, "env": environment}
        return shown_on_terminal(
            lambda terminal: crashscope("symbolize", crash.dump, stdout=terminal, **options)
        )

    assert "\x1b" not in clean
    assert b"\x1b[" in start_on_terminal()
    assert b"\x1b" not in start_on_terminal(NO_COLOR="1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no dump in"),
        (["absent.txt"], "cannot read absent.txt: No such file"),
        (["-"], "the input is empty"),
        (["issue.md", "-o", "./issue.md"], "would overwrite the dump"),
        (["absent\x1b[2J"], r"cannot read absent\x1b[2J"),
        (["issue.md", "-o", "absent/report.txt"], "cannot write absent/report.txt"),
    ],
)
def test_errors(crash, tmp_path, arguments, message):
    issue = "Help!\n" + crash.dump.read_text()
    (tmp_path / "issue.md").write_text(issue)
    result = crashscope("symbolize", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert (tmp_path / "issue.md").read_text() == issue


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("{} symbolize core.txt >/dev/full", "No space left"),
        ("{} triage . >&-", "standard output is closed"),
        ("{} triage - <&-", "standard input is closed"),
        ("{} triage /dev/null 2>&- || echo Error: none >&2", "none"),
        ("{} symbols add $EXTENSION --store store >/dev/full", "No space left"),
        ("mkdir gone; cd gone; rmdir ../gone; {} symbolize", "there is no dump in this folder"),
        ("cat core.txt >log; echo >>log; {} symbolize - -o log <log", "would overwrite"),
        ("cp core.txt other; {} symbolize other -o core.txt", "would overwrite the dump core.txt"),
        ("touch known; {} symbolize core.txt --suppressions known -o known", "the input known"),
        ("cp $EXTENSION a.so; {} symbolize core.txt -o a.so", "would overwrite the binary a.so"),
        ("{0} symbolize core.txt | {0} symbolize -", "the input is a report"),
        ("printf 'PK\\3\\4' | {} symbolize -", "is a zip file; unpack it"),
    ],
)
def test_trouble_around_the_command_is_one_line(crash, tmp_path, script, message):
    shutil.copy(crash.dump, tmp_path)
    variables = {"EXTENSION": str(crash.extension), "PYTHONUNBUFFERED": ""}
    result = run(["sh", "-c", script.format(SHELL_COMMAND)], cwd=tmp_path, env=variables)
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert (tmp_path / "core.txt").read_text() == crash.dump.read_text()


def test_binary_before_the_dump_gets_advice(crash):
    result = crashscope("symbolize", crash.extension, crash.dump)
    assert (result.returncode, "goes after --symbols" in result.stderr) == (2, True)


def test_dump_of_another_user_is_named_and_not_passed_over(crash, tmp_path):
    os.utime(shutil.copy(crash.dump, tmp_path), (1, 1))
    os.chmod(shutil.copy(crash.dump, tmp_path / "core.1.txt"), 0)
    # Without its capabilities, root is refused like anyone else.
    plain = [tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    refusal = "cannot read core.1.txt: Permission denied"
    assert refusal in run([*plain, *CRASHSCOPE, "symbolize"], cwd=tmp_path).stderr
    triaged = run([*plain, *CRASHSCOPE, "triage", "core.1.txt", "core.txt"], cwd=tmp_path)
    assert refusal in triaged.stderr
    assert triaged.stdout.startswith("1 dump in 1 group")


def test_reader_that_stops_early_causes_no_traceback(crash):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        options = {"capture_output": False, "stdout": pipe, "stderr": subprocess.PIPE}
        assert crashscope("symbolize", crash.dump, **options).stderr == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("tri", "triage"), ("symbolize --all", "--all-threads"), ("symbolize --format m", "markdown")],
)
def test_completion_in_bash(tmp_path, typed, offered):
    (tmp_path / "crashscope").write_text(f'#!/bin/sh\nexec {SHELL_COMMAND} "$@"\n')
    (tmp_path / "crashscope").chmod(0o755)
    script = f"""
        eval "$(_CRASHSCOPE_COMPLETE=bash_source crashscope)"
        COMP_WORDS=(crashscope {typed}) COMP_CWORD={len(typed.split())}
        _crashscope_completion crashscope
        echo "${{COMPREPLY[@]}}"
    """
    result = run([tool("bash"), "-c", script], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.stdout.split() == [offered]
