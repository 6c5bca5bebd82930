"""What the rules need to know about the operating system that a dump comes from.

A rule asks the platform, and never tests the name of the system. A port adds a `Platform` here.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from crashscope.dump.model import Process

# Linux (by the usual `vm.mmap_min_addr`) and Windows both map nothing below this address, so
# that NULL plus an offset faults.
LOWEST_MAPPED_ADDRESS = 1 << 16

# Assumed for a dump that does not state its page size. Every supported system uses it by default.
_USUAL_PAGE_SIZE = 4096


class Platform(NamedTuple):
    page_size: int
    binary_format: Literal["elf", "pe"]
    # By CPU, the registers of a call's first arguments, where they are not those of System V.
    argument_registers: Mapping[str, tuple[str, ...]]
    # Whether another thread or process can send SIGABRT. If not, it always comes from `abort`.
    can_send_abort: bool
    # Whether a complete dump always holds the C++ exception that a shared C++ library is handling.
    always_records_exception: bool
    # Whether Python's usual builds reach `os.abort` through fewer frames than a fatal error takes.
    has_shallow_os_abort: bool
    # Whether `crashscope run --heap check` exists there, so that a report may recommend it.
    has_heap_check: bool

    # The rest completes sentences of a report.
    unload_function: str
    how_to_pin_library: str
    larger_main_stack: str
    larger_thread_stack: str
    larger_python_main_stack: str
    larger_python_thread_stack: str


_LINUX = Platform(
    page_size=_USUAL_PAGE_SIZE,
    binary_format="elf",
    argument_registers={},
    can_send_abort=True,
    always_records_exception=True,
    has_shallow_os_abort=True,
    has_heap_check=True,
    unload_function="dlclose",
    how_to_pin_library="open it with `RTLD_NODELETE`",
    larger_python_main_stack="enlarge the stack with `ulimit -s`",
    larger_main_stack="enlarge the stack with `ulimit -s`",
    larger_python_thread_stack="enlarge the stack with `threading.stack_size()`",
    larger_thread_stack="enlarge the stack with `pthread_attr_setstacksize`",
)
_IN_A_NEW_THREAD = "get a larger stack with a thread after `threading.stack_size()`"
_WINDOWS = Platform(
    page_size=_USUAL_PAGE_SIZE,
    binary_format="pe",
    argument_registers={"x86_64": ("rcx", "rdx", "r8", "r9")},
    can_send_abort=False,
    always_records_exception=False,
    has_shallow_os_abort=False,
    has_heap_check=False,
    unload_function="FreeLibrary",
    how_to_pin_library="pin it with `GetModuleHandleEx`",
    larger_python_main_stack=_IN_A_NEW_THREAD,
    larger_python_thread_stack=_IN_A_NEW_THREAD,
    larger_main_stack="get a larger stack with `-Wl,--stack`",
    larger_thread_stack="get a larger stack with `-Wl,--stack`",
)
_PLATFORMS = {"linux": _LINUX, "windows": _WINDOWS}


def platform_of(process: Process) -> Platform:
    """A dump that has lost its `process` record is most likely from Linux."""
    platform = _PLATFORMS.get(process.os, _LINUX)
    return platform._replace(page_size=process.page_size) if process.page_size else platform
