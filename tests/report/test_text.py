"""The text and JSON reports of real crashes."""

import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashscope.analysis.frame import Cycle
from crashscope.analysis.instruction import cpu_of
from crashscope.analysis.model import Allocation, Frame
from crashscope.dump.reader import read_dump
from crashscope.errors import CrashscopeError
from crashscope.pipeline import Pipeline
from crashscope.report import folding, text
from crashscope.report import json as json_report
from tests import support
from tests.analysis.crashing import Crasher

EXTENSION = """
struct account { long id; char owner[16]; long balance; };
struct account *volatile found;
__attribute__((noipa)) void credit(struct account *account, long amount) {
    account->balance += amount;
}
PyObject *run(PyObject *amount) {
    found = malloc(4242);
    credit(0, 5);
    return 0;
}
"""
APP = """
import ext, sys, threading, time
def idle():
    time.sleep(60)
def settle(depth):
    return settle(depth - 1) if depth else ext.run(5)
def is_asleep(thread):
    frame = sys._current_frames()[thread.ident]
    if (frame.f_code.co_name, frame.f_lineno) != ("idle", 3): return False
    with open(f"/proc/self/task/{thread.native_id}/stat") as status: return ") S " in status.read()
for _ in range(3):
    thread = threading.Thread(target=idle, daemon=True)
    thread.start()
    while not is_asleep(thread): time.sleep(0.005)
settle(200)
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    crash = Crasher(tmp_path_factory.mktemp("ledger"))
    crash.extension(EXTENSION)
    return crash.python(APP)


def edited(report, tmp_path, change):
    return Pipeline().report(
        read_dump(support.write(tmp_path / "core.txt", change(report.dump.text)))
    )


def test_first_screen_holds_the_answer(report):
    lines = text.render(report).splitlines()
    assert lines[:2] == [
        "SIGSEGV: write through a NULL pointer, `account->balance` (offset 0x18)",
        "  in credit (ext.c:6), called from settle (app.py:5)",
    ]
    screen = "\n".join(lines[:25])
    assert "Next: Find out why `account` is NULL" in screen
    assert re.search(r"> 6 +account->balance \+= amount;", screen)
    assert re.search(r"Py +settle +app.py:5", screen)


def test_folds_recursion_plumbing_and_other_threads(report):
    shown = text.render(report)
    assert re.search(r"repeats? \d+ more times", shown)
    assert "_PyEval_EvalFrameDefault" not in shown
    assert "3 other threads (`symbolize --all-threads` shows them)" in shown
    assert re.search(r"malloc +4,242 B +run \(ext.c:9\) +from app.py:5", shown)
    assert len(shown.splitlines()) < 50


def test_binding_code_is_folded_and_long_names_keep_the_columns(tmp_path):
    crash, long_name = Crasher(tmp_path), "settle_" * 10 + "accounts"
    crash.extension(f"""
        volatile int *balance, calls;
        __attribute__((noipa)) void {long_name}(void) {{ *balance = 1; }}
        __attribute__((noipa)) void __pyx_f_4bank_post(void) {{ {long_name}(); calls++; }}
        __attribute__((noipa)) void __Pyx_Call(void) {{ __pyx_f_4bank_post(); calls++; }}
        PyObject *run(PyObject *nothing) {{ __Pyx_Call(); return 0; }}
    """)
    shown = text.render(crash.python("import ext; ext.run(0)"))
    rows = re.findall(r"^  C   .*ext\.c", shown, re.M)
    assert len({len(row) for row in rows}) == 1
    assert [row.split()[1][-9:] for row in rows[:3]] == ["_accounts", "bank.post", "run"]
    assert "1 frame of binding code" in shown


def test_binding_code_is_not_blamed_for_its_caller(tmp_path):
    report = Crasher(tmp_path).cpp("""
        namespace pybind11 { KEEP int cast(int *object) { return *object; } }
        KEEP int convert() { return pybind11::cast(nullptr) + 1; }
        int main() { return convert() + 1; }
    """)
    assert text.render(report).splitlines()[1] == "  in convert (program.cpp:2)"


def test_start_up_code_of_a_stripped_program_is_left_out(tmp_path):
    report = Crasher(tmp_path).c("int main(void) { return *(volatile int *)0; }", "-s")
    assert len(re.findall(r"^  C  ", text.render(report), re.M)) == 1
    assert "frame in program" not in text.render(report)


def test_a_recursion_reads_the_same_wherever_its_cycle_ends(tmp_path):
    (thread,) = Crasher(tmp_path).cpp("int main() { *(volatile int *)0 = 1; }", "-O0").threads
    own = thread.frames[0]._replace(found_by="cfi")
    loop = own._replace(function="_PyEval_Vector", owner="interpreter")
    cycle = Cycle(length=2, times=3)
    ends = (loop, own._replace(cycle=cycle), loop), (own, loop._replace(cycle=cycle), loop)
    threads = [thread._replace(frames=(own, *frames)) for frames in ends]
    assert len(folding.group_threads(threads)) == 1
    for each in threads:
        *_, frame, recursion, hidden = folding.fold(each.frames)
        assert (frame.function, recursion.kind, hidden.kind) == ("main", "recursion", "hidden")


def test_counts_the_rows_that_repeat(tmp_path):
    code = """
        #include <memory>
        struct Node { std::unique_ptr<Node> next; };
        int main() { Node *ring = new Node; ring->next.reset(ring); delete ring; }
    """
    assert "the last 3 frames repeat" in text.render(Crasher(tmp_path).cpp(code, "-O0"))


def test_options_show_more(report):
    assert re.search(r"3 threads \(.*\n(.*\n)*  Py +idle", text.render(report, all_threads=True))
    verbose = text.render(report, verbose=True)
    for words in ("_PyEval_EvalFrameDefault", "by tables", "rdi 0x0", "malloc 4,242 B at 0x"):
        assert words in verbose


def test_colour_changes_nothing_else(report):
    coloured = text.render(report, colour=True)
    assert coloured != text.render(report) == re.sub(r"\x1b\[\d+m", "", coloured)


def test_json(report):
    document = json.loads(json_report.render(report))
    assert (document["complete"], document["signature"]) == (True, report.signature)
    assert document["diagnosis"]["cause"] == "null-dereference"
    assert document["signal"]["address"] == "0x18"
    crashed, *others = document["threads"]
    assert crashed["crashed"]
    assert [thread["crashed"] for thread in others] == [False] * 3
    first = crashed["frames"][0]
    assert (first["language"], first["function"], first["line"]) == ("native", "credit", 6)
    assert any(frame["function"] == "_PyEval_EvalFrameDefault" for frame in crashed["frames"])
    assert any(frame["cycle"] for frame in crashed["frames"])
    assert (document["allocations"][0]["size"], document["findings"]) == (4242, [])


def test_the_documented_schema_is_whole(report):
    page = (support.ROOT / "docs/json.md").read_text()
    document = json.loads(json_report.render(report))
    thread = document["threads"][0]
    parts = [document, document["diagnosis"], document["blame"], thread, thread["frames"][0]]
    assert [key for part in parts for key in part if f"`{key}`" not in page] == []


def test_a_strangers_text_stays_text(report, tmp_path):
    hostile = "%1B%5B2J%0Aforged%E2%80%AE%C2%9B%FF"
    fields = r"\b(name|path|program|distribution|version)=(?=[^\d])"
    odd = edited(report, tmp_path, lambda dump: re.sub(fields, rf"\g<0>{hostile}", dump))
    for shown in (text.render(odd), text.render(odd, verbose=True, all_threads=True)):
        assert r"\x1b[2J\nforged\u202e\x9b" in shown
        assert all(line.isprintable() for line in shown.split("\n"))
    assert json_report.render(odd).isascii()


def test_every_first_part_of_a_dump_gives_a_report(report, tmp_path):
    lines, pipeline = report.dump.text.splitlines(keepends=True), Pipeline()
    for length in range(1, len(lines)):
        cut = pipeline.report(
            read_dump(support.write(tmp_path / "cut.txt", "".join(lines[:length])))
        )
        assert "The dump was cut short" in text.render(cut)
        assert cut.diagnosis.cause in ("null-dereference", "unknown")


VALUES = ["0", "1", "128", "-6", "0x10", "0xffffffffffffffff", "text", "", "SIGABRT", "SIGFPE"]
VALUES += ["SIGILL", "SIGBUS", "hang", "heap", "execute", "free", "realloc", "c3", "ff10", "f7f9"]


def test_any_values_give_a_report(report, tmp_path):
    pieces, pipeline = re.split(r"(?<==)(\S*)", report.dump.text), Pipeline()
    # Most of what the rules read stands in the first records.
    places = st.integers(0, 60) | st.integers(0, len(pieces) // 2 - 1)

    @settings(max_examples=100)
    @given(st.dictionaries(places, st.sampled_from(VALUES), min_size=1, max_size=12))
    def check(changes):
        changed = [changes.get(n // 2, p) if n % 2 else p for n, p in enumerate(pieces)]
        try:
            dump = read_dump(support.write(tmp_path / "odd.txt", "".join(changed)))
        except CrashscopeError:
            return
        odd = pipeline.report(dump)
        assert odd.signature in text.render(odd, verbose=True)
        assert pipeline.signature(dump).signature == odd.signature

    check()


def test_a_second_report_imports_no_heavy_library(report, tmp_path):
    dump = support.write(tmp_path / "core.txt", report.dump.text)
    command = [sys.executable, "-X", "importtime", "-m", "crashscope", "symbolize", dump]
    shown = support.run(command)
    assert "account->balance" in shown.stdout
    assert not re.search(r"\b(capstone|elftools|rich)\b", shown.stderr)


def test_a_nameless_frame_is_placed_by_the_nearest_name(tmp_path):
    code = """
        static KEEP int inner(volatile int *count) { return *count; }
        KEEP int outer(int *count) { return inner(count) + 1; }
        int main(void) { return outer(0) + 1; }
    """
    report = Crasher(tmp_path).c(code, "-s", "-rdynamic")
    assert re.fullmatch(
        r"  in program\+0x\w+, called from outer \(program\)", text.render(report).splitlines()[1]
    )


@pytest.mark.parametrize(("owner", "is_listed"), [("program", True), ("interpreter", False)])
def test_a_freed_block_in_a_register_is_listed_if_the_program_freed_it(report, owner, is_listed):
    freer = Frame("native", "drop", None, None, "libother.so", owner=owner)
    freed = Allocation(
        "free", report.dump.registers[cpu_of(report.dump.process).sp], 32, 0, (freer,)
    )
    assert ("drop (libother.so)" in text.render(report._replace(allocations=(freed,)))) == is_listed
