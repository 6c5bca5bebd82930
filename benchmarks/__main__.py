"""Times each job beside its peer. Fails if a target is missed or a job cannot be measured."""

import compileall
import fnmatch
import importlib
import resource
import sys

import click

from benchmarks import comparison, page
from benchmarks.harness import ROOT
from benchmarks.runner import run_jobs

PAGE = ROOT / "docs/speed.md"
# The modules of benchmarks.speed, in the order of the page.
GROUPS = [
    *("recent", "track", "check", "symbolize", "dump", "resolve"),
    *("real", "shapes", "calls", "scale"),
]


@click.command(help=__doc__)
@click.argument("patterns", metavar="[JOB]...", nargs=-1)
@click.option("--list", "only_list", is_flag=True, help="Name the jobs, and run none.")
@click.option("--rounds", type=click.IntRange(1), help="At most this many, for a quick trial.")
@click.option("--write", is_flag=True, help="Put the rows of these jobs into docs/speed.md.")
def main(patterns: tuple[str, ...], only_list: bool, rounds: int | None, write: bool) -> None:
    jobs = {}
    for group in GROUPS:
        module = importlib.import_module(f"benchmarks.speed.{group}")
        jobs |= {f"{group}.{name}": (module.TABLE, job) for name, job in module.JOBS.items()}
    wanted = set()
    for pattern in patterns or ["*"]:
        if not (names := fnmatch.filter(jobs, pattern) + fnmatch.filter(jobs, f"{pattern}.*")):
            raise click.UsageError(f"No job matches {pattern}. --list names them.")
        wanted.update(names)
    chosen = {name: job for name, job in jobs.items() if name in wanted}
    if only_list:
        print(*chosen, sep="\n")
        return

    comparison.most_rounds = rounds
    compileall.compile_dir(ROOT / "crashscope", quiet=1)  # as pip does
    # A job that wants a core file raises its own limit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    lines, shortfalls = run_jobs(chosen)
    if write:
        PAGE.write_text(page.updated(PAGE.read_text(), lines, list(jobs)))
    if shortfalls:
        sys.exit("\n".join(["", *shortfalls]))


if __name__ == "__main__":
    main()
