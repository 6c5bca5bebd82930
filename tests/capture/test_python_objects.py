"""The reader of Python objects, built alone, is compared with what each interpreter knows."""

import platform

import pytest

from tests.support import PYTHON_VERSIONS, ROOT, build, python, run, write

NATIVE = ROOT / "crashscope/native"

# The least of a target: this process, read so that a bad address is no fault.
TARGET = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <unistd.h>
    #include "cpython/frames.h"
    #include "target/modules.h"
    uintptr_t cs_outside_load(uintptr_t address, size_t size, uintptr_t fallback) {
        static int memory;
        if (!memory) memory = open("/proc/self/mem", O_RDONLY);
        uintptr_t value = 0;
        return pread(memory, &value, size, address) == size ? value : fallback;
    }
    uintptr_t cs_module_symbol(const struct cs_module *module, const char *name) {
        return (uintptr_t)dlsym(RTLD_DEFAULT, name);
    }
    bool cs_module_at(uintptr_t address, struct cs_module *module) { return module->start = 1; }
    bool cs_module_add_version_after(const struct cs_module *module, const char *prefix,
                                     struct cs_text *text) { return false; }
    uintptr_t top_frame(void) { return cs_python_top_frame(cs_python.this_thread_state()); }
"""

CHECKS = """
    import ctypes, sys, types
    from ctypes import byref, c_bool, c_size_t as Word

    class Entry(ctypes.Structure):
        _fields_ = [("key", Word), ("member", Word), ("value", Word), ("rest", Word * 3)]

    reader = ctypes.PyDLL(sys.argv[1])
    reader.cs_python_find()
    reader.top_frame.restype = Word

    def call(name, result, address, *more):
        function = getattr(reader, "cs_python_" + name)
        function.restype = result
        return function(Word(address) if isinstance(address, int) else address, *more)

    def text(name, address):
        copy = ctypes.create_string_buffer(100)
        call(name, None, address, copy, Word(100))
        return copy.value.decode()

    def entries(name, address):
        entry = Entry()
        while call(name, c_bool, address, byref(entry)):
            yield text("entry_name", byref(entry)), entry.value

    def expect(name, address, mapping):
        found = dict(entries(name, address))
        assert found == {key: id(value) for key, value in mapping.items()}, (found, mapping)

    for word in ["", "plain", "caf\\xe9", "\\u65e5\\U0001f600", type("Word", (str,), {})("sub")]:
        assert text("text", id(word)) == word
    for number in [0, 1, -1, True, 2**30, -(2**47), 2**63 - 1, 2**63, 2**200]:
        value = ctypes.c_int64()
        fits = call("int", c_bool, id(number), byref(value))
        assert (value.value == number) if fits else (number >= 2**63)

    things = [object() for _ in range(300)]
    thinned = set(things)
    thinned.remove(things[0])
    for container in [things, tuple(things), thinned, frozenset(), [], dict(enumerate(things))]:
        values = container.values() if isinstance(container, dict) else container
        assert [value for _, value in entries("next_item", id(container))] == list(map(id, values))
    named = {str(n): thing for n, thing in enumerate(things)}
    del named["7"]
    expect("next_item", id(named), named)
    assert call("lookup", Word, id(named), b"299") == id(things[299])

    class Plain:
        def __init__(self):
            self.first, self.second = things[:2]
    class Slots:
        __slots__ = ("first", "unset")
    class Mixed(Slots):
        __slots__ = ("second", "__dict__")

    both = {"first": things[0], "second": things[1]}
    subclasses = [type("Sub", (base,), {}) for base in (dict, tuple, int, list)]
    for instance in [Plain(), types.SimpleNamespace(), *(each() for each in subclasses)]:
        Plain.__init__(instance)
        for _ in range(2):  # before and after it has a dict
            found = dict(entries("next_attribute", id(instance)))
            assert found.pop("first") == id(things[0]) and found.pop("second") == id(things[1])
            assert set(found) <= {"__dict__"}
            expect("next_item", id(vars(instance)), both)
    outgrown = Plain()
    for name, thing in named.items():
        setattr(outgrown, name, thing)
    expect("next_attribute", id(outgrown), both | named)
    mixed = Mixed()
    Plain.__init__(mixed)
    mixed.third = things
    expect("next_attribute", id(mixed), both | {"third": things})
    assert text("type_name", id(mixed)) == "Mixed"
    assert call("is_a", Word, id(mixed), b"Slots") == id(Slots)
    assert call("attribute", Word, id(Plain), b"__init__") == id(Plain.__init__)
    assert call("attribute", Word, id(sys), b"path") == id(sys.path)
    assert call("modules", Word, 0) == id(sys.modules)

    def outer(free):
        def inner(argument, shared):
            plain = unbound = [lambda: (shared, free)]
            del unbound
            bound = {"argument": argument, "shared": shared, "plain": plain, "free": free}
            expect("next_local", reader.top_frame(), bound | {"bound": bound})
        inner(*things[:2])
    outer(things[2])

    junk = ctypes.create_string_buffer(bytes(range(256)))
    for address in [0, 8, 2**64 - 8, ctypes.addressof(junk), id(things) + 8]:
        assert text("type_name", address) == text("text", address) == ""
        assert not [*entries("next_item", address), *entries("next_attribute", address)]
"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    sources = ["cpython/objects.c", "cpython/interpreter.c", "target/memory.c", "base/text.c"]
    return build(
        write(tmp_path_factory.mktemp("objects") / "reader.c", TARGET),
        *(NATIVE / source for source in sources),
        *("-shared", "-fPIC", "-DCS_OUTSIDE=1", f"-I{NATIVE}"),
        f"-I{NATIVE}/arch/{platform.machine()}",
    )


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_objects_are_read_as_the_interpreter_sees_them(version, reader, tmp_path):
    checked = run([python(version), write(tmp_path / "checks.py", CHECKS), reader])
    assert (checked.returncode, checked.stderr) == (0, "")
