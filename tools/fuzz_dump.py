"""Fuzzes the dump reader and everything behind it, guided by coverage.

Needs `pip install atheris`. Usage: python tools/fuzz_dump.py CORPUS -max_total_time=60, where
CORPUS is a folder with some real dumps; the fuzzer adds its own inputs to it.
"""

import contextlib
import io
import os
import sys

import atheris

from crashscope.dump.reader import read_dumps
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report import json, markdown, sentry, text


def try_input(data: bytes) -> None:
    with contextlib.suppress(CrashscopeError):
        for dump in read_dumps(io.BytesIO(data)):
            assert read_dumps(io.BytesIO(dump.text.encode())) == [dump]
            report = pipeline.report(dump)
            assert text.render(report, verbose=True).replace("\n", "").isprintable()
            assert len(markdown.render(report).encode()) <= markdown.GITHUB_LIMIT
            json.render(report)
            sentry.render(report)


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    pipeline = Pipeline()
    atheris.instrument_all()  # its import hook does not see into an editable install
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
