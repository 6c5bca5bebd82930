"""The user's code may be installed: which lines and losses a report then calls the user's."""

import sys

import pytest

import crashscope
from crashscope.report import text
from tests import support
from tests.heap.test_verdict import LOSING, SHARED
from tests.heap.watching import watch
from tests.reports import newest_report
from tests.running import running
from tests.support import build, run, write

FILES = {
    "store/__init__.py": """
        import collections, dataclasses
        Row = collections.namedtuple("Row", "cells")
        @dataclasses.dataclass
        class Page:
            cells: bytes = dataclasses.field(default_factory=bytearray(3 << 20).copy)
        def allocate(size):
            return bytes(size)
        def fail():
            __import__("ctypes").string_at(8)
        def call(path):
            __import__("ctypes").CDLL(path).lose(3)
    """,
    "shop/__init__.py": "",
    "shop/__main__.py": "from shop.cli import main\nif __name__ == '__main__': main()",
    "shop/cli.py": """
        import ctypes, multiprocessing, os, sys, store
        KEPT = []
        def keep():
            KEPT.append(store.allocate(30 << 20))
            KEPT.append(store.allocate(20 << 20))
        def crash():
            store.fail()
        def lose():
            ctypes.CDLL(None).malloc(1000)
        def lose_natively():
            store.call(os.path.dirname(__file__) + "/native.so")
        def wait():
            keep(), print("!", flush=True), input()
        def main():
            action = globals()[os.environ.get("ACTION", "keep")]
            if settings := os.environ.get("INSTALL"):
                __import__("crashscope").install(**eval(settings))
            if not (method := os.environ.get("WORKER")):
                return action()
            worker = multiprocessing.get_context(method).Process(target=action)
            worker.start()
            worker.join()
    """,
    "host/__init__.py": """
        import importlib, os
        def main():
            importlib.import_module(os.environ.get("APP", "shop.cli")).main()
    """,
}
CONSOLE_SCRIPT = """
    import re
    import sys
    from {} import main
    if __name__ == '__main__':
        sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
        sys.exit(main())
"""
SHOPS_LINES = [("cli.py", 4), ("cli.py", 5)]


@pytest.fixture(autouse=True)
def installed(tmp_path):
    for name, source in {
        **{f"site-packages/{name}": source for name, source in FILES.items()},
        "bin/shop": CONSOLE_SCRIPT.format("shop.cli"),
        "bin/brief": "from shop import cli\ncli.main()",
        "bin/host": CONSOLE_SCRIPT.format("host"),
    }.items():
        write(tmp_path / name, source)


def variables(folder, **more):
    return {"PYTHONPATH": f"{folder}/site-packages:{folder}:{support.ROOT}", **more}


def place(frame):
    return frame.file.rpartition("/")[2], frame.line


def largest_sites(report, count=2):
    return [place(site.frame) for site in report.heap.sites[:count]]


def track(folder, *words, **env):
    return watch(folder, "track", sys.executable, "-S", *words, env=variables(folder, **env)).report


@pytest.mark.parametrize(
    "words",
    [
        "bin/shop",
        "bin/brief",
        "-W ignore -uXutf8 -m shop",
        "-Bmshop",
        "bin/host --bind localhost:80 shop.cli:main",
        "bin/host -A shop worker",
        "bin/host --app=shop.cli run",
    ],
)
def test_the_command_shows_the_application(tmp_path, words):
    assert largest_sites(track(tmp_path, *words.split())) == SHOPS_LINES


def test_a_console_script_is_the_site_of_its_import(tmp_path):
    assert largest_sites(track(tmp_path, "bin/shop"), 3) == [*SHOPS_LINES, ("shop", 3)]


def test_a_host_ranks_below_the_users_code_that_calls_it(tmp_path):
    write(tmp_path / "site-packages/host/tools.py", "def allocate(): return bytes(30 << 20)")
    write(tmp_path / "app.py", "import host.tools\ndef main(): host.kept = host.tools.allocate()")
    assert largest_sites(track(tmp_path, "bin/host", APP="app"), 1) == [("app.py", 2)]


def test_a_script_that_does_its_own_work_is_no_console_script(tmp_path):
    write(tmp_path / "bin/tool", "from store import allocate\nkept = allocate(30 << 20)")
    assert largest_sites(track(tmp_path, "bin/tool"), 1) == [("tool", 2)]


def test_a_script_in_a_pipe_is_left_for_python(tmp_path):
    command = f"echo 'print(7)' | {sys.executable} -S /dev/stdin"
    assert support.crashscope("run", "sh", "-c", command, cwd=tmp_path).stdout == "7\n"


def test_generated_code_is_no_site_but_that_of_python_c_is(tmp_path):
    code = "import store\npage = store.Page()\nrows = [store.Row(0) for _ in range(30000)]"
    report = track(tmp_path, write(tmp_path / "main.py", code))
    assert set(largest_sites(report, 3)) == {("main.py", line) for line in (1, 2, 3)}
    assert "<string>" not in [site.frame.file for site in report.heap.sites]
    report = track(tmp_path, "-c", "import store\n\nkept = store.allocate(30 << 20)")
    assert largest_sites(report, 1) == [("<string>", 3)]


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "bin/shop"), (["--package", "other", "--package", "shop.cli"], "bin/host")],
)
def test_run_reaches_a_spawned_worker_behind_a_shell(tmp_path, options, words):
    command = "run", *options, "sh", "-c", f"{sys.executable} -S {words}; true"
    result = support.crashscope(
        *command, cwd=tmp_path, env=variables(tmp_path, ACTION="crash", WORKER="spawn")
    )
    assert "called from crash (cli.py:7)" in result.stderr


@pytest.mark.parametrize("method", ["", "fork", "spawn", "forkserver"])
@pytest.mark.parametrize(("script", "settings"), [("shop", {}), ("host", {"packages": ["shop"]})])
def test_install_reaches_workers_and_the_dump_carries_it(tmp_path, script, settings, method):
    env = variables(tmp_path, ACTION="crash", WORKER=method, INSTALL=repr(settings))
    run([sys.executable, "-S", f"bin/{script}", "private:word"], env=env, cwd=tmp_path)
    report = newest_report(tmp_path)
    assert "called from crash (cli.py:7)" in text.render(report)
    assert "private" not in report.dump.text


def test_a_dump_from_outside_has_the_same_sites(tmp_path):
    env = variables(tmp_path, ACTION="wait", INSTALL="{}")
    with running([sys.executable, "bin/shop"], tmp_path, env) as process:
        support.crashscope("dump", process.pid, cwd=tmp_path)
    report = newest_report(tmp_path)
    assert largest_sites(report) == SHOPS_LINES
    assert report.heap.resident_history


@pytest.mark.parametrize("action", ["lose", "lose_natively"])
@pytest.mark.parametrize(
    ("words", "fails"), [("bin/shop", True), ("bin/host shop:app", True), ("bin/host", False)]
)
def test_one_loss_in_the_application_fails_a_run(tmp_path, action, words, fails):
    source = write(tmp_path / "native.c", LOSING)
    build(source, "-s", *SHARED, output=tmp_path / "site-packages/shop/native.so")
    assert track(tmp_path, *words.split(), ACTION=action).has_faults == fails


@pytest.mark.parametrize(
    ("packages", "error", "words"),
    [
        ("shop", TypeError, "list of names"),
        (["my-shop"], ValueError, "`import` statement"),
        (["shop" * 300], ValueError, "1,000 bytes"),
    ],
)
def test_a_bad_name_is_refused(packages, error, words):
    with pytest.raises(error, match=words):
        crashscope.install(packages=packages)


def test_run_refuses_a_bad_name(tmp_path):
    result = support.crashscope("run", "--package", "my-shop", "true", cwd=tmp_path)
    assert (result.returncode, "'my-shop' is not a package" in result.stderr) == (2, True)
