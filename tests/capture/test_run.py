"""The `run` command."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import CRASHSCOPE, ROOT, build, crashscope, run, write

FAULT = "int main(void) {\n    *(volatile int *)0 = 1;\n}\n"


@pytest.fixture
def faulty(tmp_path):
    return build(write(tmp_path / "faulty.c", FAULT))


def test_a_crash_prints_the_report_and_gives_the_shells_status(faulty, tmp_path):
    result = crashscope("run", "--dump", "out.txt", "--", faulty, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (128 + signal.SIGSEGV, "")
    assert "faulty.c:2" in result.stderr
    assert (tmp_path / "out.txt").exists()


def test_the_hint_to_read_a_dump_goes_only_where_no_report_follows(faulty, tmp_path):
    result = crashscope("run", "sh", "-c", '"$0"; "$0" 2>log', faulty, cwd=tmp_path)
    assert ("the dump is" in result.stderr, "read it with" in result.stderr) == (True, False)
    assert "read it with: crashscope symbolize" in (tmp_path / "log").read_text()


def test_input_output_arguments_and_status_pass_through(tmp_path):
    script = 'cat; echo "$0"; echo error >&2; exit 7'
    result = crashscope("run", "sh", "-c", script, "--heap", input="given\n", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (7, "given\n--heap\n", "error\n")
    assert not list(tmp_path.iterdir())


def test_the_program_starts_with_the_signals_that_it_would_have():
    show = ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]
    assert crashscope("run", "--", *show).stdout == run(show).stdout


@pytest.mark.parametrize(
    "line", ['exec "$@" 2>&-', 'exec "$@" 2>/dev/full', 'exec env --ignore-signal=CHLD "$@"']
)
def test_the_status_is_the_programs_however_we_were_started(line, faulty, tmp_path):
    result = run(["sh", "-c", line, "sh", *CRASHSCOPE, "run", faulty], cwd=tmp_path)
    assert result.returncode == 128 + signal.SIGSEGV


def test_the_program_keeps_its_locale():
    variables = {"LC_ALL": "", "LANG": "C", "LC_CTYPE": "C"}
    assert crashscope("run", "printenv", "LC_CTYPE", env=variables).stdout == "C\n"


def test_a_descendants_crash_is_reported_and_the_status_stays_the_programs(faulty, tmp_path):
    result = crashscope("run", "--", "sh", "-c", f"cd /; {faulty}; true", cwd=tmp_path)
    assert result.returncode == 0
    assert "faulty.c:2" in result.stderr
    assert (tmp_path / "core.txt").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_hang_is_reported_at_once_and_signals_are_forwarded(number, tmp_path):
    command = [*CRASHSCOPE, "run", "--hang-timeout", "0.3", "--", "sh", "-c", "exec sleep 20"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any("nanosleep" in line for line in process.stderr)
        process.send_signal(number)
        process.communicate()
    assert process.returncode == -number


@pytest.mark.parametrize("leaves_the_group", [False, True])
def test_a_signal_arrives_once_whether_sent_to_us_or_to_the_group(leaves_the_group, tmp_path):
    script = f"""
        import os, signal
        awaited = {{signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}}
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        if {leaves_the_group}: os.setsid()
        print("ready", flush=True)
        while (number := signal.sigwait(awaited)) != signal.SIGTERM: print(number.name, flush=True)
    """
    command = [*CRASHSCOPE, "run", sys.executable, write(tmp_path / "listen.py", script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as p:

        def answer(send, number):
            send(p.pid, number)
            return p.stdout.readline()

        assert p.stdout.readline() == "ready\n"
        for send in os.kill, os.killpg, os.kill, os.killpg:
            assert answer(os.kill, signal.SIGUSR1) == "SIGUSR1\n"
            assert answer(send, signal.SIGHUP) == "SIGHUP\n"
        assert answer(os.kill, signal.SIGUSR1) == "SIGUSR1\n"
        assert answer(os.kill, signal.SIGTERM) == ""
    assert p.returncode == 0


def test_a_script_with_no_interpreter_line_runs_in_the_shell(faulty, tmp_path):
    script = write(tmp_path / "script", f'echo "$1"; exec {faulty}')
    script.chmod(0o755)
    result = crashscope("run", script, "given", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (128 + signal.SIGSEGV, "given\n")
    script.write_bytes(b"\x7fELF\0 cut short")
    assert crashscope("run", script).returncode == 126


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured, faulty, tmp_path):
    ours, theirs = pty.openpty()
    variables = {"NO_COLOR": no_color, "TERM": "xterm"}
    crashscope("run", faulty, cwd=tmp_path, env=variables, capture_output=False, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # its end is an error
        for line in terminal:
            shown += line
    assert b"faulty.c:2" in shown
    assert (b"\x1b[" in shown) == coloured


def test_a_name_stays_text():
    assert "cannot run a\\x1b[2Jb: " in crashscope("run", "a\x1b[2Jb").stderr


@pytest.mark.parametrize(("name", "status"), [("absent", 127), ("/dev/null", 126)])
def test_a_program_that_cannot_start(name, status):
    result = crashscope("run", "--", name)
    assert result.returncode == status
    assert result.stderr.startswith(f"crashscope: cannot run {name}: ")


def test_a_static_program_is_run_with_a_warning(tmp_path):
    program = build(write(tmp_path / "alone.c", "int main(void) { return 5; }"), "-static")
    script = write(tmp_path / "script", f"#!{program}\n")
    script.chmod(0o755)
    for command in (program, script):
        result = crashscope("run", "--", command)
        assert result.returncode == 5
        assert f"{program} is statically linked" in result.stderr


def test_a_setuid_program_is_run_with_a_warning(tmp_path):
    if os.getuid() == 0:
        program = shutil.copy(shutil.which("true"), tmp_path)
        os.chown(program, 1, 1)
        os.chmod(program, 0o4755)
    else:
        program = "passwd"
    assert "is setuid" in crashscope("run", "--", program, "--help").stderr


def test_installed_in_a_folder_with_a_space(faulty, tmp_path):
    folder = tmp_path / "my tools"
    shutil.copytree(ROOT / "crashscope", folder / "crashscope")
    command = [sys.executable, "-m", "crashscope", "run", "--", faulty]
    assert "faulty.c:2" in run(command, cwd=folder, env={"PYTHONPATH": str(folder)}).stderr


def test_a_missing_folder_for_dumps_is_made(faulty, tmp_path):
    crashscope("run", "--dump", "var/dumps/", "--", faulty, cwd=tmp_path)
    assert (tmp_path / "var/dumps/core.txt").exists()


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_a_timeout_that_is_no_time_is_refused(seconds):
    result = crashscope("run", "--hang-timeout", seconds, "--", "true")
    assert result.returncode == 2
    assert "is not a number of seconds" in result.stderr
