"""Runs the examples that the manual shows without output, beside the files that they name."""

import gzip
import re
import shlex
import shutil
import sys
import sysconfig

import pytest

from crashscope.symbols.identity import module_of
from tests.docs.pages import PAGES, blocks, command_lines, each_of
from tests.support import CRASHSCOPE, ROOT, build, run, tool, write
from tests.symbols.builds import wheel

NAMES = ("symbols", "resolve", "sharing", "guides/maintainers", "guides/crash", "guides/memory")

WHEEL = "dist/ledger-2.1-cp312-cp312-manylinux_2_28_x86_64.whl"
# A synopsis, a command named in passing, or one that lasts until it is interrupted.
NOT_AN_EXAMPLE = (
    r"\[|\b([A-Z]{4,}|PID)\b|^crashscope (watch|(dump|triage|resolve|run( --heap \w+)?)$)"
)
SHELL = f"""
    set -e
    crashscope() {{ {shlex.join(CRASHSCOPE)} "$@"; }}
    gh() {{ cat issue.md; }}
    docker() {{ cat core.txt; }}
"""
BEFORE_SNIPPET = """
import pathlib, crashscope, pytest
state_folder, ask_user_to_send = pathlib.Path("state"), print
"""


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    shutil.copytree(ROOT / "samples/ledger", folder, dirs_exist_ok=True)
    (folder / "build").mkdir()
    flags = ["-O1", "-shared", "-fPIC", "-Wl,--build-id", f"-I{sysconfig.get_path('include')}"]
    library = build(folder / "ledger.c", *flags, output=folder / "build/ledger.so")
    run([sys.executable, "billing.py"], cwd=folder, env={"PYTHONPATH": f"{ROOT}:build"})
    dump = (folder / "core.txt").read_text()
    write(folder / "issue.md", f"It crashes:\n\n```\n{dump}```\n")
    for name in ("dumps/core.txt", "before.txt", "after.txt"):
        write(folder / name, dump)
    (folder / "worker.log.gz").write_bytes(gzip.compress(dump.encode()))
    for name in ("your_script.py", "src/ledger/README"):
        write(folder / name, "")
    (folder / "dist").mkdir()
    wheel(folder / WHEEL, {"ledger.so": library})
    shutil.copy(build(write(folder / "server.c", "int main(void) {}")), folder / "program")
    return folder


@pytest.fixture
def folder(crashed, tmp_path):
    return shutil.copytree(crashed, tmp_path / "home")


@each_of(ROOT / "docs" / f"{name}.md" for name in NAMES)
def test_commands_succeed(page, folder):
    build_id = module_of(folder / "build/ledger.so").build_id
    variables = {"HOME": str(folder), "XDG_DATA_HOME": str(folder / "data")}
    variables["PATH"] = f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"
    for line in dict.fromkeys(command_lines(page, languages=("", "sh"))):
        if not re.search(NOT_AN_EXAMPLE, line):
            script = SHELL + re.sub(r"\b[0-9a-f]{40}\b", build_id, line)
            result = run([tool("bash"), "-c", script], cwd=folder, env=variables)
            assert result.returncode == 0, f"{line}\n{result.stderr}"


@each_of(page for page in PAGES if blocks(page, "python"))
def test_python_snippets_run(page, tmp_path):
    for snippet in blocks(page, "python"):
        result = run([sys.executable, "-c", BEFORE_SNIPPET + snippet], cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, ""), snippet


def test_pytest_example_passes_with_the_plugin(tmp_path):
    (snippet,) = blocks(ROOT / "docs/pytest.md", "python")
    write(tmp_path / "test_example.py", f"import pytest\nrender = str.title\n{snippet}")
    result = run([sys.executable, "-m", "pytest", "--crashscope", "--strict-markers"], cwd=tmp_path)
    assert "1 passed" in result.stdout
