"""Names functions by the static tables that offer them to Python: methods, properties and slots."""

import re
from collections.abc import Container, Iterator

from crashscope.symbols.inference.image import Image
from crashscope.symbols.inference.slots import BY_NUMBER, SUITES, TYPE_OBJECT

DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*")
# METH_VARARGS, METH_NOARGS, METH_O and METH_FASTCALL, with METH_KEYWORDS and METH_METHOD if legal.
CONVENTIONS = (0x1, 0x3, 0x4, 0x8, 0x80, 0x82, 0x282)
BINDING_FLAGS = 0x70  # METH_CLASS, METH_STATIC, METH_COEXIST
METHOD_SIZE, PROPERTY_SIZE, SLOT_SIZE = 32, 40, 16
# No type has instances this large, so data with such a size is not a type.
LARGEST_INSTANCE = 1 << 20

NamedFunctions = Iterator[tuple[int, str]]


def is_convention(flags: int) -> bool:
    return flags & ~BINDING_FLAGS in CONVENTIONS


class MethodTables:
    def __init__(self, image: Image, starts: Container[int]) -> None:
        self._image, self._pointers, self._starts = image, image.pointers, starts
        self._owned: set[int] = set()  # methods whose type or module is known

    def names(self) -> NamedFunctions:
        """Each function with each name under which it is offered."""
        pointers = self._pointers
        texts = [at for at, target in pointers.items() if target not in self._starts]
        for at in texts:
            # A type, a type's spec and a module all have a size, and so no pointer, two words after
            # their name.
            if at + 16 not in pointers and (owner := self._name(at)):
                for members in (self._type_object, self._type_spec, self._module):
                    yield from ((function, f"{owner}.{name}") for function, name in members(at))
        for at in texts:
            if at not in self._owned and (method := self._method(at)):
                yield method

    def _name(self, at: int) -> str | None:
        text = self._image.string(self._pointers.get(at))
        return text if DOTTED_NAME.fullmatch(text) else None

    def _function(self, at: int) -> int | None:
        target = self._pointers.get(at)
        return target if target in self._starts else None

    def _number(self, at: int) -> int:
        """The word at this address, or -1 if the loader puts an address there."""
        return -1 if at in self._pointers or at in self._image.imports else self._image.word(at)

    def _is_function_or_null(self, at: int) -> bool:
        return bool(self._function(at)) or at in self._image.imports or self._number(at) == 0

    def _method(self, at: int) -> tuple[int, str] | None:
        """The function and the name of the PyMethodDef at this address, if there is one."""
        function = self._function(at + 8)
        if not function or not is_convention(self._number(at + 16)):
            return None
        name = self._name(at)
        return (function, name) if name and self._number(at + 24) <= 0 else None

    def _methods(self, at: int | None) -> NamedFunctions:
        while at in self._pointers and at not in self._owned:
            self._owned.add(at)
            yield from filter(None, [self._method(at)])
            at += METHOD_SIZE

    def _properties(self, at: int | None) -> NamedFunctions:
        while at and at not in self._owned and (name := self._name(at)):
            self._owned.add(at)
            for offset, action in ((8, "__get__"), (16, "__set__")):
                if function := self._function(at + offset):
                    yield function, f"{name}.{action}"
            at += PROPERTY_SIZE

    def _member(self, field: str, at: int) -> NamedFunctions:
        """What one field of a type offers."""
        target = self._pointers.get(at)
        if field == "methods":
            yield from self._methods(target)
        elif field == "getset":
            yield from self._properties(target)
        elif field in SUITES and target:
            for index, slot in enumerate(SUITES[field]):
                yield from self._member(slot, target + 8 * index)
        elif field != "-" and (function := self._function(at)):
            yield function, field

    def _type_object(self, name_at: int) -> NamedFunctions:
        """The functions of a PyTypeObject whose `tp_name` is at this address.

        Fields are counted from there because the header before it is larger in free-threaded
        builds.
        """
        fields = [(field, name_at + 8 * index) for index, field in enumerate(TYPE_OBJECT)]
        is_type = (
            self._number(name_at - 8) == 0
            and all(0 <= self._number(name_at + step) < LARGEST_INSTANCE for step in (8, 16))
            and 0 <= self._number(name_at + 8 * TYPE_OBJECT.index("flags")) < 1 << 32
            and all(self._is_function_or_null(at) for field, at in fields if field[0] == "_")
            and self._has_object_header(name_at - 8)
        )
        for field, at in fields if is_type else ():
            yield from self._member(field, at)

    def _has_object_header(self, end: int) -> bool:
        """A reference count (1, or immortal) and a type, which is left null or imported."""
        count = self._number(end - 16) or self._number(end - 24)
        has_count = count == 1 or count >= 1 << 29
        return has_count and (self._number(end - 8) == 0 or end - 8 in self._image.imports)

    def _type_spec(self, name_at: int) -> NamedFunctions:
        """The functions of a PyType_Spec at this address.

        Its slots are numbered, and end with zero.
        """
        first = self._pointers.get(name_at + 24)
        if not first or min(self._number(name_at + 8), self._number(name_at + 16)) < 0:
            return
        slots: dict[int, int] = {}
        while number := self._number(at := first + SLOT_SIZE * len(slots)):
            if number in slots or not 0 < number < 128 or self._number(at + 8) > 0:
                return
            slots[number] = at + 8
        for number, at in slots.items():
            yield from self._member(BY_NUMBER.get(number, "-"), at)

    def _module(self, name_at: int) -> NamedFunctions:
        """The functions of a PyModuleDef whose `m_name` is at this address, if there is one."""
        methods = self._pointers.get(name_at + 24)
        is_module = (
            methods
            and self._method(methods)
            and all(self._number(name_at - step) == 0 for step in (8, 16, 24))
            and self._has_object_header(name_at - 24)
        )
        yield from self._methods(methods if is_module else None)
