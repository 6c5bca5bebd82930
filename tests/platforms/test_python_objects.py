"""What each port reads from Python's objects: holders, locks, tasks and whose code is whose."""

from pathlib import Path

import pytest

from tests.heap.test_holders import SECRET, WHILE_RUNNING, paths
from tests.heap.watching import PROGRAMS
from tests.platforms.targets import PYTHON_TARGETS, name_of
from tests.reports import complete_report
from tests.support import write

STUCK = Path(__file__).with_name("programs") / "stuck.py"
pytestmark = pytest.mark.parametrize(
    "port", [*PYTHON_TARGETS, "windows"], ids=name_of, indirect=True
)


def test_holders_are_spelled(port, tmp_path):
    source = PROGRAMS / "holders.py"
    launcher = f"""
        import crashscope, runpy, sys
        crashscope.install(heap="track")
        runpy.run_path({source.as_posix()!r}, run_name="__main__")
    """
    port.run_script(tmp_path, write(tmp_path / "launcher.py", launcher), SECRET)
    report = complete_report(tmp_path / "core.txt")
    assert paths(report, source, WHILE_RUNNING) == WHILE_RUNNING
    assert SECRET not in report.dump.text


def install_shop(folder):
    packages = folder / "site-packages"
    write(packages / "store.py", "def allocate(): return bytes(300)")
    write(
        packages / "shop.py",
        "import store\ndef fill(): return [store.allocate() for _ in range(200_000)]",
    )


def assert_sees_tasks_and_heap(report):
    (task,) = report.tasks
    assert (task.name, task.frames[-1].function) == ("Task-1", "request")
    assert {"MainThread", "forwards", "backwards"} <= {thread.name for thread in report.threads}
    site = report.heap.sites[0]
    assert Path(site.frame.file).name == "shop.py"
    assert site.bytes == pytest.approx(200_000 * 330, rel=0.3)


def test_a_deadline_shows_its_task_and_the_heap_of_the_users_package(port, tmp_path):
    install_shop(tmp_path)
    report = port.run_script(tmp_path, STUCK).report
    assert report.diagnosis.summary.startswith('deadline of 1 s missed: task "Task-1"')
    assert_sees_tasks_and_heap(report)
