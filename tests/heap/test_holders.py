"""What holds the memory: the path from a root, as the program spells it."""

import json
import re
import signal
import sys

import pytest

import crashscope
from crashscope.analysis.heap.holder_paths import spell, trimmed
from crashscope.dump.holders import parse_path
from tests.heap.watching import PROGRAMS, watch
from tests.reports import passes_through
from tests.support import PYTHON_VERSIONS, build, marked_line, python, run, tool, write
from tests.support import crashscope as command

SECRET = "zebra_crossing"
PYTHON_HOLDERS = {
    "attribute": "holders.SESSIONS.by_user",
    "class": "holders.Sessions.shared",
    "slot": "holders.SLOTTED.entries",
    "deque": "holders.QUEUE",
    "key": "holders.SETTINGS[...].recent",
    "weak": "holders.DEEP.a.b.pictures",
    "chain": "holders.HEAD",
    "cache": "the lru_cache of holders.render",
    "closure": "seen, in the closure of holders.record",
    "default": "a default argument of holders.remember",
    "generator": "batch, a local of collect() in holders.BATCHES",
    "each": "request, a local of each waiting serve() in holders.CLIENTS",
    "exception": "attempt, a local of fail() in holders.FAILURE",
    # Their names were computed.
    "setattr": "holders.DYNAMIC",
    "field": "holders.ROW",
    "globals": "a global of holders",
    "type": "holders.TYPED",
}
WHILE_RUNNING = PYTHON_HOLDERS | {
    "logging": "logging.root.handlers[...].buffer",
    "local": "rows, a local of main()",
    "thread": "pending, a local of work()",
}
NATIVE_HOLDERS = {
    "deque": "pending_jobs",
    "member": "Registry::entries",
    "field": "server.jobs",
    "array": "buckets",
    "list": "shop::list",
    "static": "remember()::history",
    "local": "rows, a local of main()",
}


def holder_at(report, source, marker):
    (site,) = [site for site in report.heap.sites if passes_through([site.frame], source, marker)]
    return site.holder


def paths(report, source, markers):
    holders = {marker: holder_at(report, source, marker) for marker in markers}
    return {marker: holder and holder.path for marker, holder in holders.items()}


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_python_holders_while_running_and_at_exit(version, tmp_path):
    source = PROGRAMS / "holders.py"
    at_exit = watch(tmp_path, "track", python(version), source, SECRET).report
    running = crashscope.symbolize(tmp_path / "core.txt")
    assert paths(running, source, WHILE_RUNNING) == WHILE_RUNNING
    assert paths(at_exit, source, PYTHON_HOLDERS) == PYTHON_HOLDERS
    types = {
        marker: holder_at(at_exit, source, marker).types for marker in ("deque", "weak", "type")
    }
    assert types == {"deque": ("bytes",), "weak": ("Picture",), "type": ()}
    assert not any(SECRET in dump.read_text() for dump in crashscope.dumps(tmp_path))


def test_no_computed_part_of_a_modules_name_is_kept(tmp_path):
    source = write(
        tmp_path / "host.py",
        """
        import sys, types
        def load(name, **attributes):
            module = sys.modules[name] = types.ModuleType(name)
            vars(module).update(attributes)
            return module
        load(sys.argv[1]).rows = [bytes(9000) for _ in range(50)]  # whole
        load(sys.argv[1] + ".load").rows = [bytes(9000) for _ in range(50)]  # package
        load(sys.argv[1] + ".x", __file__="x.py").rows = [bytes(9000) for _ in range(50)]  # file
        """,
    )
    report = watch(tmp_path, "track", sys.executable, source, SECRET).report
    expected = {"whole": "rows, a global of a module", "package": "load.rows", "file": "x.rows"}
    assert paths(report, source, expected) == expected
    assert SECRET not in report.dump.text


def test_python_holders_under_the_debug_hooks(tmp_path):
    source = PROGRAMS / "holders.py"
    report = watch(tmp_path, "track", sys.executable, "-X", "dev", source, SECRET).report
    assert paths(report, source, PYTHON_HOLDERS) == PYTHON_HOLDERS


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), signal.SIGTERM)"])
def test_tracking_that_starts_late_finds_older_holders(ending, tmp_path):
    script = write(
        tmp_path / "late.py",
        f"""
        import os, signal, crashscope
        class Store:
            pass
        STORE = Store()
        STORE.rows = []
        crashscope.install(heap="track")
        for n in range(3000):
            STORE.rows.append({{"n": str(n) * 50}})  # rows
        {ending}
        """,
    )
    assert run([sys.executable, script], cwd=tmp_path).returncode in (0, -signal.SIGTERM)
    holder = holder_at(crashscope.symbolize(tmp_path / "core.txt"), script, "rows")
    assert (holder.path, holder.extent) == ("late.STORE.rows", "most")
    assert set(holder.types) == {"dict", "str"}


def test_memory_behind_a_pointer_that_python_keeps(tmp_path):
    source = """
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        ADDRESSES = [malloc(200_000) for _ in range(20)]  # addresses
        POINTERS = [ctypes.c_void_p(malloc(200_000)) for _ in range(20)]  # pointers
    """
    script = write(tmp_path / "app.py", source)
    expected = {"addresses": "app.ADDRESSES", "pointers": "app.POINTERS"}
    report = watch(tmp_path, "track", sys.executable, script).report
    assert paths(report, script, expected) == expected


def test_a_command_is_source_and_its_arguments_are_not(tmp_path):
    code = """if 1:
        import sys
        kept = [bytes(9000) for _ in range(90)]
        globals()[sys.argv[1]] = [bytes(9000) for _ in range(50)]
    """
    sites = watch(tmp_path, "track", sys.executable, "-c", code, SECRET).report.heap.sites
    found = [site.holder.path for site in sites if site.holder]
    assert found == ["__main__.kept", "a global of __main__"]


def test_a_dump_near_the_limit_advises_on_the_holder(tmp_path):
    script = write(
        tmp_path / "etl.py",
        """
        import os, re, time, crashscope
        crashscope.install(heap="track", memory_limit="200M")
        RESULTS = []
        def explains(dump):
            with open(dump) as file:
                return re.search(r"(?s) memory-limit .* holder [^;]* of=1\\d{8} ", file.read())
        while not any(map(explains, [name for name in os.listdir() if name.endswith(".txt")])):
            if len(RESULTS) < 170:
                RESULTS.append(b"x" * (1 << 20) + bytes(len(RESULTS) % 2))  # results
            time.sleep(0.005)
        os.kill(os.getpid(), 9)
        """,
    )
    assert run([sys.executable, script], cwd=tmp_path).returncode == -signal.SIGKILL
    diagnosis = crashscope.symbolize(crashscope.dumps(tmp_path)[0]).diagnosis
    line = marked_line(script, "results")
    assert diagnosis.advice[0].startswith(f"RESULTS keeps what etl.py:{line} allocates.")


@pytest.mark.parametrize(
    "fields",
    [
        "bytes=0 of=0 path=module:a",
        "bytes=9 of=0 path=+",
        "bytes=500000 of=500000 path=local:x+each+cache+closure:",
        "bytes=500000 of=500000 path=" + "module:a" + "+closure:b" * 5000,
        "bytes=500000 of=500000 variable=0x10",
        "bytes=500000 of=500000 frame=99999 below-cfa=8",
    ],
    ids=lambda fields: fields[:60],
)
def test_a_forged_record_does_not_stop_the_report(fields, program, tmp_path):
    watch(tmp_path, "track", program("holders.cpp"))
    dump = tmp_path / "core.txt"
    dump.write_text(re.sub(r"( holder stack=\d+) .* ;", rf"\1 {fields} ;", dump.read_text()))
    assert crashscope.symbolize(dump).heap.sites


def test_what_an_exit_handler_turns_to_garbage_keeps_its_holder(tmp_path):
    source = """
        import atexit, crashscope
        FIGURES = []
        for _ in range(50):
            FIGURES.append([bytes(20_000)])  # figures
            FIGURES[-1].append(FIGURES[-1])
        crashscope.write_dump()
        atexit.register(FIGURES.clear)
    """
    script = write(tmp_path / "plots.py", source)
    report = watch(tmp_path, "track", sys.executable, script).report
    assert holder_at(report, script, "figures").path == "plots.FIGURES"


def test_a_small_holder_does_not_answer_for_a_line_that_mostly_leaks(tmp_path):
    source = write(
        tmp_path / "mixed.c",
        """
        #include <stdlib.h>
        void *kept;
        int main(void) {
            for (int i = 0; i < 90; i++)
                if (i) calloc(1, 20000); else kept = malloc(330000);  // both
        }
        """,
    )
    report = watch(tmp_path, "track", build(source, "-fno-builtin")).report
    assert holder_at(report, source, "both") is None


def test_a_mapped_device_is_not_read(tmp_path):
    """A sparse file stands in for the device. In a tmpfs, to read a page is to allocate it."""
    unshare = [tool("unshare"), "--map-root-user", "--mount"]
    if run([*unshare, "mount", "-t", "tmpfs", "none", "/dev"]).returncode:
        pytest.skip("needs the right to make namespaces")
    source = write(
        tmp_path / "driver.py",
        """
        import mmap, os, crashscope
        crashscope.install(heap="track")
        device = os.open("/dev/registers", os.O_RDWR | os.O_CREAT)
        os.ftruncate(device, 1 << 16)
        REGISTERS = mmap.mmap(device, 0)
        BANK = memoryview(REGISTERS)[8200:]
        KEPT = [bytes(9000) for _ in range(50)]  # kept
        crashscope.write_dump()
        print(os.fstat(device).st_blocks)
        """,
    )
    inside = 'mount -t tmpfs none /dev && exec "$@"'
    done = run([*unshare, "sh", "-c", inside, "sh", sys.executable, source], cwd=tmp_path)
    assert done.stdout == "0\n"
    report = crashscope.symbolize(tmp_path / "core.txt")
    assert holder_at(report, source, "kept").path == "driver.KEPT"


def test_uninstalling_during_a_search_does_no_harm(tmp_path):
    """The search reads memory that is not there, which only our handler lets it survive."""
    source = write(
        tmp_path / "stops.py",
        """
        import itertools, pathlib, time, crashscope
        crashscope.install(heap="track")
        # Each count looks like a pointer, and each fault costs the search time in the kernel.
        KEPT = [itertools.repeat(None, (1 << 44) + 8 * n) for n in range(300_000)]
        stats = pathlib.Path("/proc/self/task").glob("*/stat")
        monitor = next(stat for stat in stats if "crashscope-heap" in stat.read_text())
        for _ in range(1000):
            if int(monitor.read_text().split()[14]) >= 8:
                break
            time.sleep(0.005)
        crashscope.uninstall()
        time.sleep(0.05)
        """,
    )
    assert run([sys.executable, source], cwd=tmp_path).returncode == 0


def test_native_holders(program, tmp_path):
    report = watch(tmp_path, "track", program("holders.cpp")).report
    assert paths(report, PROGRAMS / "holders.cpp", NATIVE_HOLDERS) == NATIVE_HOLDERS


def test_a_symbol_table_alone_names_a_global_and_nothing_names_no_local(program, tmp_path):
    report = watch(tmp_path, "track", program("holders.cpp", "-g0", "-O1")).report
    found = {site.holder.path for site in report.heap.sites if site.holder}
    assert {"shop::list", "buckets", "server"} <= found
    assert not any("local" in path for path in found)


def test_growth_that_is_freed_at_the_end_keeps_its_holder_in_every_format(tmp_path):
    source = write(
        tmp_path / "backlog.cpp",
        """
        #include <cstdio>
        #include <deque>
        #include <fstream>
        #include <string>
        #include <unistd.h>
        std::deque<std::string> pending_jobs;
        bool snapshot_names_a_holder() {
            std::ifstream file("core.running-" + std::to_string(getpid()) + ".txt");
            for (std::string word; file >> word;)
                if (word == "holder") return true;
            return false;
        }
        int main() {
            for (int i = 0; i < 250 || (i < 5000 && !snapshot_names_a_holder()); i++) {
                pending_jobs.emplace_back(20000, 'x');  // grows
                usleep(10000);
            }
        }
        """,
    )
    assert watch(tmp_path, "track", build(source)).kinds == ["growth"]
    advice = f"pending_jobs keeps what backlog.cpp:{marked_line(source, 'grows')} allocates."
    shown = {
        form: command("symbolize", "--format", form, tmp_path / "core.txt").stdout
        for form in ("text", "markdown", "html", "json")
    }
    assert all(advice in text for text in shown.values())
    assert json.loads(shown["json"])["findings"][0]["held_by"] == "pending_jobs"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("module:a+attribute:df+attribute:_mgr+attribute:blocks+item+attribute:values", "a.df"),
        ("module:a+attribute:pool+attribute:_idle+item+attribute:rows", "a.pool._idle[...].rows"),
        ("module:a+attribute:f+cache+item+attribute:rows", "the lru_cache of a.f"),
        ("frame:A.run+local:self+attribute:queue+item+item", "self.queue, a local of A.run()"),
        ("module:a+attribute:df+attribute:_mgr+item+item", "a.df"),
        ("attribute:x+closure:y", None),
        ("local:x", None),
    ],
)
def test_spelling(path, text):
    spelling = spell(trimmed(parse_path(path)))
    assert (spelling and spelling.text) == text


def test_lines_that_grow_in_one_holder_are_one_bug(tmp_path):
    source = """
        import time
        ORDERS, AUDIT = [], []
        for _ in range(100):
            lines = bytes(300_000)
            ORDERS.append((lines, bytes(200_000)))
            AUDIT.append(bytes(100_000))
            time.sleep(0.02)
    """
    report = watch(tmp_path, "track", sys.executable, write(tmp_path / "shop.py", source)).report
    found = [(each.holder.path, each.is_consequence) for each in report.findings]
    assert found == [("shop.ORDERS", False), ("shop.ORDERS", True), ("shop.AUDIT", False)]
    assert "from 1 other line grew with it" in report.findings[0].summary
