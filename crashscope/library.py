"""Finds and loads the native library."""

import os

from crashscope.errors import CrashscopeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib")
ON_WINDOWS = os.name == "nt"
PATH = os.path.join(FOLDER, "crashscope.dll" if ON_WINDOWS else "libcrashscope.so")
HEAP_LEVELS = ("off", "recent", "track", "check")

_loaded: "ctypes.CDLL | None" = None


def load() -> "ctypes.CDLL":
    """The copy that the process has already, as under `crashscope run`; else ours.

    Calls keep the GIL: they are short, and a dump should show the interpreter as it is.
    """
    global _loaded
    if _loaded is None:
        import ctypes

        library = None if ON_WINDOWS else ctypes.PyDLL(None)
        if library is None or not hasattr(library, "crashscope_install"):
            try:
                library = ctypes.PyDLL(PATH)
            except OSError as error:
                raise CrashscopeError(f"cannot load the native library: {error}") from error
        text = ctypes.c_char_p
        library.crashscope_install.argtypes = (text, ctypes.c_int, ctypes.c_double)
        library.crashscope_install.restype = text
        library.crashscope_annotate.restype = text
        library.crashscope_write_dump.argtypes = (text, ctypes.c_size_t)
        library.crashscope_write_dump.restype = text
        _loaded = library
    return _loaded


def check(error: bytes | None) -> None:
    """Raises what a native function returned, if it failed."""
    if error:
        raise CrashscopeError(error.decode())
