"""Prints which classes of bug each checker reports: `python -m benchmarks.bug_classes`."""

import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import CRASHSCOPE, PROGRAMS

# A crash alone does not count: the checker has to name a fault in the use of memory.
OURS = r"(?m)^[a-z-]+: (?!SIG).*\n(  .*\n)*?  (Allocated|Used|Freed|Released) at"
VALGRINDS = r"Invalid|Mismatched|uninitialised|unaddressable|overlap|fishy|definitely lost"
SANITIZERS = r"ERROR: (Address|Leak)Sanitizer: (?!SEGV)"


def main(scratch: Path) -> None:
    plain, sanitized = scratch / "plain", scratch / "sanitized"
    compile_bugs = ["g++", "-g", "-O0", "-w", "-fno-builtin", PROGRAMS / "bugs.cpp", "-o"]
    subprocess.run([*compile_bugs, plain], check=True)
    subprocess.run([*compile_bugs, sanitized, "-fsanitize=address"], check=True)
    checkers = {
        "`check`": ([CRASHSCOPE, "run", "--heap", "check", "--", plain], OURS),
        "`strict`": ([CRASHSCOPE, "run", "--heap", "strict", "--", plain], OURS),
        "valgrind": (["valgrind", "-q", "--leak-check=full", plain], VALGRINDS),
        "AddressSanitizer": ([sanitized], SANITIZERS),
    }
    print(f"| Bug | {' | '.join(checkers)} |\n|---|{'---|' * len(checkers)}")
    titles = subprocess.run([plain], capture_output=True, text=True).stdout.splitlines()
    for number, title in enumerate(titles):
        cells = []
        for command, finding in checkers.values():
            done = subprocess.run(
                [*command, str(number)], cwd=scratch, capture_output=True, text=True
            )
            cells.append("yes" if re.search(finding, done.stderr) else "no")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
