"""The vDSO has no file, but every process on one kernel has the same one, this process included."""

from contextlib import suppress
from pathlib import Path

from crashscope.symbols.cache import file_cache
from crashscope.symbols.identity import Identity, try_examine

NAMES = ("linux-vdso.so.1", "linux-gate.so.1")


def copy_of_own(wanted: Identity) -> Path | None:
    """A file with this process's vDSO, if that is the one wanted."""
    image = _own_image()
    if wanted.kind == "build-id" and bytes.fromhex(wanted.value) not in image:
        return None
    path = file_cache.writable_path_of(f"{wanted.value}.vdso")
    known = try_examine(path)
    if not known or known.identity != wanted:
        with suppress(OSError), file_cache.adding(path) as partial:
            partial.write_bytes(image)
    return path


def _own_image() -> bytes:
    with suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for line in maps:
            if line.endswith(b" [vdso]\n"):
                start, end = (int(word, 16) for word in line.split()[0].split(b"-"))
                with open("/proc/self/mem", "rb", buffering=0) as memory:
                    memory.seek(start)
                    return memory.read(end - start)
    return b""
