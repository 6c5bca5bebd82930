"""What a watched program calls."""

import os

from crashscope import library, workers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypeAlias

    StrPath: TypeAlias = str | os.PathLike[str]
    HeapLevel: TypeAlias = Literal["off", "recent", "track", "check"]

DEFAULT_PATH = "core.txt"


def install(
    path: "StrPath" = DEFAULT_PATH,
    *,
    heap: "HeapLevel" = "recent",
    hang_timeout: float | None = None,
) -> None:
    """From now on, a crash of this process or of its multiprocessing workers leaves a dump.

    `path` is never overwritten (later dumps are numbered); "-" is standard error. `heap` says how
    much to record about allocations. With `hang_timeout`, that many seconds without `heartbeat()`
    leave a dump too, and the program goes on. A later call changes the settings.
    """
    if heap not in library.HEAP_LEVELS:
        raise ValueError(f"heap must be one of {', '.join(library.HEAP_LEVELS)}, not {heap!r}")
    if hang_timeout is not None and not hang_timeout > 0:
        raise ValueError(f"hang_timeout must be a positive number of seconds, not {hang_timeout!r}")
    name = os.fspath(path)
    if os.path.isdir(name):
        name = os.path.join(name, DEFAULT_PATH)
    if "\0" in name:
        raise ValueError("path must not hold a NUL character")
    # NULL asks for the default, which under `crashscope run` is the path that it was given.
    encoded = None if name == DEFAULT_PATH else os.fsencode(name)
    level = library.HEAP_LEVELS.index(heap)
    for_workers = _lasting_path(name)  # now, so that what this allocates is not recorded
    library.check(library.load().crashscope_install(encoded, level, hang_timeout or 0))
    workers.follow(for_workers, "off" if heap == "off" else "recent")


def _lasting_path(path: str) -> str:
    if path == DEFAULT_PATH:
        path = os.environ.get("CRASHSCOPE_DUMP", path)
    try:
        return path if path == "-" else os.path.abspath(path)
    except FileNotFoundError:  # the working folder was deleted
        return path


def uninstall() -> None:
    """Gives the signals back to the program. Under `crashscope run` the handler stays."""
    library.load().crashscope_uninstall()
    workers.stop_following()


def annotate(**notes: object) -> None:
    """Sets notes that later dumps carry, as `str()` gives them. None removes a note."""
    for key, value in notes.items():
        text = None if value is None else str(value).replace("\0", "\\0")
        encoded = None if text is None else text.encode(errors="backslashreplace")
        library.check(library.load().crashscope_annotate(key.encode(), encoded))
        workers.annotations[key] = text
        if text is None:
            del workers.annotations[key]


def heartbeat() -> None:
    """Restarts the hang timeout."""
    library.load().crashscope_heartbeat()


def write_dump() -> str:
    """Dumps every thread now, carries on, and returns the dump's path ("-": standard error)."""
    import ctypes

    path = ctypes.create_string_buffer(4096)
    library.check(library.load().crashscope_write_dump(path, len(path)))
    return os.fsdecode(path.value).replace("/", os.sep)
