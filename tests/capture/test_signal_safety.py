"""Nothing that the signal handler can reach locks or allocates.

The compiler gives each function and variable a section of its own, so relocations say which refers
to which. Taking a function's address counts as calling it, which covers callbacks and tables.
"""

import json
import shlex
from collections import defaultdict
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

from tests.support import ROOT, run, tool

BUILD = ROOT / "build/native"
ENTRIES = ["cs_on_signal", "cs_on_handler_return"]

# Async-signal-safe by POSIX; or, in glibc and musl, a plain read, loop or system call.
SAFE = {
    *("fstat64", "lseek64", "stat64", "syscall", "uname", "clock_gettime", "abort", "sigaction"),
    "pthread_self",
    *("memchr", "memcmp", "memcpy", "memmove", "memrchr", "memset", "memmem", "strnlen"),
    *("strchr", "strcmp", "strcspn", "strlen", "strncmp", "strrchr", "strspn", "strstr"),
    *("getpagesize", "getrlimit64", "setrlimit64", "pthread_getcpuclockid", "getauxval", "clone"),
    *("__errno_location", "_r_debug", "_GLOBAL_OFFSET_TABLE_", "__ehdr_start", "_etext"),
}

# The pointer through which a hooked function's original is called.
ORIGINAL = "cs_real_"


def read_references(path, graph):
    """Adds an edge from each section to what it refers to, and from each symbol to its section."""
    with open(path, "rb") as file:
        elf = ELFFile(file)
        symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        sections = list(elf.iter_sections())

        def node(symbol):
            if symbol["st_info"]["bind"] != "STB_LOCAL":
                return symbol.name
            return f"{path}:{sections[symbol['st_shndx']].name}"

        for symbol in symbols:
            if symbol["st_info"]["bind"] != "STB_LOCAL" and isinstance(symbol["st_shndx"], int):
                graph[symbol.name].add(f"{path}:{sections[symbol['st_shndx']].name}")
        for section in sections:
            if isinstance(section, RelocationSection) and "debug" not in section.name:
                targets = {entry["r_info_sym"] for entry in section.iter_relocations()}
                source = f"{path}:{sections[section['sh_info']].name}"
                graph[source] |= {node(symbols[index]) for index in targets if index}


def unsafe_calls(objects):
    """Maps each function of another library that may be called to the chain that leads to it."""
    graph = defaultdict(set)
    for path in objects:
        read_references(path, graph)
    chains = {entry: [entry] for entry in ENTRIES}
    assert set(chains) <= set(graph)
    waiting = list(chains)
    for node in waiting:
        for target in graph.get(node, set()) - set(chains):
            chains[target] = [*chains[node], target.rpartition(":")[2]]
            waiting.append(target)
    outside = {
        name.removeprefix(ORIGINAL): chain
        for name, chain in chains.items()
        if ":" not in name
        and not name.startswith(("__start_cs_", "__stop_cs_"))
        and (name not in graph or name.startswith(ORIGINAL))
    }
    return {name: " > ".join(chain) for name, chain in outside.items() if name not in SAFE}


@pytest.fixture(scope="module")
def compilations():
    """The command line that made each object file."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = [shlex.split(entry["command"]) for entry in entries]
    return {BUILD / words[words.index("-o") + 1]: words for words in commands}


def test_the_handler_reaches_only_async_signal_safe_functions(compilations):
    assert unsafe_calls(compilations) == {}


@pytest.mark.parametrize(
    ("call", "found"),
    [("CS_REAL(malloc)(1)", "malloc"), ('getenv("HOME")', "getenv")],
    ids=["hooked", "plain"],
)
def test_an_unsafe_call_would_be_found(call, found, compilations, tmp_path):
    (original,) = [path for path in compilations if path.name == "death.c.o"]
    *options, _, _, _, source = compilations[original]  # -o OBJECT -c SOURCE
    text, landmark = Path(source).read_text(), "    cs_dump_crash("
    assert landmark in text
    declarations = "#include <stdlib.h>\nextern void *(*cs_real_malloc)(size_t);\n"
    spoiled = tmp_path / "death.c"
    spoiled.write_text(declarations + text.replace(landmark, f"if ({call}) {landmark}"))
    built = run([*options, "-w", "-c", spoiled, "-o", tmp_path / "death.o"])
    assert built.returncode == 0, built.stderr
    assert list(unsafe_calls({*compilations, tmp_path / "death.o"} - {original})) == [found]


def test_nothing_is_bound_lazily():
    assert (
        "BIND_NOW" in run([tool("readelf"), "-d", ROOT / "crashscope/lib/libcrashscope.so"]).stdout
    )
