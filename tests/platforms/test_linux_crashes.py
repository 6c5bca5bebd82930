"""The hard crashes of the capture tests, and a few with other causes, on each Linux port."""

import re
import signal
from pathlib import Path

import pytest

from tests.capture.test_cases import CASES, marked
from tests.platforms.targets import TARGETS, name_of
from tests.reports import crashed_frames, in_order, lines_in

OWN = Path(__file__).with_name("cases")
SOURCES = [*CASES, *sorted(OWN.glob("*.c*"))]

CAUSES = {
    "abort": "abort_cold",
    "assertion": "assertion",
    "bad-call": "call_null call_data",
    "divide-by-zero": "divide_by_zero",
    "heap-corruption": "malloc_lock_abort",
    "illegal-instruction": "illegal_instruction breakpoint",
    "null-dereference": "atexit_handler forked_child inlined jit_frame libc_strlen loader_lock_own"
    " no_descriptors no_unwind_tables null_write qsort_callback signals_blocked templates_lambdas"
    " threads_idle threads_two",
    "sent-signal": "sent_signal",
    "stack-overflow": "stack_overflow_main stack_overflow_thread huge_frame irregular_recursion",
    "stack-smash": "stack_protector return_address_smashed",
    "truncated-mapping": "truncated_mapping",
    "uncaught-exception": "uncaught_exception",
    "unloaded-module": "call_unloaded",
    "wild-pointer": "non_canonical",
}
CAUSE_OF = {case: cause for cause, cases in CAUSES.items() for case in cases.split()}


# The programs that do not crash everywhere, or not in that way.
NOT_ON = {
    "aarch64": {"divide_by_zero"},  # the result is 0
    "musl": {
        "call_unloaded",  # dlclose() does nothing
        "foreign_stack",  # there is no makecontext()
        "malloc_lock_abort",  # it damages a structure of glibc's
    },
    "i386-musl": {"stack_protector"},  # Debian's musl lacks a function that it needs
    "qemu": {
        "error_pipe_full",  # qemu waits to print its own message
        "no_memory",  # it ignores limits on the address space
        "own_handler_aborts",  # it does not say how large a signal stack must be
        "own_handler_reraises",
        "own_handler_resets",
        "own_handler_overflows",  # it delivers no signal on an exhausted signal stack
        "waits_for_signals",  # it does not show where a blocked thread is
    },
}
# musl stops with a faulting instruction where glibc calls abort().
FAULT_IN_MUSL = {"double_free", "invalid_free", "stack_protector"}
DAMAGED_STACK = {
    "foreign_stack",
    "own_handler_overflows",
    "return_address_smashed",
    "stack_pointer_lost",
    "stack_protector",
}
# gcc gives the only instruction the line of the closing brace; or the CPU has left the function.
NO_INNERMOST_LINE = {
    "aarch64": {"non_canonical", "use_after_free", "return_address_smashed"},
    "i386": {"return_address_smashed"},
}


def applies(target, source):
    traits = [target.name, target.cpu, target.musl and "musl", target.emulated_cpu and "qemu"]
    if any(source.stem in NOT_ON.get(trait, ()) for trait in traits):
        return False
    return target.compiles(source)


@pytest.mark.parametrize(
    ("target", "source"),
    [(target, source) for target in TARGETS for source in SOURCES if applies(target, source)],
    ids=name_of,
)
def test_crash_leaves_its_stack_its_signal_and_its_cause(target, source, tmp_path):
    outcome = target.watch(tmp_path, [built(target, source, tmp_path)], timeout=20)
    assert_as_described(target, source, outcome)


def variant_of(source, target):
    return next((OWN / target.cpu).glob(source.name), source)


def header_of(source):
    return dict(re.findall(r"^// (\w+): (.*)$", source.read_text(), re.M))


def built(target, source, folder):
    flags = header_of(source)["build"].split()
    return target.build(variant_of(source, target), *flags, output=folder / "program")


def assert_as_described(target, source, outcome):
    header, source = header_of(source), variant_of(source, target)
    number = signal.Signals[header["signal"]]
    if target.musl and source.stem in FAULT_IN_MUSL:
        number = signal.SIGSEGV
    assert outcome.status == (128 + number if source.stem == "forked_child" else -number)
    report = outcome.report
    assert report.dump.process.arch == target.cpu
    assert len(report.dump.text) < 60_000
    frames = crashed_frames(report)
    lines = marked(source, r"frame \d")[source.stem in NO_INNERMOST_LINE.get(target.cpu, ()) :]
    assert in_order(lines, lines_in(frames, source.name))
    others = [frame for thread in report.threads[1:] for frame in thread.frames]
    assert set(marked(source, "other thread")) <= set(lines_in(others, source.name))
    if source.stem not in DAMAGED_STACK:
        assert "scan" not in [frame.found_by for frame in frames]
        assert report.threads[0].end == "root"
    if cause := header.get("cause", CAUSE_OF.get(source.stem)):
        assert report.diagnosis.cause == cause
