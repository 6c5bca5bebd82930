"""The HTML report, as Chromium shows it."""

import contextlib

import pytest

from crashscope.analysis.heap_model import Peak
from crashscope.analysis.model import Finding, Frame, Heap, HeapSite, HeapStack
from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from crashscope.report import charts, html, markdown
from crashscope.report.breakdown import Part, path_of
from tests.dump.samples import read
from tests.sharing.test_sentry import as_sentry_stores
from tests.sharing.test_strangers import HOSTILE
from tests.support import build, crashscope, package, tool, write


@pytest.fixture(scope="module")
def browser():
    options = {
        "executable_path": tool("chromium"),
        "args": ["--host-resolver-rules=MAP * ^NOTFOUND"],
    }
    with package("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(timeout=0, **options)  # pytest's own limit applies


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails if it asks for another file, opens a dialog or logs an error."""
    events = []
    with contextlib.closing(browser.new_page(offline=True)) as page:
        page.set_default_timeout(240_000)

        def open_report(report):
            file = tmp_path / "report.html"
            file.write_text(html.render(report), encoding="utf-8")
            for event in ("console", "pageerror", "dialog"):
                page.on(event, events.append)
            page.on("request", lambda sent: sent.url == file.as_uri() or events.append(sent))
            page.goto(file.as_uri())
            return page

        yield open_report
    assert events == []


def test_crash(crash, report, show):
    page = show(report)
    assert page.inner_text("h1").startswith("SIGSEGV")
    assert f"ledger.c:{crash.fault_line}" in page.inner_text("#threads .frame")
    assert "account->balance += amount" in page.inner_text("#threads .here")
    assert "parked.set()" not in page.inner_text("#threads")
    page.click("#threads > details:last-of-type > summary")
    assert "parked.set()" in page.inner_text("#threads")
    assert "4,242 B" in page.inner_text("#allocations .allocation")
    assert read(html.render(report)) == [report.dump]


def test_light_and_dark(report, show):
    page = show(report)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.click("#theme")
    assert not is_dark()


def test_hostile_text_is_inert_and_fits_a_phone(show):
    page = show(Pipeline().report(read(HOSTILE)[0]))
    page.set_viewport_size({"width": 400, "height": 800})
    assert "<img src=x onerror=alert(1)>" in page.inner_text("#threads")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def frames(*names):
    return tuple(Frame("python", name, "app.py", 1, None) for name in names)


STACKS = [
    (frames("load", "main"), 600),
    (frames("parse", "work", "main"), 300),
    (frames("work", "main"), 100),
]


def test_flame_graph_adds_up():
    parts = [Part(path_of(stack), amount) for stack, amount in STACKS]
    boxes = [(box.description[:5].strip(), *box[:3]) for box in charts.flame_graph(parts)]
    assert boxes == [
        ("all", 0, 0, 100),
        ("main", 1, 0, 100),
        ("load", 2, 0, 60),
        ("work", 2, 60, 40),
        ("parse", 3, 60, 30),
    ]


def test_heap_charts_and_zoom(report, show):
    sites = (
        HeapSite(frames("load")[0], 600, 1, 0.06, False, (600, 600, 600)),
        HeapSite(frames("parse")[0], 300, 3, 0.03, True, (0, 150, 300)),
    )
    stacks = tuple(HeapStack(stack, amount, 1, stack[0]) for stack, amount in STACKS)
    heap = Heap(1000, 5, 10_000, (0, 500, 1000), sites, stacks)._replace(
        resident_history=(1024, 1024, 1536),
        limit_bytes=2048,
        peak=Peak(1600, 250, (), (HeapStack(frames("spike"), 1200, 1),)),
    )
    leak = Finding("leak", 300, 3, "300 B lost", allocated=STACKS[1][0])
    page = show(report._replace(heap=heap, findings=(leak,)))

    legend = page.locator("#timeline figcaption span").all_inner_texts()
    assert [name.split()[0] for name in legend] == ["parse", "load", "outside", "resident", "the"]
    upper_edge = page.get_attribute("#timeline .series2", "points").split()[:3]
    assert upper_edge == ["0.00,70.70", "50.00,63.38", "100.00,56.05"]
    assert page.get_attribute("#timeline .limit", "style") == "top:0.0%"
    assert page.locator("#peak button").all_inner_texts()[2] == "other lines 400 B"
    assert page.locator("#leaked button").count() == 4

    def share(name):
        box, graph = page.locator("#live button", has_text=name), page.locator("#live .flame")
        return round(box.bounding_box()["width"] / graph.bounding_box()["width"], 2)

    assert (share("load"), share("parse")) == (0.6, 0.3)
    page.click("#live button:has-text('work')")
    assert (share("load"), share("parse"), share("main")) == (0, 0.75, 1)


def test_real_heap_dump_in_every_format(show, tmp_path):
    program = """
        #include <stdlib.h>
        void *volatile kept;
        void keep(void) { kept = calloc(1, 3 << 20); }
        void lose(void) { calloc(1, 1 << 20); }
        int main(void) { keep(); lose(); }
    """
    crashscope(
        "run", "--heap", "track", "--", build(write(tmp_path / "a.c", program)), cwd=tmp_path
    )
    report = Pipeline().report(read_dump(tmp_path / "core.txt"))
    page = show(report)
    assert "keep (a.c:3) 3 MiB" in page.locator("#live button").all_inner_texts()
    assert "lose (a.c:4) 1 MiB" in page.locator("#leaked button").all_inner_texts()
    top_row = page.locator("#live button[style^='--depth:1;']").all()
    covered = sum(box.bounding_box()["width"] + 1 for box in top_row)
    assert covered == pytest.approx(page.locator("#live .flame").bounding_box()["width"], rel=0.01)
    assert "keep" not in page.inner_text("#leaked")
    assert "lose (a.c:4)" in markdown.render(report)
    assert "calloc(1" not in markdown.render(report)
    assert as_sentry_stores(report)["exception"]["values"][0]["type"] == "leak"

    suppressions = write(tmp_path / "known.supp", "leak:lose")
    quiet = crashscope("symbolize", ".", "--suppressions", suppressions, cwd=tmp_path)
    assert (quiet.returncode, "leak:" in quiet.stdout) == (0, False)
