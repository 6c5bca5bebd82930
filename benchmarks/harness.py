"""Runs and measures commands. One that ends wrongly, or shows no sign of its work, is a Failure."""

import contextlib
import functools
import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "benchmarks/programs"
PYTHON = sys.executable
CRASHSCOPE = Path(PYTHON).with_name("crashscope")
TIMEOUT_SECONDS = 600
SHOWN_CHARACTERS = 3000
FIGURE = r"^\d[\d.e+-]*$"  # what a program prints that measures itself

Command = Sequence[str | Path | int]
Variables = Mapping[str, str | Path | int]


class FailureError(Exception):
    """A job has no figure that can be trusted."""


class AbsentError(FailureError):
    """A job needs a program or a package that is not installed."""


class Result(NamedTuple):
    """CPU time includes the children that the command waited for; the peak is the largest's."""

    wall_ms: float
    cpu_ms: float
    peak_bytes: int
    ended_ms: float  # on the clock of time.monotonic()
    stdout: str
    stderr: str

    @property
    def figure(self) -> float:
        """The last number on a line of its own, from a program that measures itself."""
        if not (numbers := re.findall(FIGURE, self.stdout, re.M)):
            raise FailureError(f"the program printed no figure:\n{self.stdout}{self.stderr}")
        return float(numbers[-1])


def tool(name: str) -> str:
    """A program of this Python environment, or one on the PATH."""
    if found := shutil.which(name, path=Path(PYTHON).parent) or shutil.which(name):
        return found
    raise AbsentError(f"needs {name}")


def package(name: str) -> str:
    if not importlib.util.find_spec(name):
        raise AbsentError(f"needs the Python package {name}")
    return name


@contextlib.contextmanager
def in_empty_folder() -> Iterator[None]:
    previous = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(previous)


@functools.cache
def _meter() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    compiler = [tool("gcc"), "-O2", PROGRAMS / "meter.c", "-o", Path(folder.name, "meter")]
    subprocess.run(compiler, check=True)
    return folder


class Process:
    """A command that is running under the meter. Its output goes to files, so it never waits."""

    def __init__(self, command: Command, env: Variables, stdin: Path | None, folder: Path) -> None:
        self._folder, self._read_so_far = folder, 0
        self._preloads = "LD_PRELOAD" in env
        self._words = [*(f"{name}={value}" for name, value in env.items()), *map(str, command)]
        # As on a user's machine, bytecode is cached. Nothing is fetched, and no cache is shared.
        inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        inherited |= {"DEBUGINFOD_URLS": "", "XDG_CACHE_HOME": os.path.abspath("cache")}
        # OpenBLAS's idle threads spin, which would count as the program's CPU time.
        inherited["OPENBLAS_NUM_THREADS"] = "1"
        with contextlib.ExitStack() as files:
            self._meter = subprocess.Popen(
                [Path(_meter().name, "meter"), folder / "figures", *self._words],
                env=inherited,
                stdin=files.enter_context(stdin.open()) if stdin else subprocess.PIPE,
                stdout=files.enter_context((folder / "stdout").open("w")),
                stderr=files.enter_context((folder / "stderr").open("w")),
                bufsize=0,
                start_new_session=True,
            )

    def ask(self, line: str) -> None:
        self._meter.stdin.write(f"{line}\n".encode())

    def wait_for(self, pattern: str, stream: str = "stdout") -> re.Match[str]:
        """The next match in what it prints."""
        while True:
            has_ended = self._meter.poll() is not None
            text = self._output(stream)
            if match := re.compile(pattern, re.M).search(text, self._read_so_far):
                self._read_so_far = match.end()
                return match
            if has_ended:
                raise self._failure(f"ended before it printed {pattern!r}")
            time.sleep(0.005)

    def finish(self, sign: str, status: int = 0) -> Result:
        """Closes its input and waits. The sign is a pattern that its output must have."""
        self._close_input()
        if self._meter.wait():
            raise self._failure("could not be started, or did not end in time")
        ending, loaded, start, end, cpu, peak = map(float, self._output("figures").split())
        stdout, stderr = self._output("stdout"), self._output("stderr")
        if (found := os.waitstatus_to_exitcode(int(ending))) != status:
            raise self._failure(f"ended with status {found}, not {status}")
        if self._preloads and not loaded:
            raise self._failure("ran without the library that it was to preload")
        if not re.search(sign, stdout + stderr, re.M):
            raise self._failure(f"did not print {sign!r}")
        return Result(end - start, cpu, int(peak) * 1024, end, stdout, stderr)

    def kill(self) -> None:
        """The command and its descendants are a process group of their own."""
        if self._meter.returncode is None:
            os.killpg(self._meter.pid, signal.SIGKILL)
            self._meter.wait()
        self._close_input()

    def _close_input(self) -> None:
        if self._meter.stdin:
            self._meter.stdin.close()

    def _output(self, name: str) -> str:
        return (self._folder / name).read_text(errors="replace")

    def _failure(self, what: str) -> FailureError:
        texts = (self._output(name)[-SHOWN_CHARACTERS:] for name in ("stdout", "stderr"))
        command = shlex.join(self._words)[:SHOWN_CHARACTERS]
        return FailureError(f"the command {what}\n$ {command}\n{''.join(texts)}")


@contextlib.contextmanager
def started(
    command: Command, env: Variables | None = None, stdin: Path | None = None
) -> Iterator[Process]:
    """Starts a command in the working folder. If it has not finished at the end, it is killed."""
    with tempfile.TemporaryDirectory() as folder:
        process = Process(command, env or {}, stdin, Path(folder))
        timeout = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timeout.start()
        try:
            yield process
        finally:
            timeout.cancel()
            process.kill()


def run(
    command: Command,
    sign: str,
    *,
    status: int = 0,
    env: Variables | None = None,
    stdin: Path | None = None,
) -> Result:
    """Runs a command to its end. A status of -N is death by signal N."""
    with started(command, env, stdin) as process:
        return process.finish(sign, status)


def prepare(*command: str | Path | int) -> str:
    """Runs a step that is not timed, and gives its output."""
    return run(command, sign="").stdout


def build(source: Path, output: str, *flags: str | Path) -> Path:
    compiler = tool("gcc" if source.suffix == ".c" else "g++")
    prepare(compiler, "-O2", "-g", "-pthread", source, "-o", output, *flags)
    return Path(output).absolute()


def write(name: str, text: str) -> Path:
    path = Path(name).absolute()
    path.write_text(text)
    return path
