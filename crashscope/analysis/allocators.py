"""What the rules need to know about the allocator behind `malloc` in the dumped process.

Allocators lay out blocks differently, so evidence that rests on one layout must not be offered
for another. The defaults of `Allocator` claim nothing, and describe one that we know nothing of.
"""

from typing import NamedTuple

from crashscope.analysis.names import basename
from crashscope.dump.model import Dump


class Allocator(NamedTuple):
    # The bytes just before a block in which the allocator keeps its size, and which `free` reads.
    header_size: int = 0
    # The largest block that goes to glibc's per-thread cache (tcache) when it is freed. A larger
    # one goes to a bin, a list whose plain pointers overwrite the start of the block. This is None
    # for an allocator that has neither.
    largest_tcache_block: int | None = None
    # Whether a block in the tcache starts with the address of the next one, XORed with its own
    # address shifted right by `SAFE_LINKING_SHIFT`.
    has_safe_linking: bool = False
    # Whether the second word of a block in the tcache is a random key that detects double frees.
    has_random_tcache_key: bool = False
    # Whether a failed check of the heap ends in a faulting instruction, with no message.
    traps_on_failed_check: bool = False
    # The module that holds the allocator, where the C library's `free` only passes blocks on.
    module: str | None = None


# glibc shifts by this many bits whatever the page size is.
SAFE_LINKING_SHIFT = 12

_ALLOCATORS = {
    "glibc": Allocator(header_size=16, largest_tcache_block=1032),
    "musl": Allocator(header_size=16, traps_on_failed_check=True),
    "windows": Allocator(header_size=16, module="ntdll.dll"),
}
_SAFE_LINKING_SINCE, _RANDOM_KEY_SINCE = (2, 32), (2, 34)  # versions of glibc

# These keep their records apart from the blocks, and so have the default model. The names are
# those of the libraries that replace `malloc` when they are preloaded or linked. A wheel's private
# copy has a hash before the dot, and does not replace it.
_REPLACEMENTS = {
    "libjemalloc.": "jemalloc",
    "libtcmalloc.": "tcmalloc",
    "libtcmalloc_": "tcmalloc",
    "libmimalloc.": "mimalloc",
    "libmimalloc-secure.": "mimalloc",
    "libmimalloc-debug.": "mimalloc",
}
_C_LIBRARIES = {"libc.so.6": "glibc", "libc-2.": "glibc", "ld-musl-": "musl", "libc.musl-": "musl"}


def allocator_of(dump: Dump) -> Allocator:
    name = dump.system.get("allocator") or _infer_name(dump)
    allocator = _ALLOCATORS.get(name, Allocator())
    if name != "glibc":
        return allocator
    # A dump that was cut short has no version. It is then taken to be of a current glibc.
    stated = dump.system.get("libc", "").removeprefix("glibc-").split(".")[:2]
    version = tuple(map(int, stated)) if all(map(str.isdecimal, stated)) else _RANDOM_KEY_SINCE
    return allocator._replace(
        has_safe_linking=version >= _SAFE_LINKING_SINCE,
        has_random_tcache_key=version >= _RANDOM_KEY_SINCE,
    )


def _infer_name(dump: Dump) -> str:
    """For a dump that does not state its allocator: a loaded replacement, else the C library's."""
    if dump.process.os == "windows":
        return "windows"
    loaded = [basename(module.path) for module in dump.modules if not module.unloaded]
    loaded += dump.other_modules

    def find(names: dict[str, str]) -> str | None:
        return next((names[start] for start in names for m in loaded if m.startswith(start)), None)

    libc = dump.system.get("libc", "")
    stated = next((name for name in ("glibc", "musl") if libc.startswith(name)), None)
    return find(_REPLACEMENTS) or stated or find(_C_LIBRARIES) or "other"
