"""Finds and loads the native library."""

import os

from crashscope.errors import CrashscopeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib")
ON_WINDOWS = os.name == "nt"
PATH = os.path.join(FOLDER, "crashscope.dll" if ON_WINDOWS else "libcrashscope.so")
DEFAULT_PATH = "core.txt"
HEAP_LEVELS = ("off", "recent", "track", "check", "strict")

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
            _check_is_built()
            try:
                library = ctypes.PyDLL(PATH) if os.path.exists(PATH) else _load_from_archive()
            except (OSError, ValueError) as error:
                raise CrashscopeError(f"cannot load the native library: {error}") from error
        text = ctypes.c_char_p
        library.crashscope_install.argtypes = (text, ctypes.c_int, ctypes.c_double)
        library.crashscope_install.restype = text
        library.crashscope_set_memory_limit.argtypes = (ctypes.c_ulonglong,)
        library.crashscope_python_packages.restype = text
        library.crashscope_annotate.restype = text
        library.crashscope_write_dump.argtypes = (text, ctypes.c_size_t)
        library.crashscope_write_dump.restype = text
        wide = ctypes.c_uint64
        library.crashscope_python_deadline.argtypes = (wide, ctypes.c_size_t)
        library.crashscope_python_deadline.restype = wide
        library.crashscope_python_fatal_deadline.argtypes = (wide, ctypes.c_int, ctypes.c_uint32)
        library.crashscope_python_fatal_deadline.restype = wide
        library.crashscope_python_deadline_met.argtypes = (wide,)
        _loaded = library
    return _loaded


def _check_is_built() -> None:
    """Python that is started at the top of a clone imports the sources, whatever is installed."""
    package = os.path.dirname(FOLDER)
    if not os.path.exists(PATH) and os.path.isdir(os.path.join(package, "native")):
        raise CrashscopeError(
            f"{package} is crashscope's source folder, where the native library is not built. "
            "Start Python in another folder to use an installed crashscope, or run `make setup`."
        )


def _load_from_archive() -> "ctypes.PyDLL":
    """In a zipapp the library is no file, and the system's loader needs one."""
    import ctypes
    import pkgutil
    import tempfile

    name = os.path.basename(PATH)
    content = pkgutil.get_data("crashscope", f"lib/{name}")
    if content is None:
        raise FileNotFoundError(f"there is no {PATH}")
    try:
        # A file comes first, since it gives the library its usual name in dumps and debuggers.
        with tempfile.TemporaryDirectory(
            prefix="crashscope-", ignore_cleanup_errors=True
        ) as folder:
            with open(os.path.join(folder, name), "wb") as file:
                file.write(content)
            return ctypes.PyDLL(file.name)
    except OSError:  # nothing is writable, or the temporary folder is mounted noexec
        if ON_WINDOWS:
            raise
    # Not every build of Python has os.memfd_create.
    close_on_exec = 1
    with open(ctypes.CDLL(None).memfd_create(name.encode(), close_on_exec), "wb") as file:
        file.write(content)
        file.flush()
        # The loader takes a path that it has seen for the same library, and the next one that is
        # loaded from memory may well get this descriptor. The dot makes our spelling differ.
        return ctypes.PyDLL(f"/proc/{os.readlink('/proc/self')}/fd/./{file.fileno()}")


def check(error: bytes | None) -> None:
    """Raises what a native function returned, if it failed."""
    if error:
        raise CrashscopeError(error.decode())
