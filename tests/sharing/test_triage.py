"""`crashscope triage` groups many dumps by bug."""

import json
import os
import re
import subprocess
import sys
import tracemalloc

import pytest

from crashscope.dump.reader import Dumps, read_dumps
from tests.dump.samples import FULL
from tests.sharing.terminal import shown_on_terminal
from tests.support import build, crashscope, run, write

PROGRAM = """
    #include <stdlib.h>
    int *volatile nowhere;
    volatile int zero;
    int store(void) { return *nowhere = 1; }
    int load(void) { return *nowhere; }
    int divide(void) { return 7 / zero; }
    int descend(int depth) { return depth ? descend(depth - 1) + 1 : store(); }
    int main(int count, char **words) {
        switch (words[1][0]) {
        case 'l': return load();
        case 'd': return divide();
        default: return descend(atoi(words[1]));
        }
    }
"""
REBUILT = "int added(int x) { return x * x; }\n\n\n" + PROGRAM


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    old = build(write(folder / "old/server.c", PROGRAM))
    new = build(write(folder / "new/server.c", REBUILT))
    runs = [(old, "0"), (old, "3"), (new, "900"), (old, "load"), (new, "load"), (old, "divide")]
    for program, word in runs:
        (folder / "dumps" / word).mkdir(parents=True, exist_ok=True)
        crashscope("run", "--", program, word, cwd=folder / "dumps" / word)
    return folder / "dumps"


def triage(*arguments, **options):
    result = crashscope("triage", "--format", "json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_groups_survive_addresses_depth_and_rebuilds(fleet):
    groups = triage(".", "load/core.txt", cwd=fleet)["groups"]
    assert [(group["count"], group["dumps"]) for group in groups] == [
        (3, ["0/core.txt", "3/core.txt", "900/core.txt"]),
        (2, ["load/core.1.txt", "load/core.txt"]),
        (1, ["divide/core.txt"]),
    ]
    single = crashscope("symbolize", "--format", "json", groups[2]["example"], cwd=fleet)
    assert json.loads(single.stdout)["signature"] == groups[2]["signature"]


def test_same_bug_on_another_machine(crash, tmp_path):
    moved = tmp_path / "elsewhere"
    write(moved / "app.py", crash.app.read_text().replace('"2.1"', '"2.2"'))
    (moved / "_ledger.so").write_bytes(crash.extension.read_bytes())
    run([sys.executable, "app.py"], cwd=moved)
    (moved / "_ledger.so").unlink()
    (group,) = triage(moved / "core.txt", crash.dump, "--symbols", crash.extension)["groups"]
    assert group["versions"]["version"] == {"2.1": 1, "2.2": 1}


def test_text_tells_when_and_in_which_versions():
    later = FULL.replace("time=1700000000", "time=1700086400").replace("value=2.1", "value=2.2")
    cut = FULL.replace("time=1700000000", "time=1700090000").replace("end records", "")
    lines = crashscope("triage", "-", input=FULL + later + cut).stdout.splitlines()
    assert lines[0] == "3 dumps in 1 group"
    assert [" ".join(line.split()) for line in lines[4:]] == [
        "seen 2023-11-14T22:13:20Z to 2023-11-15T23:13:20Z",
        "versions 2.1 (2), 2.2 (1); ledger 2.1 (3); Python 3.12.1 (3)",
        "example crashscope symbolize - --index 2",
    ]


def test_bad_files_do_not_stop_it(tmp_path):
    (tmp_path / "a-newer.txt").write_text(FULL.replace("version=1 ", "version=7 "))
    (tmp_path / "b-empty.txt").touch()
    (tmp_path / "c-binary").write_bytes(b"\x7fELF" + bytes(99))
    os.mkfifo(tmp_path / "d-fifo")
    (tmp_path / "e-loop").symlink_to(".")
    (tmp_path / "f-device").symlink_to("/dev/zero")
    (tmp_path / "g-good.txt").write_text(FULL)
    result = triage(".", "absent", cwd=tmp_path)
    assert [group["dumps"] for group in result["groups"]] == [["g-good.txt"]]
    assert [error["path"] for error in result["errors"]] == ["a-newer.txt", "absent"]
    assert result["without_dump"] == ["b-empty.txt", "c-binary"]


def test_dumps_of_a_long_log_are_not_all_in_memory_at_once(tmp_path):
    log = tmp_path / "log"
    log.write_text("".join(FULL.replace("cs4121 ", f"cs{pid} ") for pid in range(300)))
    tracemalloc.start()
    try:
        read_dumps(log)
        all_at_once = tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        assert sum(dump.complete for dump in Dumps(log)) == 300
        assert tracemalloc.get_traced_memory()[1] < all_at_once / 2
    finally:
        tracemalloc.stop()


def test_no_dump_at_all_is_an_error(tmp_path):
    result = crashscope("triage", tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert "found no dump" in result.stderr


def test_progress_bar_only_on_a_terminal(fleet):
    assert crashscope("triage", fleet).stderr == ""
    quiet = {"capture_output": False, "stdout": subprocess.DEVNULL}
    shown = shown_on_terminal(lambda screen: crashscope("triage", fleet, stderr=screen, **quiet))
    assert re.search(rb"#+\]  6/6", shown)
