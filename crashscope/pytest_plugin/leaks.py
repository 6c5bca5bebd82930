"""The `no_leaks` marker."""

import os
import warnings
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

import pytest

from crashscope import leak_check

if TYPE_CHECKING:
    from crashscope.analysis.model import Finding


# Innermost, so that what other plugins do around a test is not laid to its charge.
@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    marker = item.get_closest_marker("no_leaks")
    if marker is None:
        return (yield)
    options = dict(marker.kwargs)
    allowed, suppressions = options.pop("allow_bytes", 0), options.pop("suppressions", None)
    is_path = isinstance(suppressions, str | os.PathLike | None)
    if marker.args or options or not isinstance(allowed, int | float) or not is_path:
        pytest.fail("no_leaks takes only allow_bytes=NUMBER and suppressions=FILE", pytrace=False)
    files = [item.config.rootpath / suppressions] if suppressions else []
    if not all(map(os.path.isfile, files)):
        pytest.fail(f"no_leaks: there is no file {files[0]}", pytrace=False)
    with leak_check(suppressions=files) as check:
        yield
    if findings := check.findings:
        _judge(findings, allowed)
    return None


def _judge(findings: "Sequence[Finding]", allowed_bytes: float) -> None:
    from crashscope.analysis.heap_model import LOST, WARNINGS
    from crashscope.pytest_plugin.reports import describe_findings

    if doubtful := [finding for finding in findings if finding.kind in WARNINGS]:
        warnings.warn(describe_findings(doubtful), pytest.PytestWarning, stacklevel=1)
    lost_bytes = sum(finding.bytes for finding in findings if finding.kind in LOST)
    excused = WARNINGS | LOST if allowed_bytes and lost_bytes <= allowed_bytes else WARNINGS
    if faults := [finding for finding in findings if finding.kind not in excused]:
        pytest.fail(describe_findings(faults), pytrace=False)
