"""Asks the interpreter which C function stands behind each method, property and slot.

Run as a script, it imports the modules named and prints {file: {address: [name]}} as JSON.
The fields of CPython's objects are read at their offsets in a 64-bit build that has a GIL.
"""

import ctypes
import gc
import importlib
import json
import sys
import types
from collections import defaultdict

# From typeslots.h: the slots that Python code sees under no name, or under several.
HIDDEN_SLOTS = {
    1: "__getbuffer__",
    2: "__releasebuffer__",
    51: "tp_clear",
    52: "__dealloc__",
    65: "__new__",
    67: "__richcmp__",
    71: "tp_traverse",
    44: "__getitem__",
    39: "__setitem__",
    45: "__len__",
    57: "__getattr__",
    68: "__setattr__",
}
get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)


def word(address):
    return ctypes.c_size_t.from_address(address).value


def of_type(owner):
    prefix = ctypes.string_at(word(id(owner) + 24)).decode()
    for number, name in HIDDEN_SLOTS.items():
        yield get_slot(owner, number), f"{prefix}.{name}"
    for name, value in vars(owner).items():
        if isinstance(value, staticmethod):
            value = value.__func__
        if isinstance(value, types.WrapperDescriptorType):
            yield word(id(value) + 48), f"{prefix}.{name}"
        elif isinstance(value, types.GetSetDescriptorType):
            yield word(word(id(value) + 40) + 8), f"{prefix}.{name}.__get__"
            yield word(word(id(value) + 40) + 16), f"{prefix}.{name}.__set__"
        elif isinstance(value, types.MethodDescriptorType | types.ClassMethodDescriptorType):
            yield word(word(id(value) + 40) + 8), f"{prefix}.{name}"
        elif isinstance(value, types.BuiltinFunctionType):
            yield word(word(id(value) + 16) + 8), f"{prefix}.{name}"


def of_pybind11(function):
    """The stub of each overload, and the plain function that it calls, if there is one."""
    holder = type(function.__self__).__name__
    if "function_record" not in holder and holder != "PyCapsule":
        return
    record, definition = word(id(function.__self__) + 16), word(id(function) + 16)
    # The link to the next overload has moved, but is always three fields after the PyMethodDef.
    link = next((at + 24 for at in (96, 104) if word(record + at) == definition), None)
    while link and record:
        yield from ((word(record + at), f"pybind11.{function.__name__}") for at in (48, 56))
        record = word(record + link)


def entry_points():
    owners = {object: None}
    pending = [object]
    for owner in pending:
        fresh = [sub for sub in type.__subclasses__(owner) if sub not in owners]
        owners.update(dict.fromkeys(fresh))
        pending += fresh
        yield from of_type(owner)
    for value in gc.get_objects():
        if type(value) is types.BuiltinFunctionType:
            module = getattr(value.__self__, "__name__", None)
            yield word(word(id(value) + 16) + 8), f"{module}.{value.__name__}"
            yield from of_pybind11(value)


class DlInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("rest", ctypes.c_size_t * 2))


def main():
    for module in sys.argv[1:]:
        try:
            importlib.import_module(module)
        except ImportError as error:
            print(f"{module} cannot confirm its names: {error}", file=sys.stderr)
    found, info, dladdr = defaultdict(lambda: defaultdict(list)), DlInfo(), ctypes.CDLL(None).dladdr
    for address, name in entry_points():
        if address and dladdr(ctypes.c_void_p(address), ctypes.byref(info)):
            found[info.file.decode()][address - info.base].append(name)
    json.dump(found, sys.stdout)


main()
