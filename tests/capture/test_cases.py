"""Each program in cases/ says in comments how it dies and which lines its stack holds."""

import re
import signal
from pathlib import Path

import pytest

from tests.capture.watching import watch
from tests.reports import crashed_frames, in_order, lines_in
from tests.support import build

CASES = sorted(Path(__file__).with_name("cases").iterdir())


def marked(source, marker):
    lines = enumerate(source.read_text().splitlines(), 1)
    found = [(text.rsplit("// ")[-1], n) for n, text in lines if re.search(f"// {marker}$", text)]
    return [number for _, number in sorted(found)]


@pytest.mark.parametrize("source", CASES, ids=lambda path: path.stem)
def test_crash_leaves_its_stack_and_its_signal(source, tmp_path):
    header = dict(re.findall(r"^// (\w+): (.*)$", source.read_text(), re.M))
    program = build(source, *header["build"].split(), output=tmp_path / "program")

    outcome = watch(tmp_path, [program], timeout=20)

    number = signal.Signals[header["signal"]]
    assert outcome.status == (128 + number if source.stem == "forked_child" else -number)
    report = outcome.report
    assert len(report.dump.text) < 60_000
    assert report.dump.text.isascii()
    assert in_order(marked(source, r"frame \d"), lines_in(crashed_frames(report), source.name))
    others = [frame for thread in report.threads[1:] for frame in thread.frames]
    assert set(marked(source, "other thread")) <= set(lines_in(others, source.name))
