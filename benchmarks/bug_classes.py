"""Prints which classes of bug each checker reports: `python -m benchmarks.bug_classes`."""

import re
import subprocess

from benchmarks.harness import CRASHSCOPE, PROGRAMS, build, in_empty_folder, prepare, tool

# A crash alone does not count: the checker has to name a fault in the use of memory.
OURS = r"(?m)^[a-z-]+: (?!SIG).*\n(  .*\n)*?  (Allocated|Used|Freed|Released) at"
VALGRINDS = r"Invalid|Mismatched|uninitialised|unaddressable|overlap|fishy|definitely lost"
SANITIZERS = r"ERROR: (Address|Leak)Sanitizer: (?!SEGV)"


def main() -> None:
    source, flags = PROGRAMS / "bugs.cpp", ("-O0", "-w", "-fno-builtin")
    plain = build(source, "plain", *flags)
    sanitized = build(source, "sanitized", *flags, "-fsanitize=address")
    checkers = {
        "`check`": ([CRASHSCOPE, "run", "--heap", "check", "--", plain], OURS),
        "`strict`": ([CRASHSCOPE, "run", "--heap", "strict", "--", plain], OURS),
        "valgrind": ([tool("valgrind"), "-q", "--leak-check=full", plain], VALGRINDS),
        "AddressSanitizer": ([sanitized], SANITIZERS),
    }
    print(f"| Bug | {' | '.join(checkers)} |\n|---|{'---|' * len(checkers)}")
    titles = prepare(plain).splitlines()
    for number, title in enumerate(titles):
        cells = []
        for command, finding in checkers.values():
            # Any status will do: a bug that goes unseen may or may not crash the program.
            done = subprocess.run([*command, str(number)], capture_output=True, text=True)
            cells.append("yes" if re.search(finding, done.stderr) else "no")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with in_empty_folder():
        main()
