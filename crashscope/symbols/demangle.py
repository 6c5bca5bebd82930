"""Turns the mangled names of C++ and Rust back into those that their authors wrote."""

import re
from functools import cache
from types import ModuleType
from typing import cast

MANGLED = ("_Z", "_R", "?")
# The demangler recurses in C, so its input must be too short to exhaust the stack.
LONGEST_NAME = 8192

# What compilers and linkers append to the name of a copy or a part of a function. `SUFFIX` also
# takes off symbol versions.
CLONES = "cold|part|isra|constprop|lto_priv|localalias|llvm|specialized|__uniq|__part"
SUFFIX = rf"(?<=.)(?<!_omp_fn)(\.({CLONES}|\d+)(\.|$)|@).*"
LEGACY_RUST = r"(_ZN.*)17h[0-9a-f]{16}E"
RUST_ESCAPES = dict(zip(("SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"), "@*&<>(),", strict=True))


@cache
def _demangler() -> ModuleType:
    """Both wrap LLVM's. The first loads faster, but has no wheel for Python 3.10 or for i386."""
    try:
        import pycxxfilt
    except ImportError:
        import pydemumble

        return cast(ModuleType, pydemumble)
    return pycxxfilt


def demangle(name: str) -> str:
    """The readable form of a C++ or Rust name. Any other name comes back unchanged."""
    if not name.startswith(MANGLED) or len(name) > LONGEST_NAME or not name.isprintable():
        return name
    rust = re.fullmatch(LEGACY_RUST, name) if name[-20:-17] == "17h" else None
    try:
        readable: str = _demangler().demangle(f"{rust[1]}E" if rust else name)
    except ValueError:
        return name
    return _unescape_rust(readable) if rust and readable else readable or name


def type_name(mangled: str) -> str:
    """The readable form of what `std::type_info::name` gave, which may come from a stranger.

    Each reference to an earlier part can double the result, and one to a parameter pack can
    multiply it, so a short name can ask for terabytes. Such a name comes back unchanged.
    """
    if found := re.fullmatch(r"\.\?A[UV]((?:\w+@)+)@", mangled):  # Microsoft's, without templates
        return "::".join(reversed(found[1].split("@")[:-1]))
    if mangled.startswith("."):
        return mangled
    # A back reference counts as one doubling and a template parameter as seven, which bounds the
    # result at some megabytes.
    doublings = sum(
        7 if kind else 1 for kind in re.findall(r"S[0-9A-Z]*_|(T)(?:L\d+_)?\d*_", mangled)
    )
    if doublings > 14 or len(mangled) > 1024:
        return mangled
    return demangle(f"_ZTS{mangled}").removeprefix("typeinfo name for ").removeprefix("_ZTS")


def function_name(symbol: str) -> str:
    """The readable name of the function that a symbol is, or is a copy or a part of.

    Every build then gives it the same name.
    """
    if ("." in symbol or "@" in symbol) and not symbol.startswith("?"):
        symbol = re.sub(SUFFIX, "", symbol)
    return demangle(symbol)


def variable_name(symbol: str) -> str:
    """The readable name of a variable. That of a function's static starts with the function's."""
    name = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::", "", function_name(symbol))
    return re.sub(r"\(.*\)(?: const)?::", "()::", name)


def _unescape_rust(path: str) -> str:
    path = re.sub(r"(^|::)_\$", r"\1$", path).replace("..", "::")
    return re.sub(r"\$(?:u([0-9a-f]{2,4})|([A-Z]{1,2}))\$", _unescaped, path)


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] and (character := chr(int(escape[1], 16))).isprintable():
        return character
    return RUST_ESCAPES.get(escape[2], escape[0])
