"""Runs the manual's examples in a folder that has the files that they name."""

import gzip
import re
import shlex
import shutil
import sys
import sysconfig

import pytest

from crashscope.symbols.identity import module_of
from tests.docs.pages import blocks, command_lines
from tests.support import CRASHSCOPE, ROOT, build, crashscope, run, tool, write
from tests.symbols.builds import wheel

NAMES = ("capture", "reports", "symbols", "resolve", "sharing", "pytest", "maintainers")
PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in NAMES)]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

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
    for name in ("ci-log.txt.gz", "worker.log.gz"):
        (folder / name).write_bytes(gzip.compress(dump.encode()))
    for name in ("job.py", "your_script.py", "src/ledger/README"):
        write(folder / name, "")
    (folder / "dist").mkdir()
    wheel(folder / WHEEL, {"ledger.so": library})
    shutil.copy(build(write(folder / "server.c", "int main(void) {}")), folder / "program")
    return folder


@pytest.fixture
def folder(crashed, tmp_path):
    return shutil.copytree(crashed, tmp_path / "home")


@each_page
def test_commands_succeed(page, folder):
    build_id = module_of(folder / "build/ledger.so").build_id
    variables = {"HOME": str(folder), "XDG_DATA_HOME": str(folder / "data")}
    variables["PATH"] = f"{sysconfig.get_path('scripts')}:/usr/bin:/bin"
    for line in dict.fromkeys(command_lines(page)):
        if not re.search(NOT_AN_EXAMPLE, line):
            script = SHELL + re.sub(r"\b[0-9a-f]{40}\b", build_id, line)
            result = run([tool("bash"), "-c", script], cwd=folder, env=variables)
            assert result.returncode == 0, f"{line}\n{result.stderr}"


@each_page
def test_python_snippets_run(page, tmp_path):
    for snippet in blocks(page, "python"):
        result = run([sys.executable, "-c", BEFORE_SNIPPET + snippet], cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, ""), snippet


def test_pytest_example_passes_with_the_plugin(tmp_path):
    (snippet,) = blocks(ROOT / "docs/pytest.md", "python")
    write(tmp_path / "test_example.py", f"import pytest\nrender = str.title\n{snippet}")
    result = run([sys.executable, "-m", "pytest", "--crashscope", "--strict-markers"], cwd=tmp_path)
    assert "1 passed" in result.stdout


def test_readme_shows_the_report_of_the_demo(crashed):
    def steady(text):
        """Without what depends on the run, the compiler and the interpreter."""
        lines = (line for line in text.splitlines() if not line.startswith("  - "))
        return re.sub(r'Thread \d+ "\S+"|\d+ interpreter', "", " ".join(" ".join(lines).split()))

    shown = blocks(ROOT / "README.md", "console")[0].partition("\n")[2]
    printed = steady(crashscope("symbolize", crashed / "core.txt").stdout)
    stack, title, allocations = steady(shown).partition("Last allocations")
    assert printed.startswith(stack + title)
    assert all(words in printed for words in re.findall(r"\w+ \(ledger\.c:\d+\)", allocations))
