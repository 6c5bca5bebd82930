"""Names the `cdef` functions that a Cython module offers to others through `__pyx_capi__`.

Many of them cannot fail, so they have no traceback string.
"""

import re
from collections.abc import Iterator
from itertools import islice

from crashscope.symbols.inference.functions import Functions
from crashscope.symbols.inference.image import DIRECT_CALL, LOAD_ADDRESS, Image
from crashscope.symbols.inference.string_table import string_tables

MODULE_NAME = re.compile(rb"init ([\w.]+)\0")
# Up to Cython 3.1 each export is a call. Its three arguments are loaded in any order, within this
# many bytes before it.
CALL_SETUP = 48
# The first bytes of a `lea` into the first and into the second argument register.
RDI, RSI = b"\x48\x8d\x3d", b"\x48\x8d\x35"
# From 3.2: the end of the last signature, one empty field for each repeat of it, and the names.
NAME_LIST = re.compile(rb"\)\0+((?:[A-Za-z_]\w*\0)+)[A-Za-z_]")
# Other data may happen to decompress too, and trying is slow.
MOST_TABLES = 32
LONGEST_ARRAY = 8192
SHORTEST_ARRAY = 8  # a shorter run of functions could be anything


class Exports:
    def __init__(self, image: Image, functions: Functions) -> None:
        self._image, self._functions = image, functions

    def names(self) -> Iterator[tuple[int, str]]:
        module = MODULE_NAME.search(self._image.section(b".rodata"))
        if not module or b"PyCapsule_New" not in self._image.imports.values():
            return
        for function, name in [*self._one_by_one()] or self._listed():
            yield function, f"{module[1].decode()}.{name}"

    def _one_by_one(self) -> Iterator[tuple[int, str]]:
        """Calls of __Pyx_ExportFunction(name, function, signature)."""
        for function in self._image.loads.keys() & self._functions.starts:
            for load in self._image.loads[function]:
                call = self._export_call(load) if self._image.read(load, 3) == RSI else None
                if call and (name := self._first_argument(call)):
                    yield function, name

    def _export_call(self, load: int) -> int | None:
        calls = self._image.references(DIRECT_CALL, range(load + 7, load + CALL_SETUP))
        for call, target in calls:
            if target in self._functions.starts or self._image.import_at(target):
                return call if b"PyCapsule_New" in self._functions.imports_of(target) else None
        return None

    def _first_argument(self, call: int) -> str | None:
        setup = self._image.references(LOAD_ADDRESS, range(call - CALL_SETUP, call))
        for load, target in reversed(list(setup)):
            if self._image.read(load, 3) == RDI:
                name = self._image.string(target)
                return name if name.isidentifier() else None
        return None

    def _listed(self) -> Iterator[tuple[int, str]]:
        """An array of functions, and a list of as many names among the module's constants."""
        arrays = [
            array
            for start in self._image.loads
            if len(array := self._array(start)) >= SHORTEST_ARRAY
        ]
        for table in islice(string_tables(self._image), MOST_TABLES) if arrays else ():
            for match in NAME_LIST.finditer(table):
                # The last name runs into the next constant, so it is left out.
                names = match[1].decode().split("\0")[:-1]
                fitting = [array for array in arrays if len(array) == len(names) + 1]
                if len(fitting) == 1:
                    yield from zip(fitting[0], names, strict=False)
                    return

    def _array(self, start: int) -> list[int]:
        """The functions in an array that ends with NULL; 0 for those that have a symbol."""
        pointers = self._image.pointers
        for at in range(start, start + 8 * LONGEST_ARRAY, 8):
            if pointers.get(at) not in self._functions.starts and at not in self._image.imports:
                break
        if at == start or at in pointers or self._image.word(at):
            return []
        return [pointers.get(place, 0) for place in range(start, at, 8)]
