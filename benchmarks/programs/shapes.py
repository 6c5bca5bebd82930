"""Programs of unusual shapes. `shapes.py NAME SIZE` builds one in the working folder, runs it, and
prints the seconds of CPU time that its busy part took. Preload the library to see what it adds."""

import _ctypes
import ctypes
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = Callable[[], object]

# Python hands a block of this size to malloc, so each statement is a call of the hooks.
STATEMENT = "    x = bytearray(1000)\n"
PAIR = "{ void *volatile block = malloc(64); free(block); }"
TOTAL = int(os.environ.get("SHAPES_TOTAL", "400000"))  # allocations, whatever the size


def define(body: str, file: str = "generated.py") -> Any:
    names: dict[str, Any] = {}
    exec(compile(f"def generated():\n{body}", file, "exec"), names)
    return names["generated"]


def in_turn(functions: list[Any], allocations: int) -> Job:
    """Calls them all, as often as makes TOTAL allocations if one round makes this many."""
    return lambda: [each() for _ in range(max(TOTAL // allocations, 1)) for each in functions]


def library(name: str, source: str, *flags: str) -> str:
    """It is built only once in a folder."""
    path = Path(f"{name}.so").absolute()
    if not path.exists():
        command = ["gcc", "-shared", "-fPIC", "-w", "-xc", "-", "-o", str(path), *flags]
        subprocess.run(command, input=f"#include <stdlib.h>\n{source}", text=True, check=True)
    return str(path)


def copies(count: int) -> list[ctypes.CDLL]:
    original = library("plugin", f"void work(void) {{ for (int i = 0; i < 20; i++) {PAIR} }}")
    paths = [f"./copy{n}.so" for n in range(count)]
    return [ctypes.CDLL(p if os.path.exists(p) else shutil.copy(original, p)) for p in paths]


def long_function(size: int) -> Job:
    return in_turn([define(STATEMENT * size)], size)


def many_functions(size: int) -> Job:
    file = "/a_rather_long_folder_name" * 30 + "/generated.py"
    return in_turn([define(STATEMENT * 4, file) for _ in range(size)], 4 * size)


def short_lived_code(size: int) -> Job:
    """Code objects die all the time, while a long function runs."""
    function = define("    x = bytearray(1000); eval(code.replace())\n" * size)
    function.__globals__["code"] = compile("bytearray(1000)", "rule.py", "eval")
    return in_turn([function], 4 * size)


def deep_stack(size: int) -> Job:
    sys.setrecursionlimit(size + 100)
    innermost = long_function(10)

    def descend(depth: int) -> object:
        return descend(depth - 1) if depth else innermost()

    return lambda: descend(size)


def many_threads(size: int) -> Job:
    work = in_turn([define(STATEMENT * 10)], 10 * size)
    barrier = threading.Barrier(size + 1)

    def take_part() -> None:
        barrier.wait()
        work()
        barrier.wait()

    for _ in range(size):
        threading.Thread(target=take_part).start()
    return lambda: (barrier.wait(), barrier.wait())


def long_native_function(size: int) -> Job:
    """Each push, as for a call with many arguments, adds to the function's unwind table."""
    push = r'asm("push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8");'
    source = f"void work(void) {{ {(push + PAIR) * size} }}"
    return in_turn([ctypes.CDLL(library(f"long{size}", source, "-fomit-frame-pointer")).work], size)


def many_call_sites(size: int, *flags: str) -> Job:
    source = "".join(f"void f{n}(void) {{ {PAIR * 20} }}\n" for n in range(size // 20))
    source += "void work(void) {" + "".join(f"f{n}();" for n in range(size // 20)) + "}"
    return in_turn([ctypes.CDLL(library(f"sites{size}-{len(flags)}", source, *flags)).work], size)


def code_without_tables(size: int) -> Job:
    return many_call_sites(size, "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")


def many_libraries(size: int) -> Job:
    return in_turn([each.work for each in copies(size)], 20 * size)


def closing_libraries(size: int) -> Job:
    loaded = copies(size)
    return lambda: [_ctypes.dlclose(each._handle) for each in loaded]


def reloading_a_library(size: int) -> Job:
    copies(size)
    path = library("reloaded", f"void work(void) {PAIR}")

    def reload() -> None:
        plugin = ctypes.CDLL(path)
        plugin.work()
        _ctypes.dlclose(plugin._handle)

    return in_turn([reload], 200)


if __name__ == "__main__":
    job = globals()[sys.argv[1]](int(sys.argv[2]))
    start = time.process_time()
    job()
    print(time.process_time() - start)
