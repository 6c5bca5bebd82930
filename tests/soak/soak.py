"""Sends a fatal signal to a busy program at a random moment: `python -m tests.soak.soak RUNS`."""

import contextlib
import ctypes
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crashscope.dump.reader import read_dump
from tests.capture.watching import preloaded
from tests.support import ROOT, build

HERE = Path(__file__).parent
SIGNALS = [signal.Signals[f"SIG{name}"] for name in ("SEGV", "ABRT", "BUS", "FPE", "ILL", "TRAP")]
HANG_SECONDS = 15


def send(process, number, chance):
    """To one of its threads or, also if that one ends first and takes the signal along, to all."""
    tasks = Path(f"/proc/{process.pid}/task")
    thread = chance.choice(list(tasks.iterdir()))
    if chance.random() < 0.5:
        ctypes.CDLL(None).tgkill(process.pid, int(thread.name), number)
        deadline = time.monotonic() + HANG_SECONDS
        while thread.exists() and process.poll() is None:
            if time.monotonic() > deadline:
                return
            time.sleep(0.002)
    process.send_signal(number)


def kill_once(command, variables, folder, chance):
    """Returns what went wrong, or None."""
    number = chance.choice(SIGNALS)
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        process.stdout.readline()
        time.sleep(chance.uniform(0, 0.02))
        send(process, number, chance)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(HANG_SECONDS)
        if process.returncode is None:
            process.kill()
            return f"hung after {number.name}"
    paths = list(folder.glob("core*.txt"))
    if process.returncode != -number or len(paths) != 1:
        return f"status {process.returncode} and {len(paths)} dumps after {number.name}"
    dump = read_dump(paths[0])
    if not dump.complete or dump.notes or dump.signal.number != number:
        return f"an incomplete dump after {number.name}:\n{dump.text}"
    if not (dump.threads[0].crashed and dump.threads[0].stack.entries):
        return f"no stack after {number.name}:\n{dump.text}"
    return None


def soak(runs, seed, scratch):
    """Yields each failure. One run in five is of the Python program."""
    chance = random.Random(seed)
    native = build(HERE / "busy.c", "-O2", "-pthread", output=scratch / "busy")
    for index in range(runs):
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            if index % 5:
                failure = kill_once([native], preloaded(folder), folder, chance)
            else:
                command = [sys.executable, "-S", HERE / "busy.py"]
                failure = kill_once(command, {"PYTHONPATH": str(ROOT)}, folder, chance)
        if failure:
            yield f"run {index}: {failure}"


def main():
    runs, failures = int(sys.argv[1]), 0
    with tempfile.TemporaryDirectory() as scratch:
        for failure in soak(runs, time.time_ns(), Path(scratch)):
            print(failure, flush=True)
            failures += 1
    print(f"{runs - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
