"""A suppression for each leak, to be kept in a file for `--suppressions`.

Most are in valgrind's form. LeakSanitizer's matches any frame, so one for a leak in `main` would
hide all others.
"""

from collections.abc import Iterable, Iterator

from crashscope.analysis.heap.sites import Sites
from crashscope.analysis.model import Finding, Frame, Report
from crashscope.analysis.names import bare_name
from crashscope.dump.heap import MISUSE_KINDS
from crashscope.report.captions import bugs
from crashscope.report.plain import printable


def _step(frame: Frame) -> str:
    if frame.function:
        return f"fun:{bare_name(frame.function)}"
    return f"obj:*/{frame.module}" if frame.module else "obj:*"


def _lines(finding: Finding, site: Frame) -> Iterator[str]:
    if site.language == "python":
        is_function = not (site.function or "<").startswith("<")
        yield f"# {finding.kind}: {finding.summary}"
        yield f"leak:^{site.function if is_function else site.file}$"
        return
    frames = finding.allocated[: finding.allocated.index(site) + 1]
    steps = [_step(frame) for frame in frames if frame.language == "native"]
    body = [f"{finding.kind}: {finding.summary}", "Memcheck:Leak", "fun:*", *steps]
    yield from ("{", *(f"   {line}" for line in body), "}")


def render_all(reports: Iterable[Report]) -> str:
    entries = []
    for report in reports:
        sites = Sites(report.dump)
        for finding in bugs(report.findings):
            if finding.allocated and finding.kind not in MISUSE_KINDS:
                lines = _lines(finding, sites.site(finding.allocated))
                entries.append("".join(f"{printable(line)}\n" for line in lines))
    return "\n".join(entries)
