"""The samples do what their README says. They also cover the C interface."""

import shlex
import shutil
import sys

import pytest

import crashscope
from tests import support
from tests.heap.watching import SAMPLES, start, watch
from tests.reports import newest_report, passes_through
from tests.support import ROOT, build, run, tool, write


def assert_finding(report, source, kind):
    (finding,) = report.findings
    assert finding.kind == kind
    for event in "allocated", "freed", "misused":
        if f" {event}\n" in source.read_text():
            assert passes_through(getattr(finding, event), source, event)


@pytest.mark.parametrize(
    ("name", "level", "kind"),
    [
        ("leak.c", "track", "leak"),
        ("double_free.c", "track", "double-free"),
        ("mismatched_delete.cpp", "track", "mismatched-free"),
        ("descriptor_leak.c", "track", "descriptor-leak"),
        ("overflow.c", "check", "overflow"),
        ("use_after_free.cpp", "check", "use-after-free"),
    ],
)
def test_one_bug_a_program(tmp_path, name, level, kind):
    program = build(SAMPLES / name, output=tmp_path / "sample")
    assert_finding(watch(tmp_path, level, program).report, SAMPLES / name, kind)


def test_backlogs(tmp_path):
    commands = {
        "backlog.cpp": [build(SAMPLES / "backlog.cpp", "-pthread", output=tmp_path / "backlog")],
        "backlog.py": [sys.executable, "-S", SAMPLES / "backlog.py"],
    }
    running = []
    for name, command in commands.items():
        (tmp_path / name).mkdir()
        running.append(start(tmp_path / name, "track", *command, "3"))
    assert [process.wait() for process in running] == [0, 0]
    for name in commands:
        report = newest_report(tmp_path / name)
        assert_finding(report, SAMPLES / name, "growth")
        assert f"produce ({name}:" in report.findings[0].summary
        assert "freed only at the end" in report.findings[0].summary


def test_reference_leak(tmp_path):
    result = run([sys.executable, SAMPLES / "reference_leak.py"], cwd=tmp_path)
    assert result.stdout.startswith("leak: ")
    assert "from parse (reference_leak.py:9), on every call" in result.stdout.splitlines()[0]


def flags(*options):
    return shlex.split(support.crashscope("flags", *options).stdout)


def assert_checkpoint(program, folder):
    result = run([program], cwd=folder)
    assert result.stdout == "4000 bytes lost in 50 blocks\n"
    assert str(folder / "core.txt") in result.stderr
    report = newest_report(folder)
    assert_finding(report, SAMPLES / "checkpoint.c", "leak")
    assert report.dump.annotations == {"version": "2.1"}


def test_linking_by_flags(tmp_path):
    program = build(SAMPLES / "checkpoint.c", *flags(), output=tmp_path / "app")
    assert_checkpoint(program, tmp_path)


def test_linking_by_cmake(tmp_path):
    project = f"""
        cmake_minimum_required(VERSION 3.18)
        project(app C)
        find_package(crashscope REQUIRED)
        add_executable(app {SAMPLES / "checkpoint.c"})
        target_link_libraries(app PRIVATE crashscope::crashscope)
    """
    write(tmp_path / "CMakeLists.txt", project)
    cmake = shutil.which("cmake", path=ROOT / ".venv/bin") or tool("cmake")
    folder = support.crashscope("flags", "--cmake-dir").stdout.strip()
    options = [f"-Dcrashscope_DIR={folder}", "-DCMAKE_BUILD_TYPE=Debug"]
    for arguments in ["-S", ".", "-B", "build", *options], ["--build", "build"]:
        result = run([cmake, *arguments], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert_checkpoint(tmp_path / "build/app", tmp_path)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_one_macro_compiles_it_out(tmp_path, language):
    options = "-DCRASHSCOPE_DISABLE", "-Wall", "-Werror"
    source = write(
        tmp_path / "app.c",
        """
        #include <crashscope.h>
        int main(void) {
            struct crashscope_leak_check check;
            crashscope_install("core.txt", CRASHSCOPE_HEAP_CHECK, 0);
            crashscope_leak_check_begin(&check);
            crashscope_heartbeat();
            return crashscope_leak_check_end(&check) || check.lost_blocks;
        }
        """,
    )
    command = [tool("gcc"), "-x", language, source, *options, *flags("--cflags")]
    assert run(command, cwd=tmp_path).stderr == ""
    assert run([tmp_path / "a.out"], cwd=tmp_path).returncode == 0
    assert crashscope.dumps(tmp_path) == []


def test_a_linked_program_checks_itself_and_spares_earlier_blocks(tmp_path):
    source = """
        #include <crashscope.h>
        #include <stdlib.h>
        int main(void) {
            void **early = malloc(64), *resized = malloc(10), *large = malloc(1 << 20);
            if (crashscope_install(NULL, CRASHSCOPE_HEAP_CHECK, 0)) return 1;
            free(realloc(resized, 5000)), free(large), free(early);
            char *block = malloc(16);
            crashscope_uninstall();
            block = realloc(block, 32), free(block);
            crashscope_install(NULL, CRASHSCOPE_HEAP_CHECK, 0);
            block = malloc(16);
            return block[16]; // misused
        }
    """
    source = write(tmp_path / "app.c", source)
    run([build(source, *flags())], cwd=tmp_path)
    assert_finding(newest_report(tmp_path), source, "overflow")
