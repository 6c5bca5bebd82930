"""What records mean, and what a damaged or hostile one costs."""

import pytest

from crashscope.dump import model
from crashscope.dump.model import Gap, NativeFrame, PythonFrame, Repeat
from crashscope.dump.parser import MAX_FRAMES
from crashscope.errors import CrashscopeError
from tests.dump.samples import FULL, RECORDS, dump_of, read

(WHOLE,) = read(FULL)


def test_records_of_the_fault():
    assert (WHOLE.kind, WHOLE.complete, WHOLE.text) == ("crash", True, FULL)
    assert WHOLE.signal == model.Signal("SIGSEGV", 11, 1, 0x18, "write")
    assert WHOLE.registers == {"rip": 0x7F31C2A01139, "rdi": 0, "rsi": "text", "rax": "data"}
    assert WHOLE.instruction == (0x7F31C2A01139, b"\x48\x01\x77\x18", b"\x90")
    assert WHOLE.mappings[0].path == "[stack]"
    assert WHOLE.abort_message == "naïve; 100%"
    assert WHOLE.exception == ("St13runtime_error", "no luck")
    assert [(a.operation, a.size, a.old_address) for a in WHOLE.allocations] == [
        ("realloc", 32, 0x4000),
        ("delete[]", None, None),
    ]


def test_records_of_the_environment():
    assert (WHOLE.process.time, WHOLE.process.folder) == (1700000000, "~/my app")
    assert WHOLE.annotations == {"version": "2.1"}
    assert WHOLE.python == model.Python("3.12.1")
    assert WHOLE.system["cpu-features"] == "sse2,avx,avx2"
    assert WHOLE.distributions[1] == ("typing_extensions", "4.9.0", "~/app")
    assert WHOLE.other_modules == ("libm.so.6", "odd,name.so")
    assert WHOLE.notes == ("one thread did not answer",)


def test_stack_in_parts():
    ledger, python = WHOLE.modules
    source = model.PythonFile("~/app/billing.py", 912, 0x5BE0CD19)
    assert WHOLE.threads[0].stack.end == "root"
    assert WHOLE.threads[0].stack.entries == (
        NativeFrame(0x7F31C2A01139, "context", ledger),
        NativeFrame(0x7F31C2A011D2, "tables", ledger),
        PythonFrame("settle", source, 31),
        NativeFrame(0x401000, "frame-pointer", python),
        Repeat(2, 40),
        Gap(7),
        PythonFrame("<module>", source, None),
        NativeFrame("text", "scan"),
    )


def test_alike_threads_are_listed_singly():
    assert [thread.id for thread in WHOLE.threads] == [4121, 4122, 4123, 4124]
    assert WHOLE.threads[3] == WHOLE.threads[1]._replace(id=4124)


def test_module_of_an_address():
    (dump,) = read(
        dump_of(
            "module path=old start=0x1000 end=0x9000 bias=0 unloaded=1",
            "module path=a start=0x2000 end=0x3000 bias=0",
            "module path=b start=0x3000 end=0x4000 bias=0",
            "frames stack=1 at=0 list=i:3000,t:3000,t:5000,t:a000",
        )
    )
    paths = [frame.module and frame.module.path for frame in dump.stacks[1].entries]
    assert paths == ["b", "a", "old", None]


def test_sent_signal_has_a_negative_code():
    (dump,) = read(dump_of("signal name=SIGABRT number=6 code=-6 sender=1 sender-name=init"))
    assert (dump.signal.code, dump.signal.address, dump.signal.sender_name) == (-6, None, "init")


def test_unknown_records_and_fields_are_kept_but_change_nothing():
    (dump,) = read(dump_of(*(f"{record} novel=1" for record in RECORDS[:2]), "weather sky=a%20b"))
    assert (dump.complete, dump.notes, dump.signal) == (True, (), WHOLE.signal)
    assert model.Record("weather", {"sky": "a b"}) in dump.records


@pytest.mark.parametrize(
    "record",
    [
        "signal name=SIGSEGV number=eleven code=1",
        f"signal name=SIGSEGV number={'9' * 5000} code=1",
        "thread id=-1",
        "thread id=7 crashed=yes",
        "threads like=99 ids=1,2",
        "module path=a%00b start=1 end=2 bias=0",
        "module path=a start=2 end=1 bias=0",
        "module path=a start=1 end=2 bias=0 build-id=../../etc/passwd",
        "module path=a start=1 end=2 bias=0 code-hash=../x",
        "instruction address=1 bytes=abc",
        "frames stack=9 at=0 list=t:xyz",
        "frames stack=9 at=0 list=t:1,r:0.5",
        "frames stack=9 at=99999999999 list=t:1",
        "allocation operation=free",
        "leak kind=direct bytes=many blocks=1",
        "misuse kind=novel count=1 bytes=1",
    ],
    ids=lambda record: record[:60],
)
def test_damaged_record_costs_only_itself(record):
    (dump,) = read(dump_of(record, *RECORDS))
    assert f"One `{record.split()[0]}` record" in dump.notes[1]
    assert dump._replace(text=FULL, records=WHOLE.records, notes=WHOLE.notes) == WHOLE


def test_lost_part_of_a_stack_is_a_gap():
    (dump,) = read(FULL.replace("cs4121 frames stack=1 at=0", "garbled"))
    entries = dump.threads[0].stack.entries
    assert (entries[0], entries[1].address, entries[2]) == (Gap(3), 0x401000, Gap(80))
    assert not dump.complete
    assert dump.notes[-1] == "The dump was written with 31 records, and has 30."


def test_lost_code_record_keeps_the_rest_of_the_stack():
    (dump,) = read(FULL.replace("cs4121 code id=1", "garbled"))
    assert dump.threads[0].stack.entries[2].function == "??"
    assert dump.threads[0].stack.entries[3:] == WHOLE.threads[0].stack.entries[3:]


def test_impossible_time_is_unknown():
    assert read(dump_of(f"process pid=1 time={2**63}"))[0].process.time is None


def test_small_dump_cannot_describe_a_vast_report():
    (dump,) = read(
        dump_of(
            f"frames stack=1 at=0 list={','.join(['t:1'] * 10_000)}",
            "thread id=1 stack=1",
            f"threads like=1 ids={','.join(map(str, range(2, 9000)))}",
            *["allocation operation=free address=1 thread=1 stack=1"] * 1000,
        )
    )
    assert sum(len(user.stack.entries) for user in dump.threads + dump.allocations) <= MAX_FRAMES
    assert "limit of frames" in dump.notes[0]
    assert len(dump.notes) < 8


def test_many_small_dumps_cannot_either():
    records = [
        f"frames stack=1 at=0 list={','.join(['t:1'] * 1000)}",
        "thread id=1 stack=1",
        f"threads like=1 ids={','.join(map(str, range(2, 400)))}",
    ]
    log = [dump_of(*records, pid=pid) for pid in range(50)]
    assert len(read(log[0])[0].threads) == 399
    assert {len(dump.threads) for dump in read("".join(log))} == {1}


def test_endless_list_is_refused():
    with pytest.raises(CrashscopeError, match="beyond the limit"):
        read(dump_of("other-modules list=" + "a," * 10_000_001))
