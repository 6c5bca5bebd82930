"""Makes the dumps and reports of running processes, for `crashscope dump`."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from crashscope.analysis.model import Report
from crashscope.cli.reporting import Reporting
from crashscope.cli.streams import tell
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.launch.procfs import descendants, program_behind, stand_ins
from crashscope.outside.live import NoProcessError, dump_process, files
from crashscope.pipeline import Pipeline

# A healthy program, too, is at times inside a regular expression or keeps the GIL. That is called a
# hang only if the same thread is at the same line in every one of these further looks.
_LOOKS, _LASTING_MS = 5, 1000


def reports_of(pid: int, children: bool, reporting: Reporting) -> dict[int, Report]:
    """That of the process itself, or of the program that it supervises, comes first."""
    program = program_behind(pid)
    # All are read before any is reported, so that they show nearly the same moment.
    texts = {program: dump_process(program)} | dict(_descendants(pid, program) if children else ())
    symbols = itertools.chain(reporting.symbols, *map(files.symbol_paths, texts))
    sources = itertools.chain(reporting.sources, *map(files.source_trees, texts))
    pipeline = Pipeline(tuple(symbols), tuple(sources), reporting.suppressions, may_fork=True)

    reports = {each: _as_if_lasting(text, pipeline) for each, text in texts.items()}
    # Each report so far assumes that what it shows will last. Those that are in doubt are checked.
    doubtful = {each for each, report in reports.items() if _is_doubtful(report)}
    lasting = set(doubtful)
    for _ in range(_LOOKS):
        if lasting:
            time.sleep(_LASTING_MS / _LOOKS / 1000)
            lasting = {each for each in lasting if _is_still_there(each, reports[each], pipeline)}
    for each in reports.keys() - lasting:
        dump = Dumps.of_text(texts[each])[0]
        reports[each] = (
            pipeline.report(dump) if each in doubtful else reports[each]._replace(dump=dump)
        )
    return reports


def _descendants(pid: int, program: int) -> Iterator[tuple[int, str]]:
    found = descendants(pid)
    left_out = {program, os.getpid(), *stand_ins(found)}
    for child in found:
        try:
            if child.pid not in left_out:
                yield child.pid, dump_process(child.pid)
        except NoProcessError:
            pass
        except CrashscopeError as error:
            tell(f"Left out: {error}")


def _as_if_lasting(text: str, pipeline: Pipeline) -> Report:
    """The report that is right if the further looks find the process at the same place.

    The dump writer takes one look, so the field that says this is added to its first record here.
    """
    return pipeline.report(Dumps.of_text(text.replace(" ;", f" lasted-ms={_LASTING_MS} ;", 1))[0])


def _is_doubtful(report: Report) -> bool:
    return report.diagnosis is not None and report.diagnosis.certainty == "unknown"


def _place(report: Report) -> object:
    thread = report.threads[0]
    lines = [(frame.file, frame.line) for frame in thread.frames if frame.language == "python"]
    return report.signature, thread.id, lines


def _is_still_there(pid: int, first: Report, pipeline: Pipeline) -> bool:
    with suppress(CrashscopeError):
        report = _as_if_lasting(dump_process(pid), pipeline)
        return _is_doubtful(report) and _place(report) == _place(first)
    return False
