"""The shell script that is the `crashscope` command, under each shell that /bin/sh may be."""

import os
import subprocess
import sys

import pytest

from tests.support import CRASHSCOPE, ROOT, run, tool, write

SHOW_SIGNALS = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
# All of these are dropped or changed by one shell or another.
AWKWARD = {
    "a.b": "1",
    "BASH_FUNC_greet%%": "() {  echo hello\n}",
    "bytes": os.fsdecode(b"\xff\x81 '\"$x\\\n\n"),
    "PWD": "/nowhere",
    "OLDPWD": "/nowhere",
    "IFS": "0",
    "OPTIND": "7",
    "PS1": "> ",
    "SHLVL": "5",
    "_": "given",
}


@pytest.fixture(params=["dash", "bash", "busybox"])
def command(request, tmp_path_factory):
    """Installed in a folder with a space, and reached through two links."""
    folder = tmp_path_factory.mktemp("command")
    (folder / "sh").symlink_to(tool(request.param))
    (folder / "my tools").mkdir()
    script = (ROOT / "crashscope/launch/command.sh").read_text()
    entry = f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(ROOT)!r})\n"
    for name, text in {
        "crashscope": script.replace("/bin/sh", str(folder / "sh"), 1),
        "crashscope-python": entry + "from crashscope.cli import main\nmain()",
    }.items():
        write(folder / "my tools" / name, text).chmod(0o755)
    (folder / "first").symlink_to("my tools/crashscope")
    (folder / "second").symlink_to(folder / "first")
    return folder / "second"


@pytest.mark.parametrize(
    "options",
    ["", "--ignore-signal=PIPE", "--ignore-signal=XFSZ,INT,QUIT --block-signal=PIPE,TERM,RTMIN"],
)
def test_the_program_inherits_ignored_and_blocked_signals(options, command):
    given = ["env", *options.split()]
    bare = run([*given, *SHOW_SIGNALS]).stdout
    assert "SigIgn" in bare
    assert run([*given, command, "run", *SHOW_SIGNALS]).stdout == bare


@pytest.mark.parametrize(
    "given",
    [{}, {"PATH": ""}, AWKWARD, AWKWARD | dict.fromkeys("ABC", "x" * 100_000)],
    ids=["empty", "no path", "awkward", "large"],
)
def test_the_program_inherits_the_environment(given, command):
    result = subprocess.run([command, "run", tool("env"), "-0"], env=given, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    settings = ("LD_PRELOAD=", "ASAN_OPTIONS=", "CRASHSCOPE_")
    entries = os.fsdecode(result.stdout).split("\0")[:-1]
    assert [e for e in entries if not e.startswith(settings)] == list(map("=".join, given.items()))
    assert b"CRASHSCOPE_GIVEN" not in result.stdout


def test_an_environment_too_large_to_copy_still_arrives(command):
    given = dict.fromkeys("ABCDEFGHIJ", "x" * 100_000)
    assert run([command, "run", "printenv", "J"], env=given).stdout == given["J"] + "\n"


@pytest.mark.parametrize("redirections", ["<&- 2>&-", "3<&0 9<&0 10<&0 255<&0"])
def test_the_program_inherits_the_descriptors(redirections, command):
    given = [tool("bash"), "-c", f'exec {redirections}; exec "$@"', "-"]
    show = ["ls", "/proc/self/fd"]
    bare = run([*given, *show]).stdout
    assert "1" in bare.split()
    assert run([*given, command, "run", *show]).stdout == bare


def test_input_arguments_and_status_pass_through(command):
    script = 'cat; printf "[%s]" "$@"; exit 7'
    result = run([command, "run", "sh", "-c", script, "-", "", "a  *"], input="given")
    assert (result.returncode, result.stdout) == (7, "given[][a  *]")


def test_found_in_the_current_folder_by_an_empty_path(command):
    result = run(["crashscope", "--help"], env={"PATH": ""}, cwd=command.parent / "my tools")
    assert result.stdout.startswith("Usage: crashscope ")


def test_without_the_shell_sigchld_is_inherited_too():
    given = ["env", "--ignore-signal=CHLD", "--block-signal=CHLD"]
    assert (
        run([*given, *CRASHSCOPE, "run", *SHOW_SIGNALS]).stdout
        == run([*given, *SHOW_SIGNALS]).stdout
    )
