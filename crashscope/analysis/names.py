"""Shortens the names of functions, modules and files for display and for comparison.

Patterns that few reports need are left uncompiled, because compiling costs start-up time.
"""

import functools
import re

from crashscope.analysis.frame import Frame

# Splits a C++ name at its brackets. Those in `operator<`, `->` and the like open or close nothing,
# and so stay inside a token.
_TOKEN = r"operator ?(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|\(anonymous namespace\)|->|[^<>()o-]+|."
# What compilers and linkers append to a name: clone suffixes, ABI tags, Rust's hashes and symbol
# versions.
_CLONE = re.compile(
    r" \[clone [^\]]*\]|\[abi:\w+\]|::h[0-9a-f]{16}\b|@@?[A-Z][\w.]*$| \(\.[\w.]+\)$"
    r"|(?:\.(?:cold|isra|constprop|part|llvm|lto_priv|localalias|__uniq)(?:\.\d+)?)+$"
)
_QUALIFIERS = r"(?<=\))(?: const| volatile| &&?)+"
# The prefixes of glibc's internal names for its public functions.
_LIBC_ALIAS = re.compile(
    r"^(?:__GI_)?(?:_*libc_(?!start)|__isoc\d\d_|_IO_(?:new_)?(?=f?(?:put|get|open|close|read|wri)))?"
)
# glibc's versions of one function for different CPUs, such as `__strlen_avx2`.
_VARIANT = r"^_{2,}(\w+?)_(?:(?:sse|ssse|avx|evex|erms|generic|asimd|sve|ia32)\w*|(?:l_)?internal)$"
_CYTHON = r"__pyx_(f|pf|pw)_(\d\w+)"
_RETURN_TYPE = r"^(?:(?!operator)[^(])* "
# A name of this length still leaves room for its file and module on a line.
_LONGEST_WHOLE = 60


def basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _collapse(name: str, arguments: str, parameters: str) -> str:
    """Replaces the outermost `<...>` with `arguments`, and the outermost `(...)` with
    `parameters`.
    """
    kept: list[str] = []
    depth = 0
    for token in re.findall(_TOKEN, name):
        if token in ("<", "("):
            if depth == 0:
                kept.append(arguments if token == "<" else parameters)
            depth += 1
        elif token in (">", ")") and depth:
            depth -= 1
        elif depth == 0:
            kept.append(token)
    return "".join(kept)


def _split_rust_impl(name: str) -> str:
    """Turns Rust's `<Type as Trait>::method` into `Type::method`."""
    found = re.match(r"<(?:&(?:mut )?|dyn )?([\w:]+).*>(::[^<>]+)(?:<.*>)?$", name)
    return found[1] + found[2] if found else name


@functools.lru_cache(maxsize=8192)
def bare_name(function: str) -> str:
    """The name without return type, template arguments, parameters or clone suffixes."""
    name = _CLONE.sub("", function)
    if not re.search(r"[<( ]", name):
        return name
    name = _collapse(re.sub(_QUALIFIERS, "", _split_rust_impl(name)), "", "")
    name = name.replace("(anonymous namespace)::", "").replace("::::", "::")
    return re.sub(_RETURN_TYPE, "", name).strip(": ") or function


def shorten(function: str) -> str:
    """For display, a long name loses its return type, parameters and template arguments."""
    if len(function) <= _LONGEST_WHOLE:
        return function
    name = re.sub(_QUALIFIERS, "", _split_rust_impl(_CLONE.sub("", function)))
    return re.sub(_RETURN_TYPE, "", _collapse(name, "<...>", "")) or function


def public_name(function: str) -> str:
    """A C library function as its callers know it: `__strlen_avx2` is `strlen`."""
    name = re.sub(_VARIANT, r"\1", _LIBC_ALIAS.sub("", bare_name(function)))
    return "free" if name == "cfree" else name


def cython_name(function: str) -> str:
    """Turns `__pyx_pw_4h5py_3h5d_9DatasetID_1read` into `h5py.h5d.DatasetID.read`.

    Each scope is written as its length and its name. The prefix `pw` marks the wrapper of a `def`
    function, `pf` its body, and `f` a `cdef` function.
    """
    found = re.match(_CYTHON, function) if function.startswith("__pyx_") else None
    if found is None:
        return function
    kind, rest = found.groups()
    scopes: list[str] = []
    while (length := re.match(r"\d+", rest)) and (tail := rest[length.end() + int(length[0]) :]):
        scope = rest[length.end() : -len(tail)]
        # A `def` function's own name has a number before it too, which is a counter and not a
        # length. Only the body of a scope's first function has none.
        if tail[0] != "_" or not tail.strip("_") or (kind == "pw" and not tail[1].isdigit()):
            break
        if kind == "pf" and scopes and scope.islower() and not tail[1].isdigit():
            return function  # `2to_dict` may be the scope `to` or the function `to_dict`
        scopes.append(scope)
        rest = tail[1:]
    return ".".join([*scopes, rest.lstrip("0123456789")]) if scopes else function


def short_module(module: str) -> str:
    """An extension goes by the name that imports it, and a wheel's library loses its hash."""
    return re.sub(r"\.(?:cpython-|abi3\.|cp3\d+t?-win).*|(?:-[0-9a-f]{8})+(?=\.so)", "", module)


def library_name(path: str) -> str:
    """A library's name without its version and its wheel's hash, as in `libQt5Core`."""
    return re.sub(r"-[0-9a-f]{8}.*", "", basename(path).partition(".")[0])


def generated_name(symbol: str) -> str:
    """The name of a function that was compiled at run time, without what varies between runs.

    Numba mangles its names as C++ does, and adds counters, types and addresses. It compiles each
    function into a wrapper for Python or for C too, whose first scope says which.
    """
    scopes: list[str] = []
    rest = symbol.partition("_ZN")[2]
    while length := re.match(r"\d{1,3}", rest):
        end = length.end() + int(length[0])
        scopes.append(rest[length.end() : end].replace("_3c", "<").replace("_3e", ">"))
        rest = rest[end:]
    if scopes[1:] and scopes[0] in ("cpython", "cfunc"):
        del scopes[0]
    return re.sub(r"_?0x[0-9a-f]{6,}", "", ".".join(scopes)) or symbol


def label(frame: Frame) -> str:
    """The short name of a frame's function or, if it has none, its module and offset."""
    if frame.language == "python" or frame.name_origin == "generated":
        return frame.function or "??"
    if frame.function:
        if frame.owner == "runtime":
            return public_name(frame.function)
        return cython_name(bare_name(frame.function))
    if frame.module and frame.offset is not None:
        return f"{short_module(frame.module)}+{frame.offset:#x}"
    return "(overwritten address)" if frame.address is None else f"{frame.address:#x}"


def location(frame: Frame) -> str:
    """The file and line, as in `ledger.c:11`, or nothing if they are unknown."""
    if not frame.file:
        return ""
    name = basename(frame.file)
    # Many files have these names, so the folder is what identifies one.
    if name in ("__init__.py", "__main__.py", "mod.rs") and name != frame.file:
        name = f"{basename(frame.file[: -len(name) - 1])}/{name}"
    return name + (f":{frame.line}" if frame.line else "")


def describe(frame: Frame) -> str:
    """The function and its place, as in `credit (ledger.c:11)`."""
    place = location(frame) or (frame.function and short_module(frame.module or ""))
    return f"{label(frame)} ({place})" if place else label(frame)
