"""Runs programs of the field study with their real packages, and prints each conclusion."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import crashscope
from tests import support
from tests.field.recordings import PROGRAMS, conclusion, headers, record, shortfalls

INSTALL_THEN_RUN = (
    "import crashscope, runpy, sys; crashscope.install(); "
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)


def interpreter(wanted, environments):
    """The Python of an environment with the program's packages, which is made on first use."""
    version, packages = wanted["python"], wanted.get("requires", "").split()
    folder = environments / "-".join([version, *packages]).replace("==", "")
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
        commands = [[support.python(version), "-m", "venv", "--clear", "--without-pip", folder]]
        for command in commands + [[*pip, *packages]] * bool(packages):
            ended = support.run(command, timeout=1200)
            assert ended.returncode == 0, ended.stderr
        (folder / "ready").touch()
    return python


def crash(command, tries, folder):
    """The dump of the first run that leaves one, since many of the bugs are races."""
    (folder / "path").mkdir(parents=True)
    (folder / "path/crashscope").symlink_to(Path(crashscope.__file__).parent)
    variables = {"PYTHONPATH": str(folder / "path"), "QT_QPA_PLATFORM": "offscreen"}
    for _ in range(tries):
        support.run(command, env=variables, cwd=folder)
        if dumps := sorted(folder.glob("core*.txt")):
            return dumps[0]
    return None


def study(program, options, scratch):
    """Returns what is wrong with the program's report."""
    wanted = headers(program)
    python, tries = interpreter(wanted, options.environments), int(wanted.get("tries", 1))
    copy = shutil.copy(program, scratch)
    run = [sys.executable, "-m", "crashscope", "run", *wanted.get("run", "").split(), "--"]
    dump = crash([*run, python, copy], tries, scratch / "run")
    if dump is None:
        return ["left no dump"]
    report = crashscope.symbolize(dump)
    print(conclusion(report))
    if options.record:
        folders = {options.environments: "/srv/envs", scratch: "/srv/app", support.ROOT: "/srv/src"}
        record(program, dump, folders)
    faults = shortfalls(program, report)
    # A race, or a use of damaged memory, crashes in another place from run to run.
    if options.compare and tries == 1 and report.diagnosis.certainty == "certain":
        dump = crash([python, "-c", INSTALL_THEN_RUN, copy], 1, scratch / "install")
        if not dump or crashscope.symbolize(dump).signature != report.signature:
            faults.append("has another signature under install()")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="programs to run; by default all")
    parser.add_argument("--record", action="store_true", help="replace their recordings")
    parser.add_argument("--compare", action="store_true", help="also run them under install()")
    parser.add_argument("--environments", type=Path, default=support.ROOT / "build/field")
    options = parser.parse_args()
    failed = False
    for program in PROGRAMS:
        if program.stem in options.names or not options.names:
            print(f"\n== {program.stem}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                for fault in study(program, options, Path(scratch)):
                    print(f"FAILED: {fault}", flush=True)
                    failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
