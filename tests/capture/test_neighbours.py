"""Living with faulthandler, pytest, and runtimes that fault on purpose."""

import os
import signal
import sys
import textwrap

import pytest

from tests.capture.watching import Outcome, preloaded, run_python, watch
from tests.reports import crashed_frames, python_functions
from tests.support import build, package, run, tool, write

INSTALL = "crashscope.install()"
ENABLE, DISABLE = "faulthandler.enable()", "faulthandler.disable()"
BLOCK = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())"


@pytest.mark.parametrize(
    "steps",
    [
        [INSTALL],
        [INSTALL, ENABLE],
        [ENABLE, INSTALL],
        [INSTALL, ENABLE, BLOCK],
        [INSTALL, ENABLE, DISABLE],
        [ENABLE, INSTALL, DISABLE],
        [ENABLE, INSTALL, "crashscope.uninstall()", DISABLE, INSTALL],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("crash", "address"),
    [("ctypes.string_at(0x28)", 0x28), ("faulthandler._stack_overflow()", None)],
    ids=["fault", "overflow"],
)
def test_faulthandler_in_any_order(steps, crash, address, tmp_path):
    script = ["import ctypes, faulthandler, crashscope", *steps, f"def work(): {crash}", "work()"]
    outcome = run_python(tmp_path, "\n".join(script))
    assert outcome.status == -signal.SIGSEGV
    report = outcome.report
    assert report.dump.signal.code > 0  # the fault itself, not faulthandler's raise()
    assert address in (None, report.dump.signal.address)
    assert "work" in python_functions(crashed_frames(report))
    assert outcome.process.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert f'program.py", line {len(script) - 1} in work' in outcome.process.stderr


def test_faulthandler_is_left_for_the_program_to_enable(tmp_path):
    script = f"import crashscope, faulthandler; {INSTALL}; print(faulthandler.is_enabled())"
    run_python(tmp_path, script).assert_unharmed("False\n")


@pytest.mark.parametrize("when", ["ctypes.string_at(0)", "atexit.register(ctypes.string_at, 0)"])
def test_under_pytest_and_after_its_teardown(when, tmp_path):
    write(tmp_path / "conftest.py", f"import crashscope\n{INSTALL}")
    write(tmp_path / "test_it.py", f"import atexit, ctypes\ndef test_it(): {when}")
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    outcome = Outcome(
        run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment), tmp_path
    )
    assert outcome.status == -signal.SIGSEGV
    assert "string_at" in python_functions(crashed_frames(outcome.report))


RUNTIMES = {
    "wasmtime": (
        """
        import wasmtime
        store = wasmtime.Store()
        module = wasmtime.Module(store.engine, '''(module (memory 1)
            (func (export "read") (result i32) (i32.load (i32.const 1000000)))
            (func (export "stop") unreachable))''')
        exports = wasmtime.Instance(store, module, []).exports(store)
        """,
        """
        traps = 0
        for name in ["read", "stop"] * 50:
            try:
                exports[name](store)
            except wasmtime.Trap:
                traps += 1
        assert traps == 100
        """,
    ),
    "jpype": (
        """
        import jpype
        jpype.startJVM("-Xmx64m", "-XX:ErrorFile=/dev/null", classpath=["."])
        """,
        """
        assert jpype.JClass("Faults").provoke() == 203
        """,
    ),
}

FAULTS_IN_JAVA = """
    public class Faults {
        static int length(int[] values) { return values.length; }
        static int descend(int depth) { return descend(depth + 1) + 1; }
        public static int provoke() {
            int caught = 0;
            int[] values = new int[3];
            for (int i = 0; i < 2000000; i++)
                try { length(i % 10000 == 9999 ? null : values); }
                catch (NullPointerException error) { caught++; }
            for (int i = 0; i < 3; i++)
                try { descend(0); } catch (StackOverflowError error) { caught++; }
            System.gc();
            return caught;
        }
    }
"""


@pytest.mark.parametrize("order", ["before", "after", "under run"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_runtime_gets_its_own_faults_and_a_real_crash_is_still_dumped(runtime, order, tmp_path):
    package(runtime)
    if runtime == "jpype":
        assert run([tool("javac"), write(tmp_path / "Faults.java", FAULTS_IN_JAVA)]).returncode == 0
    start, provoke = map(textwrap.dedent, RUNTIMES[runtime])
    steps = {"before": [INSTALL, start], "after": [start, INSTALL], "under run": [start]}[order]
    finish = "print(glob.glob('core*.txt'), flush=True); ctypes.string_at(0x28)"
    script = "\n".join(["import crashscope, ctypes, glob", *steps, provoke, finish])

    environment = preloaded(tmp_path) if order == "under run" else {}
    outcome = run_python(tmp_path, script, env=environment)

    assert outcome.process.stdout.startswith("[]\n"), outcome.process.stderr
    assert outcome.status == (-signal.SIGABRT if runtime == "jpype" else -signal.SIGSEGV)
    assert outcome.dump.signal.address == 0x28
    assert python_functions(crashed_frames(outcome.report)) == ["string_at", "<module>"]


def test_node_catches_its_webassembly_faults(tmp_path):
    # (module (memory 1) (func (export "f") (result i32) (i32.load (i32.const 1048576))))
    module = (
        "0061736d01000000 0105016000017f 03020100 0503010001 07050101660000"
        "0a0c010a00418080c0002802000b"
    ).replace(" ", "")
    script = f"""
        const module = new WebAssembly.Module(Buffer.from("{module}", "hex"));
        const read = new WebAssembly.Instance(module).exports.f;
        let traps = 0;
        for (let i = 0; i < 100; i++) try {{ read(); }} catch (error) {{ traps++; }}
        console.log(traps);
    """
    watch(tmp_path, [tool("node"), "-e", script]).assert_unharmed("100\n")


@pytest.mark.parametrize(
    ("compiler", "sanitizer"), [("gcc", "address"), ("gcc", "leak"), ("clang", "thread")]
)
def test_a_program_with_a_sanitizer_starts_as_it_would(compiler, sanitizer, tmp_path):
    source = write(tmp_path / "plain.c", '#include <stdio.h>\nint main(void) { puts("ok"); }')
    program = build(source, f"-fsanitize={sanitizer}", compiler=compiler)
    # Older sanitizers find no room for their shadow under some address randomisation.
    command = [tool("setarch"), "-R", program]
    variables = {"ASAN_OPTIONS": "verify_asan_link_order=0", "CRASHSCOPE_HANG_MS": "100000"}
    outcome = watch(tmp_path, command, variables | {"CRASHSCOPE_RUNNER": str(os.getpid())})
    outcome.assert_unharmed()
    assert outcome.process.stderr == ""


def test_rust_reports_its_stack_overflow_and_so_do_we(tmp_path):
    source = write(
        tmp_path / "deep.rs",
        """
        fn descend(depth: u64) -> u64 { if depth == u64::MAX { 0 } else { descend(depth + 1) + 1 } }
        fn main() { std::thread::spawn(|| descend(0)).join().unwrap(); }
        """,
    )
    assert run([tool("rustc"), "-g", source], cwd=tmp_path).returncode == 0
    outcome = watch(tmp_path, [tmp_path / "deep"])
    assert outcome.status == -signal.SIGABRT
    assert "has overflowed its stack" in outcome.process.stderr
    assert outcome.dump.signal.name == "SIGSEGV"
    assert "descend" in crashed_frames(outcome.report)[0].function
