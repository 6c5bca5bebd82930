"""Names the processes of one run, and says what each is doing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from crashscope.analysis.evidence import site
from crashscope.analysis.model import Report
from crashscope.analysis.names import basename
from crashscope.analysis.wording import count
from crashscope.dump.model import Process
from crashscope.report.text_stack import Pen

_NAMED = 4  # processes or places in one list; more would not be read


def some_of(items: Sequence[str]) -> str:
    rest = len(items) - _NAMED
    return ", ".join(items[:_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def processes_title(processes: Iterable[tuple[str, int]]) -> str:
    """Takes names and IDs, and gives `nginx (processes 12, 13), sh (process 9)`."""
    by_name = defaultdict(list)
    for name, pid in sorted(processes, key=lambda process: process[1]):
        by_name[name].append(str(pid))
    return some_of(
        [
            f"{name} (process{'es' * (len(ids) > 1)} {some_of(ids)})".lstrip()
            for name, ids in by_name.items()
        ]
    )


def title_of(*processes: Process) -> str:
    return processes_title((basename(process.program), process.pid) for process in processes)


def dumps_sentence(paths: Sequence[str]) -> str:
    return f"The {'dumps are' if paths[1:] else 'dump is'} {some_of(paths)}"


def main_thread_lines(reports: Sequence[Report]) -> list[str]:
    """A line for each place where the main threads of these processes are."""
    places = defaultdict(list)
    for report in reports:
        process = report.dump.process
        main = next((thread for thread in report.threads if thread.id == process.pid), None)
        doing = f"waiting in {main.syscall}" if main and main.syscall else "running"
        places[f"{doing}, {site(main.frames if main else ())}"].append(process)
    lines = [f"{title_of(*processes)}: {place}" for place, processes in places.items()]
    rest = len(lines) - _NAMED
    return lines[:_NAMED] + [f"... and at {count(rest, 'more place')}"] * (rest > 0)


def relatives_lines(
    ancestors: Sequence[Report], their_dumps: Sequence[str], idle: Sequence[Process], pen: Pen
) -> list[str]:
    """What the other processes were doing while one was stuck."""
    lines = [pen(f"Started under {line}") for line in main_thread_lines(ancestors)]
    if their_dumps:
        lines.append(pen(f"  {dumps_sentence(their_dumps)}", dim=True))
    if idle:
        lines.append(pen(f"At work, or waiting for work: {title_of(*idle)}", dim=True))
    return lines
