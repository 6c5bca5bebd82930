"""Where dumps go, and what the dying process says."""

import io
import signal
import stat
import sys

import pytest

from crashscope.dump.reader import read_dump, read_dumps
from tests.capture.watching import run_python
from tests.support import missing, run, tool


def crash(folder, arguments="", then="", **options):
    script = f"import os, crashscope\ncrashscope.install({arguments})\n{then}\nos.abort()"
    outcome = run_python(folder, script, **options)
    assert outcome.status == -signal.SIGABRT, outcome.process.stderr
    return outcome


def dump_in(text):
    (dump,) = read_dumps(io.BytesIO(text.encode()))
    return dump


def test_nothing_is_overwritten_and_only_the_owner_can_read(tmp_path):
    (tmp_path / "core.txt").write_text("precious")
    (tmp_path / "core.1.txt").symlink_to(tmp_path / "elsewhere")
    message = crash(tmp_path, then="os.umask(0); os.chdir('/')").process.stderr
    assert (tmp_path / "core.txt").read_text() == "precious"
    assert not (tmp_path / "elsewhere").exists()
    assert stat.S_IMODE((tmp_path / "core.2.txt").stat().st_mode) == 0o600
    assert message.endswith(f"crashscope symbolize {tmp_path}/core.2.txt\n")


def test_the_printed_command_can_be_pasted_into_a_shell(tmp_path):
    message = crash(tmp_path, repr("it's a $dump")).process.stderr
    word = message.split("crashscope symbolize ")[1]
    assert run(["sh", "-c", f"printf %s {word}"]).stdout == str(tmp_path / "it's a $dump")


def test_a_folder_gets_the_default_name(tmp_path):
    (tmp_path / "dumps").mkdir()
    crash(tmp_path, "'dumps'")
    assert read_dump(tmp_path / "dumps/core.txt").complete


def test_a_missing_folder_is_made(tmp_path):
    crash(tmp_path, "'var/dumps/app.txt'")
    assert read_dump(tmp_path / "var/dumps/app.txt").complete


def test_a_folder_that_cannot_be_written_gives_way_to_the_temporary_one(tmp_path):
    (tmp_path / "tmp").mkdir()
    crash(tmp_path, "'/proc/app.dump'", env={"TMPDIR": str(tmp_path / "tmp")})
    assert read_dump(tmp_path / "tmp/app.dump").complete


@pytest.mark.parametrize("path", ["'-'", "'/proc/core.txt'"])
def test_standard_error_by_choice_or_as_the_last_resort(path, tmp_path):
    outcome = crash(tmp_path, path, env={"TMPDIR": "/proc"})
    assert dump_in(outcome.process.stderr).complete
    assert not outcome.paths


def test_a_write_that_fails_part_way_starts_again_elsewhere(tmp_path):
    limit = (
        "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))"
    )
    outcome = crash(tmp_path, then=limit, env={"TMPDIR": str(tmp_path)})
    assert dump_in(outcome.process.stderr).complete
    assert not outcome.paths


def test_a_full_disk(tmp_path):
    private = [tool("unshare"), "--map-root-user", "--mount"]
    if run([*private, "true"]).returncode:
        missing("permission to make mount namespaces")
    (tmp_path / "small").mkdir()
    (tmp_path / "python").write_text(
        f"#!/bin/sh\nexec {' '.join(private)} sh -c "
        f"'mount -t tmpfs -o size=4k none small && exec {sys.executable} $0' $1"
    )
    (tmp_path / "python").chmod(0o755)
    past_one_page = "crashscope.annotate(a='x' * 1000, b='x' * 1000, c='x' * 1000)"
    options = {"python": tmp_path / "python", "env": {"TMPDIR": str(tmp_path)}}
    crash(tmp_path, "'small'", past_one_page, **options)
    assert read_dump(tmp_path / "core.txt").complete
