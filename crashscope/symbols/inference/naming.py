"""Weighs the evidence for a function's name. No name is better than a wrong one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from crashscope.symbols.inference.exports import Exports
from crashscope.symbols.inference.flow import Flow
from crashscope.symbols.inference.functions import CALL, Functions
from crashscope.symbols.inference.image import Image
from crashscope.symbols.inference.pybind11 import Pybind11
from crashscope.symbols.inference.pyo3 import PyO3
from crashscope.symbols.inference.tables import MethodTables
from crashscope.symbols.inference.tracebacks import Tracebacks

# What Cython adds to the name of a specialisation, and to those of its own types.
DECORATION = re.compile(r"(?<!\w)__pyx_fuse_\d+(_\d+)*|^_cython_\w+\.")


class FunctionNamer:
    """Names the functions of one extension module."""

    def __init__(self, image: Image, functions: Functions) -> None:
        self._image, self._functions = image, functions
        constants = image.section(b".rodata")
        # Other compilers, such as mypyc, add to tracebacks too, with other arguments.
        self._cython = Tracebacks(image, functions) if b"cython_runtime\0" in constants else None
        self._pyo3 = PyO3(image, functions) if b"pyo3" in constants else None
        self._pybind11 = Pybind11(image, functions) if b"pybind11" in constants else None
        self._name_of = cache(self._choose)

    def name_of(self, part: range) -> str | None:
        return self._name_of(part) or self._parallel_region(part)

    def _parallel_region(self, part: range) -> str | None:
        """GCC makes a function of an OpenMP loop's body, and passes it to GOMP_parallel."""
        if b"GOMP_parallel" not in self._image.imports.values():
            return None
        owners = set()
        for load in self._image.loads.get(part.start, ()):
            if not (owner := self._functions.around(load)):
                return None
            calls = self._image.references(CALL, owner)
            starts = {at for at, to in calls if self._image.import_at(to) == b"GOMP_parallel"}
            passed = starts.intersection(
                Flow(self._image, [owner]).places_with_first_argument(load)
            )
            owners.add(self._name_of(owner) if passed else None)
        return f"{name}.<parallel>" if len(owners) == 1 and (name := owners.pop()) else None

    def _choose(self, part: range) -> str | None:
        """Combines the name that a function puts in tracebacks with those that tables list for it.

        A table is the stronger evidence, since a traceback name may belong to inlined code. Where
        the two agree the more qualified is used, and a function with several names gets none.
        """
        parts = self._functions.whole(part)
        if self._pyo3 and (described := self._pyo3.name_of(parts[0])):
            return described
        reported = self._cython.name_of(parts) if self._cython else None
        listed = self._in_tables.get(parts[0].start)
        if not listed and not (reported and reported.is_raised):
            listed = self._exported.get(parts[0].start)
        listed = _without_abbreviations(listed or set())
        if reported and (not listed or any(_is_same(reported.name, name) for name in listed)):
            is_fuller = "." in reported.name or len(listed) != 1
            return reported.name if is_fuller else listed.pop()
        if not listed and self._pybind11:
            return self._pybind11.name_of(parts[0])
        return listed.pop() if len(listed) == 1 else None

    @cached_property
    def _in_tables(self) -> dict[int, set[str]]:
        methods = self._pyo3.methods() if self._pyo3 else ()
        return _by_function([*MethodTables(self._image, self._functions.starts).names(), *methods])

    @cached_property
    def _exported(self) -> dict[int, set[str]]:
        return _by_function(Exports(self._image, self._functions).names())


def _by_function(pairs: Iterable[tuple[int, str]]) -> dict[int, set[str]]:
    names = defaultdict(set)
    for function, name in pairs:
        names[function].add(DECORATION.sub("", name))
    return names


def _without_abbreviations(names: set[str]) -> set[str]:
    """Drops `method` beside `Type.method`, since Cython lists both."""
    return names - {name.rpartition(".")[2] for name in names if "." in name}


def _is_same(reported: str, listed: str) -> bool:
    """Whether the two names end alike.

    If they do not, the function has no failure path of its own, and the traceback name is that of
    code inlined into it.
    """
    constructor = {"__cinit__": "__new__"}
    ours, theirs = ([constructor.get(p, p) for p in name.split(".")] for name in (reported, listed))
    shared = min(len(ours), len(theirs), 2)
    return ours[-shared:] == theirs[-shared:]
