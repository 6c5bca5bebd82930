"""Code that gives up through a fatal-error handler: who is blamed, and its reason."""

import platform

import pytest

from tests.reports import said

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is read")

GIVING_UP = r"""
    #include <stdarg.h>
    KEEP __attribute__((noreturn, cold)) void log_fatal(const char *format, ...) {
        va_list values; va_start(values, format); vfprintf(stderr, format, values); abort();
    }
    KEEP __attribute__((noreturn)) void stop(const char *text) { fputs(text, stderr); abort(); }
    KEEP void open_port(int way, const char *name) {
        if (way == 0) log_fatal("port %s is taken\n", name);
        if (way == 1) log_fatal("no ports are left");
        if (way == 2) { fprintf(stderr, "bad port: %s\n", name); abort(); }
        if (way == 3) stop("the table of ports is full");
        if (strcmp(name, "an unrelated text")) abort();
    }
    int main(int argc, char **argv) { open_port(atoi(argv[1]), argv[2]); }
"""
REASONS = [
    "port [...] is taken",
    "no ports are left",
    "bad port: [...]",
    "the table of ports is full",
]


@pytest.mark.parametrize("flags", [["-O0", "-no-pie", "-fno-pic"], ["-O2"], ["-O2", "-s"]], ids=str)
def test_reason_is_the_constant_text_at_the_call(crash, flags):
    program = crash.build(GIVING_UP, *flags)
    for way, reason in enumerate(REASONS):
        report = crash.run(program, way, "hunter2")
        assert report.diagnosis.summary == f"the code gave up: `{reason}`"
        assert "hunter2" not in said(report)
        if way < 3 and "-s" not in flags:
            assert report.blame.frame.function == "open_port"
    assert crash.run(program, 4, "x").diagnosis.summary == "the program ended itself with abort()"


def test_known_handler_takes_its_helpers_with_it(crash):
    code = """
        KEEP void flush_and_end() { abort(); }
        struct QMessageLogger {
            KEEP void fatal(const char *t) { puts(t); flush_and_end(); puts(t); }
        };
        KEEP void destroy() { QMessageLogger().fatal("QThread: Destroyed while busy"); puts(""); }
        int main() { destroy(); return 1; }
    """
    report = crash.cpp(code)
    assert report.blame.frame.function == "destroy()"
    assert "Keep the QThread" in said(report)


def test_a_fault_inside_a_logger_is_the_loggers(crash):
    code = """
        KEEP void log_fatal(volatile int *p) { *p = 1; abort(); }
        int main(void) { log_fatal(0); return 1; }
    """
    assert crash.c(code).blame.frame.function == "log_fatal"


def test_reason_of_a_fatal_python_error(crash):
    crash.extension('PyObject *run(PyObject *o) { Py_FatalError("the cache is gone"); }')
    summary = crash.python("import ext; ext.run(0)").diagnosis.summary
    assert summary == "fatal Python error in run: `the cache is gone`"


def test_place_of_a_panic_in_stripped_rust(crash):
    code = "fn main() {\n    std::env::args().nth(5).unwrap();\n}"
    report = crash.rust(code, "-Cpanic=abort", "-O", "-Cstrip=symbols")
    assert "program.rs:2" in said(report)
