"""`crashscope dump`, core files and `crashscope run`, with the Python of each Linux port."""

import shutil
from pathlib import Path

import click
import elftools
import platformdirs
import pytest

from crashscope.outside.live import dump_process
from tests.platforms import machine
from tests.platforms.targets import ARM_ROOT, I386, MUSL, PYTHON_TARGETS, name_of
from tests.platforms.test_linux_crashes import CAUSE_OF, SOURCES, built, header_of
from tests.platforms.test_python_objects import STUCK, assert_sees_tasks_and_heap, install_shop
from tests.reports import complete_report, crashed_frames, lines_in, report_of, said
from tests.running import leave_core, running
from tests.support import crashscope, marked_line, python, run

PROGRAMS = Path(__file__).with_name("programs")
BUSY, FAMILY = PROGRAMS / "busy.c", PROGRAMS / "family.c"
CRASHES = ["assertion", "call_null", "own_handler_reraises", "stack_overflow_thread", "threads_two"]
CASES = [source for source in SOURCES if source.stem in CRASHES]
EVERY_PYTHON = pytest.mark.parametrize("looked", PYTHON_TARGETS, ids=name_of, indirect=True)


def in_machine(target, folder, command, variables, results):
    """qemu-user has no ptrace, and its /proc describes the emulator."""
    site, libraries = folder / "site", target.python.parents[1] / "lib"
    for package in click, elftools, platformdirs:
        shutil.copytree(package.__path__[0], site / package.__name__)
    run([python("3.14"), "-m", "compileall", site], env={"PYTHONPYCACHEPREFIX": ""})
    unused = {"site-packages", "idlelib", "ensurepip"}
    files = [
        *command[:2],
        *folder.rglob("*"),
        *(site / "crashscope/lib").glob("*.so"),
        *(path for path in (libraries / "python3.14").rglob("*") if not unused & set(path.parts)),
        *(libraries / f"lib{name}" for name in ("ffi.so.8", "z.so.1", "zstd.so.1")),
        *(
            ARM_ROOT / f"lib/lib{name}"
            for name in ("dl.so.2", "m.so.6", "pthread.so.0", "util.so.1")
        ),
    ]
    words = [*map("=".join, variables.items()), *map(str, command)]
    machine.boot(folder, list(filter(Path.is_file, files)), [" ".join(words)], results)


@pytest.fixture(scope="module")
def looked(request, tmp_path_factory):
    """A folder for each job of look_from_outside.py, once that has run."""
    target, folder = request.param, tmp_path_factory.mktemp(request.param.name)
    jobs = [folder / name for name in (*CRASHES, "asked", "busy", "family", "stuck")]
    for job in jobs:
        job.mkdir()
    for source in CASES:
        built(target, source, folder / source.stem)
    for job, source in ("asked", BUSY), ("busy", BUSY), ("family", FAMILY):
        target.build(source, "-O2", "-pthread", output=folder / job / "program")
    shutil.copy(STUCK, folder / "stuck/program")
    install_shop(folder / "stuck")
    command = [target.python, PROGRAMS / "look_from_outside.py", *jobs]
    variables = target.package_in(folder)
    if target.emulated_cpu:
        results = [*(job / "outside.txt" for job in jobs), folder / "family/said.txt"]
        in_machine(target, folder, command, variables, results)
    else:
        done = run(command, env=variables, timeout=60)
        assert done.returncode == 0, done.stderr
    return folder


@EVERY_PYTHON
def test_a_running_and_a_blocked_thread(looked):
    report = complete_report(looked / "busy/outside.txt")
    main, other = sorted(report.threads, key=lambda thread: thread.id)
    assert lines_in(main.frames, BUSY.name) == [marked_line(BUSY, "computes")]
    assert lines_in(other.frames, BUSY.name) == [marked_line(BUSY, "contends")]
    assert other.waits_for == main.id


@EVERY_PYTHON
def test_a_process_that_is_asked_writes_its_own_dump(looked):
    threads = complete_report(looked / "asked/outside.txt").threads
    lines = sorted(line for thread in threads for line in lines_in(thread.frames, BUSY.name))
    assert lines == [marked_line(BUSY, "contends"), marked_line(BUSY, "computes")]


@EVERY_PYTHON
def test_a_python_program_with_the_library_in_it(looked):
    report = complete_report(looked / "stuck/outside.txt")
    assert report.diagnosis.summary.startswith("deadlock: 2 threads"), said(report)
    assert report.dump.annotations == {"stage": "dumped"}
    assert_sees_tasks_and_heap(report)


@EVERY_PYTHON
@pytest.mark.parametrize("source", CASES, ids=name_of)
def test_a_core(looked, source):
    report = complete_report(looked / source.stem / "outside.txt")
    assert report.dump.signal.name == header_of(source)["signal"]
    assert report.diagnosis.cause == CAUSE_OF.get(source.stem, "null-dereference")
    assert lines_in(crashed_frames(report), source.name)


@EVERY_PYTHON
def test_run_reports_the_leak_of_a_descendant(looked):
    printed = (looked / "family/said.txt").read_text()
    assert f"family.c:{marked_line(FAMILY, 'loses')}" in printed
    assert printed.endswith("status 23\n")


def test_a_musl_process_is_read_from_glibc(tmp_path):
    install_shop(tmp_path)
    with running([MUSL.python, STUCK, "stays"], tmp_path, MUSL.package_in(tmp_path)) as process:
        assert_sees_tasks_and_heap(report_of(dump_process(process.pid)))


def test_a_musl_core_is_read_from_glibc(tmp_path):
    program = MUSL.build_c(tmp_path, "int main(void) { *(int *)8 = 1; }")
    report = complete_report(leave_core([program], tmp_path))
    assert report.diagnosis.cause == "null-dereference"
    assert lines_in(crashed_frames(report), "program.c") == [1]


def test_an_i386_process_is_refused_and_its_core_has_the_signal(tmp_path):
    with running([I386.build(BUSY, "-pthread", output=tmp_path / "busy")], tmp_path) as process:
        refused = crashscope("dump", process.pid, cwd=tmp_path)
    assert refused.returncode == 1
    assert "is an i386 program, and this crashscope reads only x86_64 ones" in refused.stderr
    core = leave_core([I386.build_c(tmp_path, "int main(void) { *(int *)8 = 1; }")], tmp_path)
    assert "The core is of another CPU (i386)" in crashscope("symbolize", core).stdout
