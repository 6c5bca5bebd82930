"""CPython keeps freed floats, lists, dicts and tuples on free lists, and hands them out again.

The allocator does not see that, so such an object keeps the stack of its memory's first use. The
first objects of a leak may thus be charged to innocent lines.
"""

from crashscope.analysis.model import Finding

# The constructors of those types.
_MAKES_RECYCLED = {
    "PyFloat_FromDouble": "float",
    "PyList_New": "list",
    "PyDict_New": "dict",
    "PyTuple_New": "tuple",
    "tuple_alloc": "tuple",
    "_PyObject_GC_NewVar": "tuple",  # nearly always, and a shortened stack may have no other
}
# The most objects that each of those lists holds. Tuples have one for each length.
FREE_LIST_LENGTHS = {"float": 100, "list": 100, "dict": 100, "tuple": 2000}


def recycled_type(finding: Finding) -> str | None:
    made_by = (_MAKES_RECYCLED.get(frame.function or "") for frame in finding.allocated[:5])
    return next(filter(None, made_by), None)


def may_be_recycled(finding: Finding) -> bool:
    """Whether the objects may all have come from one of CPython's free lists."""
    kind = recycled_type(finding) if finding.kind == "leak" else None
    return kind is not None and finding.blocks <= FREE_LIST_LENGTHS[kind]
