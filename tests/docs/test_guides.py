"""The commands of the README and the guides print the reports that those pages show."""

import shutil
import time

import pytest

from tests.docs.pages import PAGES, blocks, each_of
from tests.docs.transcripts import Terminal, agrees, steps
from tests.support import ROOT, package, tool

PRODUCTION = ROOT / "docs/guides/production.md"
SYSTEM_TOOLS = {"cc", "curl", "make"}


@pytest.fixture
def terminal(tmp_path):
    """In a copy of the samples, less what a reader of the guides has left there."""
    patterns = (ROOT / "samples/.gitignore").read_text().splitlines()
    leftovers = shutil.ignore_patterns(*(line.rstrip("/").split("/")[-1] for line in patterns))
    shutil.copytree(ROOT / "samples", tmp_path / "samples", ignore=leftovers)
    with Terminal(tmp_path) as terminal:
        yield terminal


@each_of(page for page in PAGES if blocks(page, "console"))
def test_sessions_print_what_is_shown(page, terminal):
    session = [step for block in blocks(page, "console") for step in steps(block)]
    for name in SYSTEM_TOOLS & {word for command, _ in session for word in command.split()}:
        tool(name)
    for command, shown in session:
        terminal.check(command, shown)


def test_the_notebook_prints_what_is_shown(terminal, tmp_path, monkeypatch):
    package("ipykernel")
    terminal.check("make -C samples/ledger", "")
    for name in "IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    (block,) = blocks(PRODUCTION, "ipython")
    *fatal_cells, (last_cell, shown) = steps(block, prompt=r"In \[\d+\]: ")
    start_kernel = package("jupyter_client.manager").start_new_kernel
    manager, client = start_kernel(120, cwd=tmp_path / "samples/ledger")
    messages = []
    try:
        for cell, _ in fatal_cells:
            client.execute(cell)
        while manager.is_alive():
            time.sleep(0.05)
        manager.restart_kernel(now=True)
        client.wait_for_ready(120)
        client.execute_interactive(last_cell, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    printed = "".join(message["content"].get("text", "") for message in messages)
    assert agrees(shown, printed), printed


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("Thread 9: 2 MiB\n  in f (a.c:3)\nmore\nlines\nNext\n", True),
        ("Thread 9: 2 MiB\n  in f (a.c:4)\nNext\n", False),
        ("Thread 9: 2 MiB\nunshown\n  in f (a.c:3)\nNext\n", False),
        ("Thread 9: 2 MiB\n  in f (a.c:3)\nNext\nunshown\n", False),
    ],
)
def test_only_what_varies_may_differ(printed, expected):
    assert agrees("Thread 41: 1.5 KiB\n in f (a.c:3)\n...\nNext\n", printed) is expected
