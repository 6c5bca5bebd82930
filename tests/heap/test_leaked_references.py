"""Objects that only a leaked reference keeps are a leak at exit, and garbage is not."""

import sys

import pytest

from tests.heap.watching import PROGRAMS, watch
from tests.reports import passes_through
from tests.support import PYTHON_VERSIONS, build, marked_line, python, run, write

SCRIPT = """
    import gc, leaky
    gc.disable()
    class Order:
        pass
    def submit(number):
        order = Order()  # passed
        order.itself, order.lines = order, [str(number) * 9]
        leaky.keep(order)
    def forget(number):
        cycle = Order()
        cycle.itself, cycle.payload, cycle.rest = cycle, bytes(900), (x for x in [cycle])
    for number in range(1000, 1300):
        submit(number)
        forget(number)
        leaky.pair(number)
    leaky.keep({"once": Order()})
"""


def build_extension(interpreter, folder):
    headers = run([interpreter, "-c", "import sysconfig; print(sysconfig.get_path('include'))"])
    flags = "-shared", "-fPIC", f"-I{headers.stdout.strip()}"
    build(PROGRAMS / "leaky.c", *flags, output=folder / "leaky.so")


@pytest.mark.parametrize("version", [each for each in PYTHON_VERSIONS if not each.endswith("t")])
def test_leaked_containers_are_found_among_garbage(version, tmp_path):
    build_extension(python(version), tmp_path)
    script = write(tmp_path / "orders.py", SCRIPT)
    report = watch(tmp_path, "track", python(version), script).report
    leaks = [finding for finding in report.findings if not finding.is_consequence]
    (made,) = [f for f in leaks if passes_through(f.allocated, PROGRAMS / "leaky.c", "made")]
    (passed,) = [f for f in leaks if passes_through(f.allocated, script, "passed")]
    assert [finding.kind for finding in leaks] == ["leak", "leak"]
    assert 280 <= made.blocks <= 300
    assert 280 <= passed.blocks <= 300
    assert "most likely in leaky, which made them" in made.summary
    assert "perhaps in leaky" in passed.summary


def test_containers_that_an_import_first_used_are_judged_by_their_contents(tmp_path):
    """The failed import refills CPython's free lists, from which the leaked lists then come."""
    build_extension(sys.executable, tmp_path)
    source = """
        import contextlib, leaky
        for number in range(1000, 1400):
            with contextlib.suppress(ImportError):
                import absent
            leaky.count({"body": str(number) * 2000})  # contents
    """
    script = write(tmp_path / "rows.py", source)
    first = watch(tmp_path, "track", sys.executable, script).report.findings[0]
    assert (first.kind, first.is_of_objects) == ("leak", True)
    assert first.bytes_at_stake > 350 * 8000
    assert f"rows.py:{marked_line(script, 'contents')}" in first.summary
    assert "in leaky" in first.summary


def test_leaked_objects_that_garbage_holds_still_show_that_their_site_leaks(tmp_path):
    """A site counts from eight leaked objects, and here garbage leads to all but six."""
    build_extension(sys.executable, tmp_path)
    source = """
        import gc, leaky
        gc.disable()
        class Order:
            pass
        def submit(number):
            order = Order()  # passed
            order.lines = bytes(90000)
            leaky.keep(order)
            if number >= 6:
                cycle = [order]
                cycle.append(cycle)
        for number in range(30):
            submit(number)
    """
    script = write(tmp_path / "orders.py", source)
    report = watch(tmp_path, "track", sys.executable, script).report
    found = report.findings + report.one_time_losses
    assert any(passes_through(finding.allocated, script, "passed") for finding in found)
