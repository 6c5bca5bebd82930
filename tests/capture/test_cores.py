"""A core file gives the report that the handler would have, and a dump that is safe to post."""

import json
import os
import random
import re
import shutil
import struct
import sys
from pathlib import Path

import pytest

import crashscope
from crashscope.dump.reader import Dumps
from crashscope.errors import CrashscopeError
from crashscope.outside.core import dump_core
from crashscope.symbols.elf.headers import ElfHeaders
from tests.capture.watching import preloaded, watch
from tests.reports import crashed_frames, python_functions, report_of
from tests.running import blocked, leave_core, states
from tests.support import CRASHSCOPE, build, run, tool, write

CASES = Path(__file__).with_name("cases")
SECRET = "hunter2-Zq81"
LIBRARY = """
    struct account { long id, balance; };
    void credit(struct account *account) { account->balance += 1; }
"""
SCRIPT = """
    import ctypes, os
    def pay():
        token = os.environ["TOKEN"] * 100
        ctypes.CDLL("./account.so").credit(None)
    pay()
"""


def essence(report):
    places = [(frame.function, frame.line) for frame in crashed_frames(report)]
    summary = re.sub(r"0x\w+|#\d+", "", report.diagnosis.summary)
    # Where in its function a stack runs out is chance.
    skipped = report.diagnosis.cause == "stack-overflow"
    return places[skipped:], report.diagnosis.cause, summary, report.signature


def build_library(folder, *flags, text=LIBRARY):
    source = write(folder / "account.c", text)
    return build(source, "-shared", "-fPIC", *flags, output=folder / "account.so")


def python_core(folder, *options, **variables):
    command = [sys.executable, *options, write(folder / "pay.py", SCRIPT)]
    return leave_core(command, folder, env={"TOKEN": SECRET, **variables})


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    build_library(folder)
    return python_core(folder)


@pytest.fixture(scope="module")
def small_core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return leave_core([build(CASES / "null_write.c", "-O2", output=folder / "program")], folder)


@pytest.mark.parametrize(
    "name",
    [
        "assertion.c",
        "breakpoint.c",
        "call_null.c",
        "divide_by_zero.c",
        "no_build_id.c",
        "own_handler_aborts.c",
        "own_handler_overflows.c",
        "own_handler_reraises.c",
        "stack_overflow_thread.c",
        "truncated_mapping.c",
        "uncaught_exception.cpp",
        "vdso.c",
    ],
)
def test_a_core_says_what_the_handler_says(name, tmp_path):
    flags = re.search(r"^// build: (.*)", (CASES / name).read_text(), re.M)[1].split()
    program = build(CASES / name, *flags, output=tmp_path / "program")
    from_core = crashscope.symbolize(leave_core([program], tmp_path))
    assert essence(from_core) == essence(watch(tmp_path, [program]).report)


@pytest.mark.parametrize("name", ["call_unloaded.c", "malloc_lock_abort.c", "threads_idle.c"])
def test_a_core_has_the_records_of_the_library_in_it(name, tmp_path):
    program = build(CASES / name, "-O2", "-pthread", output=tmp_path / "program")
    from_core = crashscope.symbolize(leave_core([program], tmp_path, preloaded(tmp_path)))
    from_handler = crashscope.symbolize(tmp_path / "core.txt")
    assert essence(from_core) == essence(from_handler)
    assert from_core.allocations == from_handler.allocations
    assert {t.id: t.frames for t in from_core.threads} == {
        t.id: t.frames for t in from_handler.threads
    }


def test_a_signal_that_the_handler_does_not_take(tmp_path):
    text = """
        #include <sys/resource.h>
        #include <fcntl.h>
        #include <unistd.h>
        int main(void) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 28, 1 << 28});
            return pwrite(open("file", O_CREAT | O_WRONLY, 0600), "x", 1, 1 << 29);
        }
    """
    program = build(write(tmp_path / "program.c", text))
    report = crashscope.symbolize(leave_core([program], tmp_path))
    assert report.diagnosis.summary == "a file has reached the limit on its size"


def test_the_dump_of_a_core_holds_none_of_its_data(core, tmp_path):
    assert SECRET.encode() in core.read_bytes()
    done = run([*CRASHSCOPE, "dump", core, "--format", "json"], cwd=tmp_path)
    report = crashscope.symbolize(tmp_path / "core.txt")
    assert "hunter2" not in report.dump.text
    assert report.signature == json.loads(done.stdout)["signature"]
    assert "account->balance" in report.diagnosis.summary
    assert python_functions(crashed_frames(report)) == ["pay", "<module>"]


def test_the_fault_is_found_beneath_faulthandler(core, tmp_path):
    build_library(tmp_path)
    raised_again = crashscope.symbolize(python_core(tmp_path, "-X", "faulthandler"))
    assert essence(raised_again) == essence(crashscope.symbolize(core))


@pytest.mark.parametrize("packer", ["zstd", "xz", "lz4", "gzip"])
def test_compressed_cores(packer, small_core, tmp_path):
    packed = tmp_path / "core.packed"
    packed.write_bytes(run([tool(packer), "-1c", small_core], text=False, errors=None).stdout)
    shutil.copystat(small_core, packed)
    assert crashscope.symbolize(packed).dump.text == dump_core(small_core)


def test_a_core_through_a_pipe(small_core):
    options = {"input": small_core.read_bytes(), "text": False, "errors": None}
    assert b"NULL pointer" in run([*CRASHSCOPE, "symbolize", "-"], **options).stdout


def test_gcore_of_a_living_process_is_no_crash(tmp_path):
    text = '#include <unistd.h>\nint main(void) { write(1, "!", 1); pause(); return 1; }'
    with_own_thread = preloaded(tmp_path) | {"CRASHSCOPE_HANG_MS": "999000"}
    with blocked([build(write(tmp_path / "waits.c", text))], tmp_path, with_own_thread) as process:
        assert len(states(process.pid)) == 2
        run([tool("gcore"), process.pid], cwd=tmp_path)
    report = crashscope.symbolize(tmp_path / f"core.{process.pid}")
    assert report.diagnosis is None
    assert [thread.syscall for thread in report.threads] == ["pause"]
    assert ("main", "tables") in [(f.function, f.found_by) for f in report.threads[0].frames]


def test_a_cut_core_gives_what_it_has(small_core, tmp_path):
    cut = tmp_path / "core"
    cut.write_bytes(small_core.read_bytes()[: small_core.stat().st_size // 3])
    report = crashscope.symbolize(cut)
    assert crashed_frames(report)[0].function == "store"
    assert report.diagnosis.cause == "null-dereference"
    assert "The core file is cut" in report.notes[0]
    for size, complaint in ((0, "is empty"), (30, "header is cut"), (100, "lists no threads")):
        os.truncate(cut, size) if size else cut.write_bytes(b"")
        with pytest.raises(CrashscopeError, match=complaint):
            dump_core(cut)
        cut.write_bytes(small_core.read_bytes())


@pytest.mark.parametrize("linker_flag", ["--build-id", "--build-id=none"])
def test_a_rebuilt_or_missing_binary_is_not_trusted(linker_flag, tmp_path):
    flags = ["-O2", f"-Wl,{linker_flag}"]
    source = shutil.copy(CASES / "null_write.c", tmp_path)
    program = build(Path(source), *flags, output=tmp_path / "program")
    core = leave_core([program], tmp_path)
    (tmp_path / "kept").mkdir()
    program.rename(tmp_path / "kept/program")
    assert "Not on this machine: program." in report_of(dump_core(core)).notes[0]

    build(Path(source), *flags, "-O0", output=program)
    os.utime(program, (0, core.stat().st_mtime + 1))
    report = crashscope.symbolize(core)
    assert "Rebuilt or replaced since the core was written: program." in report.notes[0]
    assert crashed_frames(report)[0].function is None

    report = crashscope.symbolize(core, symbols=[tmp_path / "kept"])
    assert crashed_frames(report)[0].function == "store"


def test_the_core_of_another_cpu_gives_its_signal(tmp_path):
    program = build(CASES / "null_write.c", "-m32", output=tmp_path / "program")
    report = crashscope.symbolize(leave_core([program], tmp_path))
    assert (report.dump.process.arch, report.dump.signal.name) == ("i386", "SIGSEGV")
    assert any("another CPU (i386)" in note for note in report.notes)


def test_a_core_cannot_make_us_read_other_files(core, tmp_path):
    private = write(core.with_name("id_rsa"), "private\n" * 9)
    os.utime(private, (0, 0))
    write(core.with_name("password.x"), "private\n" * 9000)
    forged = tmp_path / "core"
    content = core.read_bytes().replace(b"/pay.py", b"/id_rsa")
    forged.write_bytes(content.replace(b"/account.so", b"/password.x"))
    text = dump_core(forged)
    assert re.search(r"/id_rsa ;", text), "it has neither a size nor a checksum"
    assert " instruction " not in text or "bytes=" not in text


def test_damaged_cores_give_a_dump_or_an_error(tmp_path, monkeypatch):
    """Damage goes where the readers look: to the headers, the notes, and each page that is read."""
    build_library(tmp_path)
    core = python_core(tmp_path, **preloaded(tmp_path))
    reads, read = [], ElfHeaders.read
    with monkeypatch.context() as patch:
        patch.setattr(ElfHeaders, "read", lambda *given: reads.append(given) or read(*given))
        dump_core(core)
    places = [place for file, *place in reads if file.file_size == core.stat().st_size and place[1]]
    content, dumps = core.read_bytes(), 0
    with core.open("r+b", buffering=0) as file:
        for seed in range(int(os.environ.get("CRASHSCOPE_FUZZ_ROUNDS", 100))):
            chance = random.Random(seed)
            spots = chance.choices(places, k=chance.choice([3, 30, 300, 3000]))
            offsets = [start + (chance.randrange(size) & -4) for start, size in spots]
            for offset in offsets:
                copied = content[(at := chance.randrange(len(content) - 8) & -8) : at + 8]
                edge = struct.pack("<q", chance.choice([0, -1, 1, 2**31, 2**63 - 1]))
                os.pwrite(file.fileno(), chance.choice([copied, edge, chance.randbytes(2)]), offset)
            try:
                text = dump_core(core)
            except CrashscopeError:
                pass
            else:
                dumps += Dumps.of_text(text)[0].complete
                assert "hunter2" not in text
            for offset in offsets:
                os.pwrite(file.fileno(), content[offset : offset + 8], offset)
    assert dumps > 40
