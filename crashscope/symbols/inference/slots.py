"""The layout of CPython's type structures, by what Python calls each field. "-" names nothing."""


def _special(names: str) -> tuple[str, ...]:
    return tuple(name if name == "-" else f"__{name}__" for name in names.split())


# PyTypeObject from tp_name to tp_finalize.
TYPE_OBJECT = (
    *_special("- - - dealloc - getattr setattr"),
    *("as_async", "__repr__", "as_number", "as_sequence", "as_mapping"),
    *_special("hash call str getattribute setattr"),
    *("as_buffer", "flags", "-", "tp_traverse", "tp_clear"),
    *_special("richcmp - iter next"),
    *("methods", "-", "getset"),
    *_special("- - get set - init - new - - - - - - - - - del"),
)

SUITES = {
    "as_async": _special("await aiter anext"),
    "as_number": _special(
        "add sub mul mod divmod pow neg pos abs bool invert lshift rshift and xor or int - float "
        "iadd isub imul imod ipow ilshift irshift iand ixor ior floordiv truediv ifloordiv "
        "itruediv index matmul imatmul"
    ),
    "as_sequence": _special("len add mul getitem - setitem - contains iadd imul"),
    "as_mapping": _special("len getitem setitem"),
    "as_buffer": _special("getbuffer releasebuffer"),
}

# The stable numbers of typeslots.h, from 1.
BY_NUMBER = dict(
    enumerate(
        (
            *_special("getbuffer releasebuffer setitem len getitem"),
            *_special(
                "abs add and bool divmod float floordiv index iadd iand ifloordiv ilshift imul ior "
                "ipow imod irshift isub itruediv ixor int invert lshift mul neg or pos pow mod "
                "rshift sub truediv xor"
            ),
            *_special("setitem add contains iadd imul getitem len mul"),
            *("-", "-", "-", "__call__", "tp_clear"),
            *_special("dealloc - get set - getattr getattribute hash init - iter next"),
            "methods",
            *_special("new repr richcmp setattr setattr str"),
            *("tp_traverse", "-", "getset"),
            *_special("- matmul imatmul await aiter anext del"),
        ),
        1,
    )
)
