import random
import re
import sys
import sysconfig
from pathlib import Path

import pytest

from crashscope.symbols.elf.headers import ElfHeaders
from crashscope.symbols.inference import infer_names
from crashscope.symbols.inference.slots import BY_NUMBER, TYPE_OBJECT
from tests.support import build, missing, package, run, tool, write
from tests.symbols.builds import library, objcopy

INCLUDE = Path(sysconfig.get_path("include"))

EXTENSION = """
#include <Python.h>
#define BODY(n) { return PyLong_FromLong(n); }
static PyObject *function(PyObject *self, PyObject *a) BODY(1)
static PyObject *method(PyObject *self, PyObject *a) BODY(2)
static PyObject *get(PyObject *self, void *a) BODY(3)
static PyObject *repr(PyObject *self) BODY(4)
static PyObject *subtract(PyObject *self, PyObject *a) BODY(5)
static PyObject *next(PyObject *self) BODY(6)
static PyObject *heap_method(PyObject *self, PyObject *a) BODY(7)
static PyObject *shared(PyObject *self, PyObject *a) BODY(8)
static PyObject *loose(PyObject *self, PyObject *a) BODY(9)
static PyObject *callback(PyObject *self, PyObject *a) BODY(10)
__attribute__((noinline)) static PyObject *helper(void) { return PyImport_ImportModule("os.path"); }

static PyMethodDef methods[] = {{"post", method, METH_O, "Doc."}, {NULL}};
static PyGetSetDef properties[] = {{"balance", get}, {NULL}};
static PyNumberMethods number = {.nb_subtract = subtract};
static PyTypeObject Account = {
    PyVarObject_HEAD_INIT(NULL, 0) .tp_name = "bank.Account", .tp_basicsize = sizeof(PyObject),
    .tp_repr = repr, .tp_as_number = &number, .tp_methods = methods, .tp_getset = properties,
    .tp_new = PyType_GenericNew, .tp_flags = Py_TPFLAGS_DEFAULT};

static PyMethodDef heap_methods[] = {{"close", heap_method, METH_NOARGS | METH_CLASS}, {NULL}};
static PyType_Slot slots[] = {{Py_tp_iternext, next}, {Py_tp_methods, heap_methods}, {0}};
static PyType_Spec spec = {"bank.Cursor", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};

static PyMethodDef lone = {"lone", loose, METH_VARARGS};
struct { char *name; void *run; long size; } commands[] = {{"other", callback, 4096}, {0}};
static PyMethodDef functions[] = {
    {"audit", function, METH_VARARGS}, {"one", shared, METH_O}, {"two", shared, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "bank", NULL, -1, functions};

PyMODINIT_FUNC PyInit_bank(void) {
    PyType_Ready(&Account), PyType_FromSpec(&spec), PyCFunction_New(&lone, helper());
    return PyModule_Create(&module);
}
"""

OFFERED = {
    "function": "bank.audit",
    "method": "bank.Account.post",
    "get": "bank.Account.balance.__get__",
    "repr": "bank.Account.__repr__",
    "subtract": "bank.Account.__sub__",
    "next": "bank.Cursor.__next__",
    "heap_method": "bank.Cursor.close",
    "loose": "lone",
}

CYTHON = """
from cython.parallel cimport prange

cdef extern from *:
    '''
    #include <stdexcept>
    __attribute__((noinline)) static void risky(int n) { if (n) throw std::range_error("n"); }
    '''
    void risky(int) except +

cdef inline int checked(int n) except -1:
    if n < 0:
        raise ValueError
    return n

cdef class Reader:
    cdef int convert(self, int n) except -1:
        return checked(n) + checked(n - 5)

    cdef int guarded(self, int n) except -1:
        risky(n)
        return n

    cdef void quiet(self, int n) noexcept:
        checked(n)

    cdef int infallible(self, int n) noexcept:
        return n * 77

    def read(self, n):
        try:
            return self.convert(n)
        except KeyError:
            return checked(n)

def total(int n):
    cdef int i, result = 0
    for i in prange(n, nogil=True):
        result += i
    return result
"""
EXPORTED = 48


def functions(binary):
    """The middle address of each function, by its symbol."""
    listing = run([tool("nm"), "--print-size", binary]).stdout
    rows = re.findall(r"^(\w+) (\w+) t (.*)", listing, re.M)
    return {symbol: int(start, 16) + int(size, 16) // 2 for start, size, symbol in rows}


def inferred(binary):
    addresses = functions(binary)
    objcopy("--strip-all", binary, binary.with_name("stripped.so"))
    names = infer_names(binary.with_name("stripped.so"), addresses.values())
    return {symbol: names[address] for symbol, address in addresses.items() if address in names}


def compiled(source, *flags, compiler=None):
    if not (INCLUDE / "Python.h").exists():
        missing("Python.h")
    return build(source, "-g0", "-shared", "-fPIC", f"-I{INCLUDE}", *flags, compiler=compiler)


@pytest.fixture(scope="module")
def cython_module(tmp_path_factory):
    package("Cython")
    folder = tmp_path_factory.mktemp("cython")
    headings = [f"cdef double step{n}(double x) noexcept" for n in range(10, 10 + EXPORTED)]
    write(folder / "parser.pxd", "\n".join(headings))
    steps = "".join(f"{heading}:\n    return x * {n + 3}\n" for n, heading in enumerate(headings))
    write(folder / "parser.pyx", CYTHON + steps)
    done = run([sys.executable, "-m", "cython", "-3", "--cplus", "parser.pyx"], cwd=folder)
    assert done.returncode == 0, done.stderr
    anywhere = f"-ffile-prefix-map={folder}=."  # so that seeded damage is the same in every run
    return compiled(folder / "parser.cpp", "-O2", "-DNDEBUG", "-fopenmp", anywhere)


@pytest.fixture(scope="module")
def cython_names(cython_module):
    names, symbols = inferred(cython_module), functions(cython_module)
    return lambda pattern: {names.get(symbol) for symbol in symbols if re.search(pattern, symbol)}


@pytest.mark.parametrize(
    "options",
    [
        ("gcc", "-O2"),
        ("gcc", "-O1", "-Wl,-z,pack-relative-relocs", "-fcf-protection"),
        ("clang", "-O2", "-fuse-ld=lld"),
    ],
    ids=["gcc", "packed-relocations", "clang-lld"],
)
def test_tables_name_exactly_what_they_offer(tmp_path, options):
    binary = compiled(write(tmp_path / "bank.c", EXTENSION), *options[1:], compiler=options[0])
    assert {"shared", "callback", "helper"} <= functions(binary).keys()
    assert inferred(binary) == OFFERED


def test_own_name_wins_over_those_inlined(cython_names):
    assert cython_names("_checked") == set()
    assert cython_names("Reader_convert") == {"parser.Reader.convert"}
    assert cython_names("Reader_quiet") == {"parser.Reader.quiet"}
    assert cython_names(r"Reader_\d+read") == {"parser.Reader.read"}


def test_cold_part_has_its_functions_name(cython_names):
    assert cython_names(r"Reader_guarded.*\.cold") == {"parser.Reader.guarded"}


def test_module_body_and_parallel_loop(cython_names):
    assert cython_names("pymod_exec") == {"parser.<module>"}
    assert cython_names("_omp_fn") == {"parser.total.<parallel>"}


def test_no_evidence_gives_no_name(cython_names):
    assert cython_names("infallible|risky|__Pyx_AddTraceback|__Pyx_WriteUnraisable") == {None}


def test_exported_functions(cython_names):
    numbers = range(10, 10 + EXPORTED)
    assert all(cython_names(f"_step{n}") == {f"parser.step{n}"} for n in numbers[:-1])
    assert cython_names(f"_step{numbers[-1]}") <= {None, f"parser.step{numbers[-1]}"}


def test_functions_exported_one_by_one(tmp_path):
    """As Cython did up to 3.1."""
    source = """
    #include <Python.h>
    static double first(double x) { return x * 3; }
    static double second(double x) { return x * 5; }
    static double handler(double x) { return x * 7; }
    __attribute__((noipa)) static int export(const char *name, void *f, const char *signature) {
        return PyDict_SetItemString(NULL, name, PyCapsule_New(f, signature, 0));
    }
    void subscribe(const char *event, void *f);
    void PyInit_old(void) {
        if (export("triple", first, "double (double)") < 0) return;
        if (export("quintuple", second, "double (double)") < 0) return;
        subscribe("start", handler);
        puts("init pkg.old");
    }
    """
    names = inferred(compiled(write(tmp_path / "old.c", source), "-O2"))
    assert names == {"first": "pkg.old.triple", "second": "pkg.old.quintuple"}


REGISTERED = """
#include <Python.h>
#define BODY(n) { return PyLong_FromLong(n); }
#define APART __attribute__((noipa)) static
struct record { const char *name, *others[5]; void *stub, *function; } *make_record(void);
struct argument { const char *name; } *make_argument(void);
void finish(struct record *), subscribe(void *, const char *, void *);
static void *lambda_stub(void) BODY(1) static void *shared_stub(void) BODY(2)
static void *single_stub(void) BODY(3) static void *property_stub(void) BODY(4)
static void *add(void) BODY(5) static void *scale(void) BODY(6) static void *halve(void) BODY(7)
static void *callback(void) BODY(8) static void *twice(void) BODY(9)
static void *negate(void) BODY(10)
#define DEF(stub_) { struct record *r = make_record(); \\
    r->name = name; r->stub = stub_; r->function = function; finish(r); return module; }
APART void *def_shared(void *module, const char *name, void *function) DEF(shared_stub)
APART void *def_single(void *module, const char *name, void *function) DEF(single_stub)
void *PyInit_bound(void *module) {
    struct argument *argument = make_argument();
    struct record *r = make_record();
    r->name = "solve", r->stub = lambda_stub, argument->name = "tolerance";
    finish(r);
    r = make_record(), r->stub = property_stub, finish(r);
    r = make_record(), r->name = "negate", r->others[0] = "Doc.";
    r->stub = shared_stub, r->function = negate, finish(r);
    def_shared(module, "add", add), def_shared(module, "scale", scale);
    def_shared(module, "one", twice), def_shared(module, "two", twice);
    def_single(module, "halve", halve);
    subscribe(module, "start", callback);
    return "pybind11";
}
"""


@pytest.mark.parametrize("vectors", ["-fno-tree-vectorize", "-ftree-vectorize"])
def test_functions_registered_as_pybind11_does(tmp_path, vectors):
    names = inferred(compiled(write(tmp_path / "bound.c", REGISTERED), "-O2", vectors))
    plain = {name: name for name in ("add", "scale", "halve", "negate")}
    stubs = {"lambda_stub": "solve", "single_stub": "halve"}
    assert plain.items() <= names.items() <= (plain | stubs).items()
    assert stubs.items() <= names.items() or vectors == "-ftree-vectorize"


def test_constants_laid_out_as_by_pyo3(tmp_path):
    source = """
    struct text { const char *start; long length; };
    struct list { const struct text *start; long length; };
    struct description { struct text name; struct list positional, keywords; struct text class;
                         long counts[2]; };
    static const struct text key = {"keyvalue", 3};
    static const struct description
        of_insert = {{"insertpyo3", 6}, {&key, 1}, {(void *)8}, {"Mapload", 3}, {0, 1}},
        of_load = {{"loadMap", 4}, {(void *)8}, {&key, 1}},
        of_nothing = {{"other", 5}, {&key, 1}, {0}, {0}, {0, 4096}};
    int parse(const void *), shared(int (*)(void));
    static int insert(void) { return parse(&of_insert) + 1; }
    static int load(void) { return parse(&of_load) + 2; }
    static int both(void) { return parse(&of_load) + parse(&of_insert); }
    static int other(void) { return parse(&of_nothing) + 3; }
    static int clear(void) { return parse(0) + 4; }
    static int enter_clear(void) { return shared(clear); }
    struct { void *entry; struct text name, doc; long flags; } method =
        {enter_clear, {"clear", 6}, {"", 1}, 4};
    void *PyInit_rusty[] = {insert, load, both, other};
    """
    assert inferred(compiled(write(tmp_path / "rusty.c", source), "-O2")) == {
        "insert": "Map.insert",
        "load": "load",
        "enter_clear": "clear",
        "clear": "clear",
    }


def test_layout_matches_the_headers(tmp_path):
    fields = {"tp_repr": "__repr__", "tp_as_mapping": "as_mapping", "tp_flags": "flags"}
    fields |= {"tp_iternext": "__next__", "tp_getset": "getset", "tp_descr_set": "__set__"}
    fields |= {"tp_init": "__init__", "tp_new": "__new__", "tp_finalize": "__del__"}
    slots = {name: field for name, field in fields.items() if field not in ("as_mapping", "flags")}
    slots |= {"nb_xor": "__xor__", "nb_inplace_power": "__ipow__", "sq_repeat": "__mul__"}
    slots |= {"tp_hash": "__hash__", "tp_str": "__str__", "am_await": "__await__"}
    numbers = {field: number for number, field in BY_NUMBER.items()}
    checks = [
        f"offsetof(PyTypeObject, {name}) - offsetof(PyTypeObject, tp_name) == "
        f"{TYPE_OBJECT.index(field) * 8}"
        for name, field in fields.items()
    ]
    checks += [f"Py_{name} == {numbers[field]}" for name, field in slots.items()]
    text = "".join(f'_Static_assert({check}, "");\n' for check in checks)
    assert compiled(write(tmp_path / "a.c", f"#include <stddef.h>\n#include <Python.h>\n{text}"))


def test_silent_on_other_files(tmp_path):
    binary = compiled(write(tmp_path / "bank.c", EXTENSION))
    addresses, content = functions(binary).values(), bytearray(binary.read_bytes())
    assert infer_names(binary, addresses)
    content[18] = 183  # EM_AARCH64
    binary.write_bytes(content)
    for path in (binary, library(tmp_path), tmp_path / "bank.c"):
        assert infer_names(path, addresses) == {}
    # A file that cannot be read now may have names later, so this must not pass for an answer.
    with pytest.raises(FileNotFoundError):
        infer_names(tmp_path / "absent", addresses)


def test_damaged_module_never_raises(cython_module, tmp_path):
    original, chance = cython_module.read_bytes(), random.Random(3)
    addresses, damaged, named = list(functions(cython_module).values()), tmp_path / "damaged", 0
    with cython_module.open("rb") as stream:
        sections = ElfHeaders(stream).sections
    read = b".eh_frame_hdr .eh_frame .rela.dyn .rela.plt .dynsym .data .rodata .text".split()
    areas = [range(sections[name].offset, sum(sections[name][3:5])) for name in read]
    areas += [range(64, 700), range(len(original) - 2000, len(original))]
    for area in areas * 8:
        content = bytearray(original)
        for _ in range(chance.choice([3, 30, 300])):
            content[chance.choice(area)] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        damaged.write_bytes(content)
        named += bool(infer_names(damaged, chance.sample(addresses, 20)))
    assert named > len(areas)
