"""Makes reports from dumps, and answers the questions that tests ask of a report."""

from pathlib import Path

import crashscope
from crashscope.dump.reader import Dumps
from crashscope.pipeline import Pipeline
from tests.support import marked_line


def report_of(text):
    return Pipeline().report(Dumps.of_text(text)[0])


def complete_report(path, **options):
    report = crashscope.symbolize(path, **options)
    assert report.complete
    return report


def newest_report(folder, **options):
    return complete_report(crashscope.dumps(folder)[0], **options)


def said(report):
    """Every sentence of the diagnosis."""
    diagnosis = report.diagnosis
    return "\n".join([diagnosis.summary, *diagnosis.evidence, *diagnosis.advice])


def crashed_frames(report):
    (thread,) = [thread for thread in report.threads if thread.crashed]
    return thread.frames


def lines_in(frames, name):
    return [frame.line for frame in frames if Path(frame.file or "").name == name]


def passes_through(frames, source, marker):
    return marked_line(source, marker) in lines_in(frames, source.name)


def python_functions(frames):
    return [frame.function.split(".")[-1] for frame in frames if frame.language == "python"]


def in_order(wanted, seen):
    remaining = iter(seen)
    return all(item in remaining for item in wanted)
