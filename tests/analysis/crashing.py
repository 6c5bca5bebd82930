"""Crashes small real programs, and returns their reports."""

import os
import select
import subprocess
import sys
import sysconfig
import textwrap

from crashscope import library
from crashscope.dump.reader import read_dump
from crashscope.pipeline import Pipeline
from tests import support

PRELUDE = """\
#define _GNU_SOURCE 1
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
"""
C_HEADERS = "assert dlfcn fcntl pthread signal stdint stdio stdlib string sys/mman unistd"
EXTENSION = """\
#include <Python.h>
%s
static PyObject *call(PyObject *module, PyObject *argument) { return run(argument); }
static PyMethodDef methods[] = {{"run", call, METH_O}, {0}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ext", 0, -1, methods};
PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&definition); }
"""


class Crasher:
    def __init__(self, folder):
        self.folder = folder
        self.runs = 0

    def build(self, code, *flags, name="program.c", compiler=None, output=None):
        headers = "".join(f"#include <{header}.h>\n" for header in C_HEADERS.split())
        prelude = support.write(self.folder / "prelude.h", PRELUDE + headers)
        source = support.write(self.folder / name, code)
        flags = ["-include", prelude, "-O2", "-pthread", "-U_FORTIFY_SOURCE", *flags]
        return support.build(source, *flags, compiler=compiler, output=output)

    def library(self, code, name, *flags):
        return self.build(code, "-shared", "-fPIC", *flags, name="lib.c", output=self.folder / name)

    def extension(self, code, *flags, folder=""):
        """A module `ext` whose `run` is the function `PyObject *run(PyObject *)` of the code."""
        source = support.write(self.folder / "ext.c", EXTENSION % textwrap.dedent(code))
        output = self.folder / folder / f"ext{sysconfig.get_config_var('EXT_SUFFIX')}"
        output.parent.mkdir(parents=True, exist_ok=True)
        include = f"-I{sysconfig.get_path('include')}"
        return support.build(source, "-shared", "-fPIC", "-O1", include, *flags, output=output)

    def _next_dump(self, env=None, preload=True):
        """Where the next dump goes, and the variables that send it there."""
        self.runs += 1
        path = self.folder / f"core-{self.runs}.txt"
        variables = {"CRASHSCOPE_DUMP": str(path), "CRASHSCOPE_RUNNER": str(os.getpid())}
        return path, variables | (env or {}) | ({"LD_PRELOAD": library.PATH} if preload else {})

    def dump(self, *command, **options):
        path, variables = self._next_dump(**options)
        ended = support.run(command, env=variables, cwd=self.folder, timeout=60)
        assert path.exists(), f"no dump; status {ended.returncode}\n{ended.stderr}"
        return read_dump(path)

    def hang(self, *command):
        """For a program that sets its own timeout. It is ended once it has announced its dump."""
        path, variables = self._next_dump()
        options = {"cwd": self.folder, "env": os.environ | variables, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **options) as process:
            try:
                assert select.select([process.stderr], [], [], 60)[0], "no dump"
            finally:
                process.kill()
        return self.report(read_dump(path))

    def run(self, *command, **options):
        return self.report(self.dump(*command, **options))

    def report(self, dump):
        pipeline = Pipeline()
        report = pipeline.report(dump)
        identity = pipeline.signature(dump)
        assert (identity.signature, identity.cause) == (report.signature, report.diagnosis.cause)
        return report

    def c(self, code, *flags, compiler=None, env=None):
        return self.run(self.build(code, *flags, compiler=compiler), env=env)

    def cpp(self, code, *flags, compiler=None):
        return self.run(self.build(code, *flags, name="program.cpp", compiler=compiler))

    def rust(self, code, *flags):
        source = support.write(self.folder / "program.rs", code)
        built = support.run([support.tool("rustc"), "-g", *flags, source], cwd=self.folder)
        assert built.returncode == 0, built.stderr
        return self.run(self.folder / "program")

    def python(self, code, *, python=sys.executable, **options):
        return self.run(python, "-S", support.write(self.folder / "app.py", code), **options)
