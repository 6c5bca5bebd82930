"""Replays the terminal sessions that the manual shows, and compares what they print.

In a `console` block, a line that starts with `$ ` is a command, and the lines below it are all of
its output. A line of just `...` stands for any number of lines. A command that is shown without
output only has to succeed. The blocks of one page share a shell, which starts at the top of a
clone.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sysconfig
import time

from tests.support import ROOT, tool

PATIENCE_SECONDS = 40

# What differs between runs, compilers and interpreters. Names, lines and other counts must agree.
VARYING = {
    r"(?i)\b(process|thread|pid:) \d+": r"\1 PID",
    r"^\[[\d :+-]+\] \[\d+\]": "[TIME] [PID]",
    r"[\d,.]+ (B|KiB|MiB|GiB)\b": "SIZE",
    r"[\d.]+ (seconds?|ms)\b": "DURATION",
    r"/\S+/samples/": "samples/",
    r'"(python[\d.]*|MainThread)"': "MAIN",
    r"\d+ interpreter frames?": "interpreter frames",
    r"`[^`]+` (writes .*); \w+ \(": r"INSTRUCTION \1; REGISTER (",
    r"\d+ blocks( lost, .* on every call)": r"COUNT blocks\1",  # a stale pointer may hide one
    r"\x1b\[\d+m": "",
}


def steady_lines(text):
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return [" ".join(line.split()) + "\n" for line in text.splitlines()]


def agrees(shown, printed):
    parts = (r"(.*\n)*" if line == "...\n" else re.escape(line) for line in steady_lines(shown))
    return bool(re.fullmatch("".join(parts), "".join(steady_lines(printed))))


def steps(block, prompt=r"\$ "):
    """Each command of a block, with the output that is shown for it."""
    _, *parts = re.split(rf"^{prompt}(.*)\n", block, flags=re.MULTILINE)
    return list(zip(parts[::2], parts[1::2], strict=True))


class Terminal(contextlib.AbstractContextManager):
    """A shell with this environment activated. Leaving it ends the jobs that it started."""

    def __init__(self, folder):
        self._screen = folder / "screen"
        self._screen.touch()
        self._has_jobs = False
        variables = {
            "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "GUNICORN_CMD_ARGS": "--no-control-socket",  # it would be in the user's home
        }
        self._shell = subprocess.Popen(
            [tool("bash")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | variables,
            start_new_session=True,
        )

    def __exit__(self, *_):
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()

    def _run(self, command):
        """Returns the exit status, which the next command still finds in `$?`."""
        redirected = f"{{ {command}\n}} </dev/null >>{shlex.quote(str(self._screen))} 2>&1"
        print(
            f"(exit $last); {redirected}; last=$?; echo $last", file=self._shell.stdin, flush=True
        )
        return int(self._shell.stdout.readline())

    def check(self, command, shown):
        """Like a person, waits for a background job's output before typing the next command."""
        self._screen.write_text("")
        status = self._run(command)
        self._has_jobs |= command.endswith("&")
        give_up = time.monotonic() + PATIENCE_SECONDS * self._has_jobs
        while True:
            printed = self._screen.read_text(errors="replace")
            if not shown or agrees(shown, printed) or time.monotonic() >= give_up:
                break
            time.sleep(0.05)
        is_as_shown = agrees(shown, printed) if shown else status == 0
        assert is_as_shown, f"$ {command}\n{printed}\nStatus {status}. The manual shows:\n{shown}"
