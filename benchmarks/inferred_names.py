"""Measures inferred names on installed packages whose extension modules ship a symbol table.

    python -m benchmarks.inferred_names scipy pyarrow h5py

Each module is stripped, and a name is inferred for the middle of every function. The name is right
if the removed symbol is its generator's form of it, or if the interpreter, having imported
the module, calls that function for that name.
"""

import argparse
import functools
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import PROGRAMS
from crashscope.symbols.demangle import function_name
from crashscope.symbols.inference import infer_names

# What Cython makes of a def or a cdef, what PyO3 makes of a fn, and pybind11's stubs.
GENERATED = {
    "Cython": re.compile(r"(__pyx_fuse_[\d_]+)?__pyx_(pw|pf|f|gb)_"),
    "PyO3": re.compile(r".*::__py(method|function)_"),
    "pybind11": re.compile(
        r"_ZZN8pybind1112cpp_function10initialize.*function_callEE\w*_(4_FUN|8__invoke)"
    ),
}
RUST = re.compile(r"_R|_ZN.*17h[0-9a-f]{16}E")
# Every module has these, and seldom registers them, so that nothing can confirm their names.
PYBIND11_OWN = re.compile(r"function_record_PyTypeObject_methods|9enum_base4init")


class Function(NamedTuple):
    start: int  # of the main part
    symbols: list[str]
    called_as: list[str]


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def hidden_functions(module: Path) -> dict[int, Function]:
    """The functions and cold parts that stripping leaves nameless, by their middle address."""

    def listed(*options: str) -> list[tuple[str, str, str]]:
        text = output("nm", "--quiet", "--defined-only", "--print-size", *options, module)
        return re.findall(r"^(\w+) (\w+) [tTW] (.*)", text, re.M)

    exported, rows = {start for start, _, _ in listed("--dynamic")}, listed()
    starts = {symbol: int(start, 16) for start, _, symbol in rows}
    found: dict[int, Function] = {}
    for start, size, symbol in rows:
        if start not in exported and not PYBIND11_OWN.search(symbol):
            main = starts.get(symbol.removesuffix(".cold"), 0)
            middle = int(start, 16) + int(size, 16) // 2
            found.setdefault(middle, Function(main, [], [])).symbols.append(identifier(symbol))
    add_generator_names(list(found.values()))
    return found


def add_generator_names(functions: list[Function]) -> None:
    """A generator's body is only numbered: one higher than the wrapper that has its name."""
    wrappers = {}
    for symbol in (symbol for function in functions for symbol in function.symbols):
        for digits in re.finditer(r"(?<=_)\d+", symbol) if "__pyx_pw_" in symbol else ():
            scope = symbol[: digits.start()].replace("_pw_", "_gb_")
            wrappers[f"{scope}{int(digits[0]) + 1}generator"] = symbol
    for function in functions:
        if wrapper := wrappers.get(function.symbols[0].rstrip("0123456789")):
            function.symbols.append(wrapper)


def identifier(symbol: str) -> str:
    """Without C++ mangling, and without the suffixes of the compiler's clones."""
    if RUST.match(symbol):
        return function_name(symbol)
    if mangled := re.match(r"_ZL?(\d+)(.*)", symbol):
        return mangled[2][: int(mangled[1])]
    return symbol.partition(".")[0]


@functools.cache
def helper_names() -> dict[str, str]:
    """The C names that Cython's own sources give to its helpers."""
    spec = importlib.util.find_spec("Cython")
    folder = Path(spec.origin).with_name("Utility") if spec and spec.origin else Path(os.devnull)
    text = "".join(path.read_text(encoding="utf-8") for path in folder.glob("*.p[xy][dx]"))
    return dict(re.findall(r"@cname\(.(\w+).\)\s+cdef [^(\n]*?(\w+)\(", text))


def manglings(name: str) -> Iterator[str]:
    """Patterns for the C functions that Cython generates from the definition of this name."""
    name = re.sub(r"^(View|cfunc)\.(MemoryView|to_py)\.", r"\1_dot_\2.", name)
    *scopes, last = name.removesuffix(".<parallel>").split(".")
    fused = r"(__pyx_fuse_[\d_]+)?"
    scope = "".join(rf"\d+{part}_" for part in scopes) if scopes else r"\w*"
    yield rf"\w*__pyx_(pw|pf|f)_{scope}\d*{fused}{last}"
    yield last.replace(
        "::panic_with", "::(rust_)?panic_with"
    )  # `cdef public`, and Cython's own helpers
    yield from (symbol for symbol, helper in helper_names().items() if helper == last)
    yield rf".*::__py(method_{last}__|function_{last})"  # PyO3
    if last == "map_fused_type":
        yield scopes[0]
    if name.startswith("View_dot_MemoryView."):
        yield rf"__pyx_\w*{last.lstrip('_')}"  # Cython's own source sets these C names
    if last == "<module>":
        yield f"__pyx_pymod_exec_{scopes[-1]}"
    if last in ("__cinit__", "__dealloc__"):
        module = "".join(rf"\d+{part}_" for part in scopes[:-1])
        yield rf"__pyx_tp_(new\w*|dealloc)_{module}{scopes[-1]}"
    if last.startswith("lambda"):
        yield rf"__pyx_lambda_funcdef_\w*lambda\d*|__pyx_pw_{scope}\d*lambda\d*"
    if last == "genexpr":
        yield r"__pyx_gb_\w*generator\d*"


def is_right(name: str, function: Function) -> bool:
    if registered := {known for known in function.called_as if known.startswith("pybind11.")}:
        return registered == {f"pybind11.{name}"}  # a stub that serves several has no one name
    patterns = list(manglings(name))
    name = name.removeprefix("View.MemoryView.").replace(".__cinit__", ".__new__")
    return any(f".{known}".endswith(f".{name}") for known in function.called_as) or any(
        re.fullmatch(pattern, symbol) for pattern in patterns for symbol in function.symbols
    )


def generator_of(functions: Iterable[Function]) -> str:
    symbols = [symbol for function in functions for symbol in function.symbols]
    return next((name for name, made in GENERATED.items() if any(map(made.match, symbols))), "C")


def measure(package: str, verbose: bool) -> dict[str, Counter[str]]:
    """The counts for each kind of module in a package."""
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        sys.exit(f"{package} is not installed")
    root = Path(spec.origin).parent
    modules = sorted([*root.rglob("*.cpython-*.so"), *root.rglob("*.abi3.so")])
    dotted = [".".join(m.relative_to(root.parent).parts).rsplit(".", 2)[0] for m in modules]
    if not spec.submodule_search_locations:
        modules, dotted = [Path(spec.origin)], [package]
    oracle = PROGRAMS / "python_entry_points.py"
    entry_points = defaultdict(dict, json.loads(output(sys.executable, oracle, *dotted)))
    # Each module has a copy of Cython's own types, but the interpreter uses only the first.
    shared = [Path(file) for file, known in entry_points.items() if "cython_fun" in str(known)]
    found = {module: hidden_functions(module) for module in [*modules, *shared]}
    runtime = defaultdict(list)
    for module, functions in found.items():
        for function in functions.values():
            function.called_as.extend(entry_points[str(module)].get(str(function.start), []))
            runtime[function.symbols[0]] += function.called_as
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for module in modules:
        functions = found[module]
        kind = generator_of(functions.values())
        with tempfile.NamedTemporaryFile() as stripped:
            output("strip", "-o", stripped.name, module)
            names = infer_names(Path(stripped.name), functions)
        for address, function in functions.items():
            name, symbol = names.get(address), function.symbols[0]
            function.called_as.extend(runtime[symbol])
            right = name is not None and is_right(name, function)
            generated = kind != "C" and any(map(GENERATED[kind].match, function.symbols))
            counts[kind].update(
                given=bool(name), right=right, generated=generated, found=generated and right
            )
            if verbose and not right and (name or generated):
                place = f"{module.name.split('.')[0]} {address:#x}"
                print("wrong" if name else "missed", place, symbol, name, file=sys.stderr)
    return counts


def table_line(label: str, count: Counter[str]) -> str:
    precision = count["right"] / max(count["given"], 1)
    recall = f"{count['found'] / count['generated']:.1%}" if count["generated"] else ""
    return f"| {label} | {count['given']:,} | {precision:.2%} | {count['generated']:,} | {recall} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+")
    parser.add_argument("--verbose", action="store_true", help="list wrong and missing names")
    options = parser.parse_args()
    print("| Package | Modules | Names given | Right | Generated functions | Rightly named |")
    print("|---|---|---|---|---|---|")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for package in options.packages:
        for kind, count in sorted(measure(package, options.verbose).items()):
            totals[kind] += count
            if count["given"] or count["generated"]:
                print(table_line(f"{package} | {kind}", count), flush=True)
    for kind, count in sorted(totals.items()):
        print(table_line(f"All | {kind}", count))


if __name__ == "__main__":
    main()
