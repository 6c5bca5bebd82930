"""The variables through which the preloaded library gets its settings."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

from crashscope.launch import inheritance, library_path


def sanitizer_suppressions() -> list[Path]:
    """The file that LSAN_OPTIONS names, if it does. The last mention counts, and may be quoted."""
    options = os.environ.get("LSAN_OPTIONS", "")
    named = re.findall(r"""(?:^|[\s:,])suppressions=(?:"([^"]*)"|'([^']*)'|([^\s:,]*))""", options)
    return [Path(name) for name in map("".join, named[-1:]) if name]


def variables(
    dump: str,
    heap: str,
    hang_timeout: float | None,
    journal: Path,
    children: bool = True,
    memory_limit: int = 0,
    packages: str = "",
    keep_going: bool = False,
    alignment: int = 0,
) -> Mapping[str, str]:
    """The program's whole environment: what `run` was given, and ours on top of that."""

    def before_existing(name: str, value: str) -> str:
        return ":".join(filter(None, [value, os.environ.get(name)]))

    given = inheritance.variables()
    if heap == "track" and "jemalloc" in given.get("LD_PRELOAD", ""):
        # Its thread caches go on pointing to the blocks that they give out, which hides every leak.
        given["MALLOC_CONF"] = ",".join(filter(None, ["tcache:false", given.get("MALLOC_CONF")]))
    return given | {
        "LD_PRELOAD": before_existing("LD_PRELOAD", library_path.for_preloading()),
        # AddressSanitizer otherwise refuses to start unless its library comes first.
        "ASAN_OPTIONS": before_existing("ASAN_OPTIONS", "verify_asan_link_order=0"),
        "CRASHSCOPE_ALIGNMENT": str(alignment),
        "CRASHSCOPE_CHILDREN": str(int(children)),
        "CRASHSCOPE_DUMP": dump if dump == "-" else os.path.abspath(dump),
        "CRASHSCOPE_HEAP": heap,
        "CRASHSCOPE_HANG_MS": str(math.ceil((hang_timeout or 0) * 1000)),
        "CRASHSCOPE_JOURNAL": str(journal),
        "CRASHSCOPE_KEEP_GOING": str(int(keep_going)),
        "CRASHSCOPE_MEMORY_LIMIT": str(memory_limit),
        "CRASHSCOPE_PACKAGES": packages,
        "CRASHSCOPE_RUNNER": str(os.getpid()),
    }
