"""Spells the library's path for LD_PRELOAD, so that only a loader that can use it finds it.

Every descendant inherits the variable, whatever it was built for, and the loaders differ:

- musl gives up on a program if a preloaded library was built for glibc, but silently passes over
  one that it cannot find. It does not expand $LIB and $PLATFORM in the path, and glibc does.
- glibc goes on without a library that is missing or has another word size, but complains on
  standard error. To stay silent, a 32-bit program has to find a library of its own.
"""

import ctypes
import os
import re
import shutil
import struct
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from crashscope import library
from crashscope.errors import CrashscopeError
from crashscope.symbols.files.user_folders import user_folder

_I386_LOADER = "/lib/ld-linux.so.2"
# All that glibc expands $PLATFORM to on x86.
_X86_64_PLATFORMS = ("x86_64", "haswell", "xeon_phi")
_I386_PLATFORMS = ("i586", "i686")
_NAME = os.path.basename(library.PATH)


def for_preloading() -> str:
    if not os.path.exists(library.PATH):
        raise CrashscopeError(f"the native library is missing: {library.PATH}")
    detour = _detour_for_glibc()
    is_x86_64 = os.uname().machine == "x86_64" and ctypes.sizeof(ctypes.c_void_p) == 8
    with suppress(OSError):
        if detour and is_x86_64 and os.path.exists(_I386_LOADER):
            return f"{_links('glibc', _X86_64_PLATFORMS, _I386_PLATFORMS)}/$PLATFORM/{_NAME}"
        if not hasattr(ctypes.CDLL(None), "gnu_get_libc_version"):  # so musl takes it literally
            return f"{_links('musl', ('$PLATFORM',))}/$PLATFORM/{_NAME}"
    if _is_misread(library.PATH):
        return f"{detour}{_links('plain', ('lib',))}/lib/{_NAME}"
    return detour + library.PATH


def _is_misread(path: str) -> bool:
    """The loader splits the variable at spaces and colons, and expands what follows a dollar."""
    return bool(re.search("[ :$]", path))


def _detour_for_glibc() -> str:
    """A way to the root folder through $LIB, which needs no file of ours; or nothing.

    The slash that ends it sets the real path apart, so that a dump hides the home folder in it.
    """
    for libraries in ("/$LIB", "/usr/$LIB"):
        detour = f"{libraries}/../../../../"  # deeper than any layout; the root is its own parent
        with suppress(OSError):
            ctypes.CDLL(f"{detour}{libraries}/libc.so.6", os.RTLD_NOLOAD)
            return detour
    return ""


def _links(kind: str, to_library: tuple[str, ...], to_empty_library: tuple[str, ...] = ()) -> Path:
    """A folder of folders with these names. It lasts, because a daemon may outlive `run`.

    Root's goes where a descendant can still read it after a change of user.
    """
    parent = Path("/var/cache/crashscope") if os.geteuid() == 0 else user_folder("cache")
    folder = parent / f"preload-{kind}-{zlib.crc32(os.fsencode(library.FOLDER)):08x}"
    if _is_misread(str(folder)):
        raise OSError(f"LD_PRELOAD cannot name {folder}")
    if not folder.exists():
        mask = os.umask(0o022)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            _make_links(folder, to_library, to_empty_library)
        finally:
            os.umask(mask)
    if os.readlink(folder / to_library[0]) != library.FOLDER:
        raise OSError(f"{folder} belongs to another installation")
    return folder


def _make_links(folder: Path, to_library: tuple[str, ...], to_empty: tuple[str, ...]) -> None:
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        draft.chmod(0o755)
        for name in to_library:
            (draft / name).symlink_to(library.FOLDER)
        for name in to_empty:
            (draft / name).mkdir()
            (draft / name / _NAME).write_bytes(_empty_i386_library())
        with suppress(OSError):  # another `run` was first
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _empty_i386_library() -> bytes:
    """The least that glibc loads: no code, and tables that all lie in one run of zeros."""
    header, segment, entry = (struct.Struct(f) for f in ("<16s2H5I6H", "<8I", "<2I"))
    et_dyn, em_386, read_write = 3, 3, 6
    pt_load, pt_dynamic, pt_gnu_stack = 1, 2, 0x6474E551  # the last keeps the stack from executing
    dt_hash, dt_strtab, dt_symtab = 4, 5, 6
    dynamic = header.size + 3 * segment.size
    zeros = dynamic + 3 * entry.size  # the first of them end the dynamic section
    size = zeros + 16  # one symbol
    layout = (header.size, 0, 0, header.size, segment.size, 3, 0, 0, 0)
    return b"".join(
        [
            header.pack(b"\x7fELF\1\1\1", et_dyn, em_386, 1, 0, *layout),
            segment.pack(pt_load, 0, 0, 0, size, size, read_write, 4096),
            segment.pack(pt_dynamic, *[dynamic] * 3, *[4 * entry.size] * 2, read_write, 4),
            segment.pack(pt_gnu_stack, 0, 0, 0, 0, 0, read_write, 16),
            *(entry.pack(tag, zeros) for tag in (dt_hash, dt_strtab, dt_symtab)),
        ]
    ).ljust(size, b"\0")
